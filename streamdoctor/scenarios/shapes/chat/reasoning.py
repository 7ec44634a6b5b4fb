"""The fields that vendors put reasoning in. The plain one is DeepSeek's `reasoning_content`."""

from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes.chat import editing, vendors
from streamdoctor.scenarios.shapes.chat.editing import chat_shape
from streamdoctor.scenarios.shapes.steps import WireEvents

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
