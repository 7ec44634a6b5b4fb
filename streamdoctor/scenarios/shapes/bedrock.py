"""Shapes that are particular to Bedrock's Converse API."""

from dataclasses import replace
from functools import partial
from itertools import cycle

from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes import steps
from streamdoctor.scenarios.shapes.public_streams import OPENLLMETRY, RUBY_LLM
from streamdoctor.scenarios.shapes.shape import Evidence, shape
from streamdoctor.scenarios.shapes.steps import WireEvents, fields, values

_OWN = ("bedrock-converse",)
_shape = partial(shape, dialects=_OWN)

_INDEX = "contentBlockIndex"
_DOCUMENTED = Evidence(
    "Bedrock",
    "https://docs.aws.amazon.com/bedrock/latest/APIReference/API_runtime_ConverseStream.html",
    _OWN,
)
_LARAVEL_REPORT = "https://github.com/laravel/ai/pull/785"
_GROUNDING = Evidence(
    "Amazon Nova, with web search",
    f"{RUBY_LLM}/chat_web_search_with_bedrock_amazon_nova-2-lite-v1_0_streams_grounded_turns.yml",
    _OWN,
    only_with="search",
)


def _block_events(index: int, delta: Json) -> WireEvents:
    return [
        ("contentBlockDelta", {_INDEX: index, "delta": delta}),
        ("contentBlockStop", {_INDEX: index}),
    ]


def _with_first(events: WireEvents, blocks: WireEvents) -> WireEvents:
    return steps.inserted(events, blocks, _INDEX, ("messageStart",))


def _with_stop_reason(events: WireEvents, old: str, new: str) -> WireEvents:
    for value in values(events, "messageStop"):
        if value["stopReason"] == old:
            value["stopReason"] = new
    return events


@_shape(
    Evidence(
        "Claude on Bedrock", "https://github.com/strands-agents/harness-sdk/issues/1810", _OWN
    ),
    "calls",
)
def stop_with_calls(events: WireEvents) -> WireEvents:
    """A message that has calls stops with `end_turn`, and not `tool_use`."""
    return _with_stop_reason(events, "tool_use", "end_turn")


@_shape(Evidence("Claude on Bedrock", _LARAVEL_REPORT, _OWN), "calls")
def empty_text_first(events: WireEvents) -> WireEvents:
    """A text block whose only delta is empty comes before the calls."""
    return _with_first(events, _block_events(0, delta={"text": ""}))


@_shape(
    Evidence("gpt-oss on Bedrock", _LARAVEL_REPORT, _OWN, only_with="unsigned-reasoning"),
    "reasoning",
    stage="edit_answer",
)
def signature_absent(answer: Answer) -> Answer:
    """Reasoning has text and no signature."""
    return steps.with_each(answer, "reasoning", lambda part: replace(part, signature=None))


_THINKING = Evidence(
    "Claude on Bedrock",
    "https://github.com/anomalyco/opencode/pull/38623",
    _OWN,
    only_with="thinking",
)


@_shape(_THINKING, stage="edit_answer")
def redacted_thinking(answer: Answer) -> Answer:
    """The first block is reasoning that has `redactedContent` and no text."""
    return steps.with_reasoning_redacted(answer)


@_shape(
    _THINKING._replace(url="https://github.com/LibreChat-AI/agents/pull/248"),
    "reasoning",
    stage="edit_answer",
)
def signature_only(answer: Answer) -> Answer:
    """Reasoning has a signature and no text, and goes back with an empty `text`."""
    return steps.with_signature_only(answer)


@_shape(_GROUNDING._replace(only_with="sources"), "prose", edit_answer=steps.with_texts_halved)
def citations(events: WireEvents) -> WireEvents:
    """The text is divided between two blocks, each ending in a `citation` delta with no text."""
    deltas = values(events, "contentBlockDelta")
    texts = {value[_INDEX] for value in deltas if "text" in value["delta"]}
    urls = cycle(steps.SOURCES)
    edited: WireEvents = []
    for event in events:
        if event[0] == "contentBlockStop" and fields(event)[_INDEX] in texts:
            citation = {"location": {"web": {"domain": "example.com", "url": next(urls)}}}
            edited += _block_events(fields(event)[_INDEX], delta={"citation": citation})
        else:
            edited.append(event)
    return edited


@_shape(_GROUNDING, stage="edit_answer")
def server_tool_first(answer: Answer) -> Answer:
    """The first `toolUse` is a search that the provider ran, and not a call for the client."""
    return steps.with_search_first(answer, "tooluse_search", "nova_grounding")


@_shape(
    Evidence(
        "Bedrock, with a guardrail",
        f"{OPENLLMETRY}/opentelemetry-instrumentation-bedrock/tests/metrics/cassettes"
        "/test_bedrock_guardrails_metrics/test_titan_converse_stream_guardrail.yaml",
        _OWN,
        only_with="guardrail",
    ),
    "prose",
    edit_answer=steps.filtered,
)
def guardrail(events: WireEvents) -> WireEvents:
    """The message stops with `guardrail_intervened`."""
    return _with_stop_reason(events, "content_filtered", "guardrail_intervened")


def _throttled(answer: Answer) -> Answer:
    return steps.failing_with(answer, "throttlingException")


def _unavailable(answer: Answer) -> Answer:
    return steps.failing_with(answer, "serviceUnavailableException")


@_shape(_DOCUMENTED, "failure", edit_answer=_throttled, effect="broken")
def throttled(events: WireEvents) -> WireEvents:
    """A `throttlingException` frame comes inside a block."""
    for stop in values(events, "contentBlockStop")[-1:]:
        events.remove(("contentBlockStop", stop))
    return events


@_shape(_DOCUMENTED, "failure", edit_answer=_unavailable, effect="broken")
def unavailable_at_once(events: WireEvents) -> WireEvents:
    """The status is 200, and the only frame is a `serviceUnavailableException`."""
    return [event for event in events if event[0].endswith("Exception")]


@_shape(_DOCUMENTED, "calls", effect="broken")
def malformed_call(events: WireEvents) -> WireEvents:
    """No call comes, and the only sign of failure is the stop reason `malformed_tool_use`."""
    without_blocks = [event for event in events if _INDEX not in fields(event)]
    return _with_stop_reason(without_blocks, "tool_use", "malformed_tool_use")
