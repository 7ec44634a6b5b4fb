"""The fields that vendors put reasoning in. The plain one is DeepSeek's `reasoning_content`."""

from dataclasses import replace

from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes.chat import editing, vendors
from streamdoctor.scenarios.shapes.chat.editing import chat_shape
from streamdoctor.scenarios.shapes.evidence import GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence, Shape
from streamdoctor.scenarios.shapes.steps import OPAQUE, WireEvents, with_each

_FIELD = "reasoning_content"


def _thinking(events: WireEvents) -> list[Json]:
    return [delta for delta in editing.deltas(events) if delta.get(_FIELD)]


@chat_shape(vendors.GROQ, "reasoning")
def reasoning_field(events: WireEvents) -> WireEvents:
    """Reasoning is in a field named `reasoning`."""
    for delta in _thinking(events):
        delta["reasoning"] = delta.pop(_FIELD)
    return events


@chat_shape(vendors.OPENROUTER_FAILING, "reasoning")
def reasoning_details(events: WireEvents) -> WireEvents:
    """The same reasoning is both in `reasoning` and in the list `reasoning_details`."""
    for delta in _thinking(events):
        text = delta.pop(_FIELD)
        detail = {"type": "reasoning.text", "text": text, "index": 0, "format": None}
        delta.update(content="", reasoning=text, reasoning_details=[detail])
    return events


@chat_shape(vendors.OPENROUTER_FAILING, "reasoning", "calls")
def reasoning_signed(events: WireEvents) -> WireEvents:
    """The last of the `reasoning_details` has only a signature, which has to be sent back."""
    last = editing.places_of(events, _FIELD)[-1]
    assert reasoning_details.edit_events
    events = reasoning_details.edit_events(events)
    detail = {"type": "reasoning.text", "signature": OPAQUE, "index": 0, "format": None}
    events.insert(last + 1, editing.saying(events, {"content": "", "reasoning_details": [detail]}))
    return events


signature_on_call = Shape(
    name="signature-on-call",
    doc="The first call has a signature in `extra_content`, which has to be sent back with it.",
    evidence=Evidence("Gemini's compatible endpoint", f"{GITHUB}/langroid/langroid/pull/985"),
    dialects=editing.CHAT,
    needs=("calls", "signature"),
)


def _in_tags(answer: Answer, opening: list[str], closing: list[str]) -> Answer:
    """Return the answer with its reasoning as the start of its text."""
    thoughts = [delta for part in answer.of_kind("reasoning") for delta in part.deltas]
    tagged = [*opening, *thoughts, *closing]
    answer = replace(answer, parts=tuple(answer.of_kind("text")))
    return with_each(answer, "text", lambda text: text.with_deltas([*tagged, *text.deltas]))


@chat_shape(
    Evidence(
        "MiniMax, and servers with no reasoning parser", f"{GITHUB}/decolua/9router/pull/2231"
    ),
    "reasoning",
    "prose",
    stage="edit_answer",
    calibrates=True,
)
def think_tags(answer: Answer) -> Answer:
    """Reasoning is part of the text, between `<think>` and `</think>`, each a delta of its own."""
    return _in_tags(answer, ["<think>"], ["</think>"])


@chat_shape(
    Evidence(
        "servers that stream such tags by the token", f"{GITHUB}/danny-avila/LibreChat/issues/8182"
    ),
    "reasoning",
    "prose",
    stage="edit_answer",
)
def think_tags_split(answer: Answer) -> Answer:
    """The `<think>` and `</think>` around the reasoning are each split between deltas."""
    return _in_tags(answer, ["<th", "ink>"], ["</", "think", ">"])


@chat_shape(vendors.MISTRAL_REASONING, "reasoning")
def reasoning_in_content(events: WireEvents) -> WireEvents:
    """While the model reasons, `content` is a list of `thinking` parts and no string."""
    for delta in _thinking(events):
        thought = {"type": "text", "text": delta.pop(_FIELD)}
        delta["content"] = [{"type": "thinking", "thinking": [thought]}]
    return events


@chat_shape(vendors.DEEPSEEK, "reasoning")
def reasoning_null_beside_text(events: WireEvents) -> WireEvents:
    """Reasoning starts as an empty string. Later deltas have null for it or for `content`."""
    opening, *rest = editing.deltas(events)
    opening.setdefault(_FIELD, "")
    for delta in rest:
        delta.setdefault("content", None)
        delta.setdefault(_FIELD, None)
    return events
