"""The ways in which vendors report a failure in mid-stream. OpenAI's is the fault `error`."""

from dataclasses import replace

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.framing.sse import DONE
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.shapes.chat import editing, vendors
from streamdoctor.scenarios.shapes.chat.editing import chat_shape
from streamdoctor.scenarios.shapes.evidence import GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence
from streamdoctor.scenarios.shapes.steps import WireEvents


def _take_error(events: WireEvents) -> Json:
    _, last = events.pop()
    if not isinstance(last, dict) or "error" not in last:
        raise DoesNotApply("the stream does not end with an error")
    error: Json = last["error"]
    return error


@chat_shape(vendors.GROQ_FAILING, "failure", effect="broken")
def error_named(events: WireEvents) -> WireEvents:
    """The error comes under `event: error`."""
    error = _take_error(events)
    return [*events, ("error", {"error": error})]


@chat_shape(vendors.OPENROUTER_FAILING, "failure", effect="broken")
def error_in_chunk(events: WireEvents) -> WireEvents:
    """The error is a field of an ordinary chunk, and `[DONE]` follows."""
    message = _take_error(events)["message"]
    events.append(editing.saying(events, {"role": "assistant", "content": ""}))
    editing.chunks(events)[-1]["error"] = {"code": 502, "message": message}
    return [*events, ("", DONE)]


@chat_shape(vendors.GPUSTACK, "failure", stage="edit_bytes", effect="broken")
def error_in_sse_field(script: Script, dialect: Dialect) -> Script:
    """The error is on a line that starts `error:`, which a reader of SSE passes over."""
    *before, (time, last) = script.chunks
    return replace(script, chunks=[*before, (time, last.replace(b"data:", b"error:", 1))])


@chat_shape(Evidence("vLLM", f"{GITHUB}/vllm-project/vllm/pull/40986"), "failure", effect="broken")
def error_then_done(events: WireEvents) -> WireEvents:
    """`[DONE]` follows the error, and does not make the answer a success."""
    error = _take_error(events)
    return [*events, ("", {"error": error}), ("", DONE)]


@chat_shape(
    Evidence("Together and gateways", f"{GITHUB}/togethercomputer/together-python/pull/153"),
    "failure",
    effect="broken",
)
def finish_error(events: WireEvents) -> WireEvents:
    """The only sign of failure is the finish reason `error`, on which the SDK does not raise."""
    _take_error(events)
    return [*events, editing.saying(events, {}, "error"), ("", DONE)]


@chat_shape(
    Evidence("compatible servers", f"{GITHUB}/vercel/ai/pull/15922"), "failure", effect="broken"
)
def error_first(events: WireEvents) -> WireEvents:
    """The status is 200, and the first event is an error."""
    return [("", {"error": _take_error(events)})]
