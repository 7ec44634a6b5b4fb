import pytest

from streamdoctor.model.observation import Observation, Resource
from streamdoctor.rules.lifecycle import cleanup_skipped, iterator_unclosed, response_unclosed
from streamdoctor.rules.run import Run

RULES = {"response": response_unclosed, "iterator": iterator_unclosed, "cleanup": cleanup_skipped}


def hits(rule, kind, closed_by, **more):
    resource = Resource(kind=kind, label="it", closed_by=closed_by, **more)
    return list(rule.check(Run(Observation([resource]))))


@pytest.mark.parametrize("kind", RULES)
def test_each_rule_fires_on_its_own_kind_unless_the_close_was_explicit(kind):
    assert [name for name, rule in RULES.items() if hits(rule, kind, "collector")] == [kind]
    assert hits(RULES[kind], kind, "explicit") == []


@pytest.mark.parametrize("cause, severity", [("refcount", "warning"), ("never", None)])
def test_a_prompt_close_by_python_is_only_a_warning(cause, severity):
    (hit,) = hits(response_unclosed, "response", cause)
    assert hit.severity == severity


def test_the_help_fits_the_program_or_names_the_library():
    (own,) = hits(response_unclosed, "response", "never", blame="program", is_async=False)
    (other,) = hits(response_unclosed, "response", "never", blame="somelib")
    assert "`with stream:`" in own.help and "somelib" in other.help


@pytest.mark.parametrize(
    "closers, advice",
    [
        (("__aenter__", "close"), "`async with stream:`"),
        (("aclose",), "aclosing(stream)"),
        (("close",), "`close()` in a `finally`"),
        ((), "read it to its end"),
    ],
)
def test_the_help_names_only_a_way_to_close_that_the_stream_has(closers, advice):
    (hit,) = hits(response_unclosed, "response", "never", blame="program", closers=closers)
    assert advice in hit.help
