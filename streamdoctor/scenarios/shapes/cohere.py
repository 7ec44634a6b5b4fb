"""Shapes that are particular to version 2 of Cohere's chat API."""

from functools import partial

from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes import steps
from streamdoctor.scenarios.shapes.public_streams import OPENLLMETRY, RUBY_LLM
from streamdoctor.scenarios.shapes.shape import Evidence, shape
from streamdoctor.scenarios.shapes.steps import WireEvents, fields, typed, values

_OWN = ("cohere",)
_shape = partial(shape, dialects=_OWN)

_REFERENCE = "https://docs.cohere.com/reference/chat-stream"
_ALLOWED = Evidence("any server, as the API's types allow", _REFERENCE)
_CALLING = Evidence(
    "Cohere",
    f"{OPENLLMETRY}/opentelemetry-instrumentation-cohere/tests/cassettes/test_chat"
    "/test_cohere_v2_chat_legacy_with_tool_calls_and_streaming.yaml",
    _OWN,
)


def _endings(events: WireEvents) -> list[Json]:
    return [value["delta"] for value in values(events, "message-end")]


def _content(value: Json) -> Json:
    content: Json = value.get("delta", {}).get("message", {}).get("content") or {}
    return content


@_shape(_CALLING, "calls", "reasoning")
def tool_plan(events: WireEvents) -> WireEvents:
    """The model's plan comes before its calls, as `tool-plan-delta` events with no index."""
    starts = values(events, "content-start")
    thinking = [value["index"] for value in starts if "thinking" in _content(value)]
    edited: WireEvents = []
    for event in events:
        name, value = event[0], fields(event)
        if not name.startswith("content-"):
            edited.append(event)
        elif value["index"] not in thinking:
            value["index"] -= len(thinking)
            edited.append(event)
        elif name == "content-delta":
            plan = {"tool_plan": _content(value)["thinking"]}
            edited.append(typed("tool-plan-delta", delta={"message": plan}))
    return edited


@_shape(
    Evidence(
        "Cohere, with documents or the results of tools",
        f"{RUBY_LLM}/chat_citations_with_cohere_command-a-plus-05-2026_streams_citations.yml",
        _OWN,
        only_with="sources",
    ),
    "prose",
)
def citations(events: WireEvents) -> WireEvents:
    """Two citations repeat some of the text, in events that have no `content`."""
    texts = (_content(value).get("text", "") for value in values(events, "content-delta"))
    cited = "".join(texts)[:12]
    added: WireEvents = []
    for index, (url, title) in enumerate(steps.SOURCES.items()):
        source = {
            "type": "document",
            "id": f"doc:{index}",
            "document": {"title": title, "url": url},
        }
        citation = {"start": 0, "end": len(cited), "text": cited, "sources": [source]}
        added.append(
            typed("citation-start", index=index, delta={"message": {"citations": citation}})
        )
        added.append(typed("citation-end", index=index))
    for at in [at for at, (name, _) in enumerate(events) if name == "content-end"][-1:]:
        events[at:at] = added
    return events


@_shape(_ALLOWED, "calls")
def arguments_absent(events: WireEvents) -> WireEvents:
    """A call starts with its name, and no `arguments` at all."""
    for value in values(events, "tool-call-start"):
        steps.leave_out(value["delta"]["message"]["tool_calls"]["function"], "arguments")
    return events


@_shape(_ALLOWED)
def optional_fields_null(events: WireEvents) -> WireEvents:
    """`message-start` has null for all but the role, and `message-end` for its usage."""
    for value in values(events, "message-start"):
        message = value["delta"]["message"]
        message |= dict.fromkeys(message.keys() - {"role"})
    for ending in _endings(events):
        ending["usage"] = None
    return events


@_shape(_ALLOWED)
def optional_fields_absent(events: WireEvents) -> WireEvents:
    """`message-start` has only the role, and `message-end` has no usage."""
    for value in values(events, "message-start"):
        value["delta"]["message"] = {"role": "assistant"}
    for ending in _endings(events):
        steps.leave_out(ending, "usage")
    return events


@_shape(_CALLING, "usage")
def cached_tokens_absent(events: WireEvents) -> WireEvents:
    """Usage has no `cached_tokens`."""
    for ending in _endings(events):
        if not ending.get("usage", {}).get("cached_tokens"):
            steps.leave_out(ending.get("usage", {}), "cached_tokens")
    return events


@_shape(
    Evidence(
        "Cohere",
        "https://github.com/langchain-ai/langchain-cohere/blob/6833d17468/libs/cohere/tests"
        "/integration_tests/cassettes/test_sql_agent.yaml",
        _OWN,
    ),
    "calls",
    "failure",
    effect="broken",
)
def malformed_call(events: WireEvents) -> WireEvents:
    """No call comes, and an ordinary `message-end` has the finish reason `ERROR`."""
    for ending in _endings(events):
        ending["error_type"] = "INVALID_TOOL_GENERATION"
    return [event for event in events if not event[0].startswith("tool-call-")]


@_shape(Evidence("Cohere", _REFERENCE, _OWN), "failure", effect="broken")
def finish_timeout(events: WireEvents) -> WireEvents:
    """Half way, `message-end` has the finish reason `TIMEOUT`, and no `error`."""
    for ending in _endings(events):
        ending["finish_reason"] = "TIMEOUT"
        steps.leave_out(ending, "error")
    return events
