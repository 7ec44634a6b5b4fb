"""Chunks that are added, merged or left out, and fields that are empty, null or absent."""

from copy import deepcopy

from streamdoctor.framing.sse import DONE
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes.chat import editing, vendors
from streamdoctor.scenarios.shapes.chat.editing import chat_shape
from streamdoctor.scenarios.shapes.evidence import GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence
from streamdoctor.scenarios.shapes.steps import SOURCES, WireEvents

_FILTER_ENVELOPE = {"id": "", "object": "", "created": 0, "model": ""}
_ASYNC_FILTER = Evidence("Azure's asynchronous filter", f"{GITHUB}/wandb/weave/pull/3922")


def _filter_note() -> Json:
    choice: Json = {"index": 0, "finish_reason": None, "content_filter_results": {}}
    return _FILTER_ENVELOPE | {"choices": [choice]}


def _merge_opening(events: WireEvents) -> WireEvents:
    if len(editing.deltas(events[:2])) < 2 or editing.deltas(events)[0].get("tool_calls"):
        return events
    opening, first = editing.deltas(events[:2])
    first.update(opening | first)
    return events[1:]


@chat_shape(Evidence("Foundry Local and others", f"{GITHUB}/microsoft/foundry-local/issues/221"))
def empty_fields(events: WireEvents) -> WireEvents:
    """Deltas of text have an empty `tool_calls`, and deltas of calls have an empty `content`."""
    for delta in editing.deltas(events):
        if delta.get("tool_calls"):
            delta.setdefault("content", "")
        elif delta.get("content"):
            delta["tool_calls"] = []
    return events


@chat_shape(vendors.VENICE._replace(who="Venice and others"))
def null_fields(events: WireEvents) -> WireEvents:
    """Every field of a delta that has nothing to say is null, `role` and `tool_calls` too."""
    for delta in editing.deltas(events):
        for field in ("role", "content", "reasoning_content", "tool_calls"):
            delta.setdefault(field, None)
    return events


@chat_shape(vendors.CLOUDFLARE)
def optional_fields_absent(events: WireEvents) -> WireEvents:
    """No optional field is sent until it has a value, not even `finish_reason`."""
    for chunk in editing.chunks(events):
        chunk.pop("service_tier", None)
        chunk.pop("system_fingerprint", None)
    for fields in (*editing.chunks(events), *editing.choices(events), *editing.deltas(events)):
        for key in [key for key, value in fields.items() if value is None]:
            del fields[key]
    return events


@chat_shape(vendors.SNOWFLAKE)
def envelope_empty(events: WireEvents) -> WireEvents:
    """The id, tier, fingerprint and refusal are empty strings, and `logprobs` holds nulls."""
    for chunk in editing.chunks(events):
        chunk.update(id="", created=0, service_tier="", system_fingerprint="")
    for choice in editing.choices(events):
        choice["logprobs"] = {"content": None, "refusal": None}
    for delta in editing.deltas(events):
        delta["refusal"] = delta.get("refusal") or ""
    return events


@chat_shape(vendors.COPILOT)
def object_absent(events: WireEvents) -> WireEvents:
    """Chunks have no `object`."""
    for chunk in editing.chunks(events):
        chunk.pop("object", None)
    return events


@chat_shape(vendors.GROQ._replace(who="Groq and others"))
def id_changes(events: WireEvents) -> WireEvents:
    """The reply's id changes from chunk to chunk."""
    for number, chunk in enumerate(editing.chunks(events)[1:]):
        chunk["id"] = f"{chunk['id']}-{number}"
    return events


@chat_shape(vendors.OPENROUTER)
def role_repeated(events: WireEvents) -> WireEvents:
    """Every delta repeats the role."""
    for delta in filter(None, editing.deltas(events)):
        delta["role"] = "assistant"
    return events


@chat_shape(vendors.DATABRICKS._replace(who="Databricks, Copilot and others"))
def content_first(events: WireEvents) -> WireEvents:
    """The chunk with the role already has text, or the first of several calls."""
    return _merge_opening(events)


@chat_shape(vendors.CLOUDFLARE)
def role_absent(events: WireEvents) -> WireEvents:
    """No delta has a role, and the first already has content."""
    events = _merge_opening(events)
    for delta in editing.deltas(events):
        delta.pop("role", None)
    return events


@chat_shape(Evidence("vLLM, Mistral and others", f"{GITHUB}/vllm-project/vllm/pull/36944"))
def finish_on_content(events: WireEvents) -> WireEvents:
    """The finish reason comes on the chunk with the last of the content."""
    at = editing.finish_at(events)
    reason = editing.finishing(events)["finish_reason"]
    if before := editing.choices(events[:at]):
        before[-1]["finish_reason"] = reason
        del events[at]
    return events


