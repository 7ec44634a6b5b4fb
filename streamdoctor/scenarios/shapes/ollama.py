"""Shapes that are particular to Ollama's own API."""

from functools import partial

from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes import steps
from streamdoctor.scenarios.shapes.shape import Evidence, shape
from streamdoctor.scenarios.shapes.steps import WireEvents, values

_OWN = ("ollama",)
_shape = partial(shape, dialects=_OWN)

_REFERENCE = "https://github.com/ollama/ollama/blob/main/docs/api.md"
_DOCUMENTED = Evidence("Ollama", _REFERENCE, _OWN)
_ALLOWED = Evidence("any server, as the API's types allow", _REFERENCE)


def _messages(events: WireEvents) -> list[Json]:
    return [value["message"] for value in values(events) if "message" in value]


def _calls(events: WireEvents) -> list[Json]:
    return [call for message in _messages(events) for call in message.get("tool_calls") or ()]


@_shape(_DOCUMENTED, "two-calls")
def calls_in_one_chunk(events: WireEvents) -> WireEvents:
    """Two calls are in the same line."""
    lines = [event for event in events if _calls([event])]
    for last in _messages(lines[-1:]):
        last["tool_calls"] = _calls(lines)
    return [event for event in events if event not in lines[:-1]]


@_shape(_ALLOWED, "text-beside-calls")
def text_in_call_chunk(events: WireEvents) -> WireEvents:
    """One line holds both the end of the text and the first call."""
    at = next((at for at, event in enumerate(events) if _calls([event])), 0)
    if at:
        text, call = _messages(events[at - 1 : at + 1])
        call["content"] = text["content"]
        del events[at - 1]
    return events


@_shape(
    Evidence(
        "earlier Ollama", "https://github.com/deepset-ai/haystack-core-integrations/pull/1906", _OWN
    ),
    "calls",
    edit_answer=steps.without_call_ids,
)
def call_ids_absent(events: WireEvents) -> WireEvents:
    """Calls have no id and no index, so only their order tells two calls of one tool apart."""
    for call in _calls(events):
        steps.leave_out(call["function"], "index")
    return events


@_shape(Evidence("Ollama", "https://github.com/QuantumNous/new-api/issues/7252", _OWN))
def finish_on_content(events: WireEvents) -> WireEvents:
    """The line that says `done` also has the last call, or the last of the text."""
    lines = values(events)
    if len(lines) > 1 and lines[-1].get("done"):
        lines[-1]["message"] = lines[-2]["message"]
        del events[-2]
    return events


@_shape(_ALLOWED, "usage")
def optional_fields_absent(events: WireEvents) -> WireEvents:
    """The last line has no `done_reason`, no counts and no durations."""
    for value in values(events):
        steps.leave_out(value, *(key for key in value if key.endswith(("_count", "_duration"))))
        if value.get("done_reason") == "stop":
            del value["done_reason"]
    return events


@_shape(_ALLOWED)
def optional_fields_null(events: WireEvents) -> WireEvents:
    """Each message has null for the `thinking`, `images` and `tool_calls` that it lacks."""
    for message in _messages(events):
        for key in ("thinking", "images", "tool_calls"):
            message.setdefault(key, None)
    return events


@_shape(_DOCUMENTED, "failure", edit_answer=steps.without_parts, effect="broken")
def error_line_at_once(events: WireEvents) -> WireEvents:
    """The status is 200, and the only line is an `error`."""
    return [("", value) for value in values(events) if "error" in value]
