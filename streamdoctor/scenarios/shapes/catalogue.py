"""Every shape, and finding one by its name."""

from collections.abc import Iterator, Sequence
from types import ModuleType

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import unknown
from streamdoctor.model.exchanges import Shaped
from streamdoctor.model.services import CONCURRENT
from streamdoctor.scenarios.shapes import (
    answers,
    anthropic,
    bedrock,
    breaking,
    cohere,
    content,
    gemini,
    interruptions,
    ollama,
    openai_responses,
    pages,
    variations,
    wire,
)
from streamdoctor.scenarios.shapes.chat import calls as chat_calls
from streamdoctor.scenarios.shapes.chat import chunks as chat_chunks
from streamdoctor.scenarios.shapes.chat import failures as chat_failures
from streamdoctor.scenarios.shapes.chat import reasoning as chat_reasoning
from streamdoctor.scenarios.shapes.chat import usage as chat_usage
from streamdoctor.scenarios.shapes.shape import Evidence, Shape

# In the order in which they are tried and listed.
_MODULES: tuple[ModuleType, ...] = (
    answers,
    content,
    variations,
    wire,
    interruptions,
    breaking,
    pages,
    chat_calls,
    chat_chunks,
    chat_usage,
    chat_reasoning,
    chat_failures,
    openai_responses,
    anthropic,
    gemini,
    bedrock,
    ollama,
    cohere,
)


def _shapes_in(module: ModuleType) -> Iterator[Shape]:
    return (value for value in vars(module).values() if isinstance(value, Shape))


SHAPES = tuple(dict.fromkeys(shape for module in _MODULES for shape in _shapes_in(module)))
NAMES = tuple(dict.fromkeys(shape.name for shape in SHAPES))
# Of two with one name, the first that a dialect has is its own.
_BY_NAME = {name: [shape for shape in SHAPES if shape.name == name] for name in NAMES}
_BREAKING = frozenset(shape.name for shape in SHAPES if shape.breaks)
_WAITING = frozenset(shape.name for shape in SHAPES if shape.waits)
# It changes no answer, so it is never sent as a shape. runner/services.py runs it.
TWO_CLIENTS = Shape(
    name=CONCURRENT,
    doc="Two clients call a service at once, and their answers are interleaved. It needs "
    "`--through`.",
    evidence=Evidence(
        "any two callers", "https://www.rfc-editor.org/rfc/rfc9112#section-9.4", "all"
    ),
)
DESCRIBED = (*SHAPES, TWO_CLIENTS)
# It joins the names of shapes that are sent together: `bom+index-absent`.
AND = "+"


def checked_name(scenario: str) -> str:
    for name in scenario.split(AND):
        if name not in NAMES:
            raise unknown("scenario", name, NAMES)
    return scenario


def is_breaking(scenario: str) -> bool:
    return not _BREAKING.isdisjoint(scenario.split(AND))


def makes_wait(scenario: str) -> bool:
    return not _WAITING.isdisjoint(scenario.split(AND))


def varies_reads(scenario: str) -> bool:
    """The name may be a fault's, with its event."""
    names = scenario.partition("@")[0].split(AND)
    return any(shape.varies == "reads" for name in names for shape in _BY_NAME.get(name, ()))


def shapes_named(scenario: str, dialect: Dialect) -> list[Shape] | None:
    """None if the dialect lacks one of them."""
    found = []
    for name in scenario.split(AND):
        named = _BY_NAME.get(name, ())
        found += [each for each in named if dialect.name in each.dialects or not each.dialects][:1]
    return found if len(found) == scenario.count(AND) + 1 else None


def sentence_of(scenario: str, dialect: str | None) -> str:
    """Return what the scenario sends, which its name alone does not tell a newcomer."""
    if scenario == TWO_CLIENTS.name:
        return TWO_CLIENTS.doc
    shapes = shapes_named(scenario, BY_NAME[dialect]) if dialect in BY_NAME else None
    # An error reply is in no dialect.
    shapes = shapes or [_BY_NAME[name][0] for name in scenario.split(AND) if name in _BY_NAME]
    return " ".join(shape.doc for shape in shapes)


def shaped_as(shapes: Sequence[Shape], dialect: str | None, ask: ModelRequest | None) -> Shaped:
    """No provider is known to send a pair of shapes, even if it sends each."""
    return Shaped(
        name=AND.join(shape.name for shape in shapes),
        sent_by="; ".join(dict.fromkeys(shape.evidence.who for shape in shapes)),
        is_official=len(shapes) == 1 and shapes[0].evidence.is_official(dialect, ask),
        needs=tuple(need for shape in shapes for need in shape.needs),
        is_of_framing=all(shape.evidence.is_of_framing and not shape.breaks for shape in shapes),
    )