@chat_shape(vendors.OPENROUTER)
def finish_repeated(events: WireEvents) -> WireEvents:
    """The chunk with the finish reason comes twice."""
    at = editing.finish_at(events)
    events.insert(at, deepcopy(events[at]))
    return events


@chat_shape(Evidence("older SGLang and Ollama", f"{GITHUB}/sgl-project/sglang/issues/3912"))
def finish_empty_string(events: WireEvents) -> WireEvents:
    """Until the end, the finish reason is an empty string in place of null."""
    for choice in editing.choices(events):
        choice["finish_reason"] = choice.get("finish_reason") or ""
    return events


@chat_shape(vendors.TOGETHER, "text")
def finish_unknown(events: WireEvents) -> WireEvents:
    """The finish reason is `eos`, which OpenAI does not define."""
    choice = editing.finishing(events)
    if choice["finish_reason"] == "stop":
        choice["finish_reason"] = "eos"
    return events


@chat_shape(vendors.SNOWFLAKE._replace(who="Snowflake and others"))
def finish_absent(events: WireEvents) -> WireEvents:
    """`[DONE]` comes, but no chunk has a finish reason."""
    editing.finishing(events)["finish_reason"] = None
    return events


@chat_shape(vendors.PERPLEXITY)
def done_absent(events: WireEvents) -> WireEvents:
    """The body ends after the finish reason, with no `[DONE]`."""
    return [event for event in events if event[1] != DONE]


@chat_shape(Evidence("Azure", f"{GITHUB}/microsoft/agent-framework/pull/5734"))
def delta_null(events: WireEvents) -> WireEvents:
    """The chunk with the finish reason has null for its delta."""
    choice = editing.finishing(events)
    choice["delta"] = choice["delta"] or None
    return events


@chat_shape(Evidence("some compatible servers", f"{GITHUB}/pydantic/pydantic-ai/pull/5170"))
def choices_null(events: WireEvents) -> WireEvents:
    """A chunk after the finish has null in place of a list of choices."""
    at = editing.finish_at(events)
    events.insert(at + 1, ("", editing.chunk_at(events, at) | {"choices": None}))
    return events


@chat_shape(Evidence("Azure", f"{GITHUB}/pydantic/pydantic-ai/issues/797"))
def filter_first(events: WireEvents) -> WireEvents:
    """The first chunk reports on the prompt, with no choices and an empty id and model."""
    return [("", _FILTER_ENVELOPE | {"choices": [], "prompt_filter_results": []}), *events]


@chat_shape(_ASYNC_FILTER)
def filter_without_delta(events: WireEvents) -> WireEvents:
    """A content filter's note comes in mid-stream, as a choice with no delta."""
    events.insert(min(3, editing.finish_at(events)), ("", _filter_note()))
    return events


@chat_shape(_ASYNC_FILTER)
def filter_last(events: WireEvents) -> WireEvents:
    """A content filter's note follows the finish reason and the usage."""
    editing.finish_at(events)
    events.insert(len(events) - (events[-1][1] == DONE), ("", _filter_note()))
    return events


@chat_shape(vendors.PERPLEXITY, "text")
def message_beside_delta(events: WireEvents) -> WireEvents:
    """Each choice has a `message` with all the text so far, beside its delta."""
    so_far = ""
    for choice in editing.choices(events):
        so_far += (choice.get("delta") or {}).get("content") or ""
        choice["message"] = {"role": "assistant", "content": so_far}
    return events


@chat_shape(vendors.OPENROUTER_CITING, "prose")
def annotations(events: WireEvents) -> WireEvents:
    """Two deltas cite a page each, in a list whose items have no index."""
    at = editing.finish_at(events)
    for url, title in SOURCES.items():
        citation = {"url": url, "title": title, "start_index": 0, "end_index": 0}
        cites = [{"type": "url_citation", "url_citation": citation}]
        events.insert(at, editing.saying(events, {"content": "", "annotations": cites}))
    return events


@chat_shape(Evidence("LangWatch's gateway", f"{GITHUB}/langwatch/tasks/issues/700"))
def foreign_event(events: WireEvents) -> WireEvents:
    """A gateway adds an event of its own, which is neither a chunk nor an error."""
    events.insert(editing.finish_at(events) + 1, ("", {"warning": "usage_may_be_estimated"}))
    return events
