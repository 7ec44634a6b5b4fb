"""The `stream_replay` fixture and the `streamdoctor` marker, which docs/testing.md describes.

pytest loads this in every suite, so the rest of streamdoctor is imported only on use.
"""

import contextlib
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from streamdoctor.runner.in_test import StreamReplay

_FIXTURE = "stream_replay"
_REPLAY = pytest.StashKey["StreamReplay"]()
# A leak fails a test even where it is only a warning.
_LEAKS = ("response-unclosed", "iterator-unclosed", "cleanup-skipped")
# These become pytest's own warnings, since it hides the report of a test that passes.
_ALWAYS_SHOWN = ("request-changed", "program-failed")
_NO_TOOL_NAMED = (
    "not checked: no tool was called, since a test has no sandbox; "
    "give the marker the harmless ones as tools=[...], or tools='*'"
)


@dataclass(frozen=True, kw_only=True)
class _Options:
    """The marker's keywords."""

    faults: str | Iterable[str] = ()
    scenarios: str | Iterable[str] = ()
    dialect: str | None = None
    seed: int = 0
    tools: str | Iterable[str] = ()
    answers: str | Iterable[str] = ()
    ignore: str | Iterable[str] = ()
    fail_on_warnings: bool = False
    allow_network: bool = False
    stall_seconds: float = 1.0
    runaway_bytes: int = 200_000
    match: str | None = None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("streamdoctor")
    group.addoption(
        "--streamdoctor-match",
        choices=("loose", "strict"),
        default="loose",
        help="strict refuses a request that differs from its recording",
    )
    group.addoption(
        "--streamdoctor-live",
        action="store_true",
        help="serve nothing, so that `streamdoctor record -- pytest` sees the tests' calls",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "streamdoctor(*paths, faults=(), scenarios=(), ignore=()): serve recordings or made-up "
        "answers, run the test once per fault or scenario, and fail it on what streamdoctor finds",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("streamdoctor") is None:
        return
    from streamdoctor.scenarios.faults import for_programs

    _use_fixture(metafunc.fixturenames)
    with _reported():
        options = _options(metafunc.definition)
        specs, shapes = _listed(options.faults), _shapes(options)
        if specs and shapes:
            _refuse("give faults or scenarios, and not both; each fault of the wire is a scenario")
        runs = for_programs(specs, can_stop=True) if specs else shapes
        if runs:
            ids = [str(run or "clean") for run in runs]
            metafunc.parametrize(_FIXTURE, runs, indirect=True, ids=ids)


def _shapes(options: _Options) -> list[str]:
    """`dialect` leaves out of `all` the shapes that other dialects alone have."""
    if not options.scenarios:
        if options.dialect or options.seed or options.tools or options.answers:
            _refuse("dialect, seed, tools and answers are for scenarios; add scenarios=")
        return []
    from streamdoctor.dialects.registry import DIALECTS
    from streamdoctor.model.errors import unknown
    from streamdoctor.scenarios import reshaped
    from streamdoctor.scenarios.shapes.catalogue import shapes_named

    dialects = {str(each.name): each for each in DIALECTS if each.writer and each.requests}
    if options.dialect and options.dialect not in dialects:
        raise unknown("dialect", options.dialect, dialects)
    dialect, names = dialects.get(options.dialect or ""), []
    for name, optional in reshaped.wanted(_listed(options.scenarios)):
        is_for_services = reshaped.stop_in(name) not in (None, name)
        is_foreign = dialect is not None and shapes_named(name, dialect) is None
        if not (optional and (is_for_services or is_foreign)):
            names.append(name)
    return names


def _refuse(why: str) -> None:
    pytest.fail(f"streamdoctor: {why}", pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    # Parametrizing drops the fixtures that the test does not name.
    if isinstance(item, pytest.Function) and item.get_closest_marker("streamdoctor"):
        _use_fixture(item.fixturenames)


@pytest.fixture
def stream_replay(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator["StreamReplay"]:
    """Serves recordings in place of the provider, and fails the test on a leak or a lying span."""
    from streamdoctor.model.settings import Bounds
    from streamdoctor.runner.in_test import StreamReplay

    options = _options(request.node)
    match = options.match or request.config.getoption("streamdoctor_match")
    if match not in ("loose", "strict"):
        pytest.fail(f"streamdoctor: match is loose or strict, not {match}", pytrace=False)
    run = getattr(request, "param", None)
    shape, fault = (run, None) if isinstance(run, str) else (None, run)
    replay = request.node.stash[_REPLAY] = StreamReplay(
        fault,
        (request.path.parent, request.config.rootpath),
        Bounds(stall_seconds=options.stall_seconds, runaway_bytes=options.runaway_bytes),
        monkeypatch.setenv,
        match="strict" if match == "strict" else "loose",
        is_live=request.config.getoption("streamdoctor_live"),
        shape=shape,
    )
    with contextlib.closing(replay):
        marker = request.node.get_closest_marker("streamdoctor")
        with _reported():
            if marker and marker.args:
                replay.serve(*marker.args)
            elif shape:
                replay.make_up(options.seed, _listed(options.tools), _listed(options.answers))
        yield replay


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """The verdict is given here. In the fixture's teardown, it would follow a pass."""
    replay = item.stash.get(_REPLAY, None)
    if replay is None:
        return (yield)
    if item.config.getoption("streamdoctor_live"):
        with _reported():
            return (yield)
    options = _options(item)
    with _reported():
        try:
            with replay.watching(allow_network=options.allow_network):
                result = yield
        finally:
            if replay.tools_left_out:
                item.warn(pytest.PytestWarning(_NO_TOOL_NAMED))
        _give_verdict(item, replay, options)
    return result


def _use_fixture(names: list[str]) -> None:
    """First, so that fixtures which make clients see the base-URL variables."""
    names[:] = dict.fromkeys([_FIXTURE, *names])


def _give_verdict(item: pytest.Item, replay: "StreamReplay", options: _Options) -> None:
    from streamdoctor.model.records import Finding, ProgramResult, fails
    from streamdoctor.report.text import diagnostic
    from streamdoctor.runner.config import load_settings

    settings = load_settings(item.config.rootpath, _listed(options.ignore))
    failures = []
    for record in replay.records(settings):
        if isinstance(record, ProgramResult) and record.lifecycle.response_closed is None:
            item.warn(pytest.PytestWarning(f"not checked: {'; '.join(record.not_checked)}"))
        elif isinstance(record, Finding):
            is_severe = fails(record.severity, settings.fail_on)
            if is_severe or record.rule in _LEAKS or options.fail_on_warnings:
                failures.append(diagnostic(record))
            elif record.rule in _ALWAYS_SHOWN:
                item.warn(pytest.PytestWarning(diagnostic(record)))
            else:
                item.add_report_section("call", "streamdoctor", diagnostic(record) + "\n")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


def _options(item: pytest.Item) -> _Options:
    marker = item.get_closest_marker("streamdoctor")
    given = marker.kwargs if marker else {}
    if unknown := given.keys() - _Options.__annotations__:
        known = ", ".join(_Options.__annotations__)
        pytest.fail(f"streamdoctor: the marker takes {known}, not {min(unknown)}", pytrace=False)
    return _Options(**given)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    from streamdoctor.model.errors import DoesNotApply, StreamdoctorError

    try:
        yield
    except DoesNotApply as error:
        pytest.skip(str(error))
    except StreamdoctorError as error:
        raise pytest.fail.Exception(f"streamdoctor: {error}", pytrace=False) from None
