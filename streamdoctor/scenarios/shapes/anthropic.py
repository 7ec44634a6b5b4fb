"""Shapes that are particular to Anthropic's Messages API."""

from dataclasses import replace
from functools import partial

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.shapes import steps
from streamdoctor.scenarios.shapes.public_streams import PYDANTIC_AI, RIG, RUBY_LLM
from streamdoctor.scenarios.shapes.shape import Evidence, shape
from streamdoctor.scenarios.shapes.steps import WireEvents, fields, typed, values

_OWN = ("anthropic",)
_shape = partial(shape, dialects=_OWN)

_START, _DELTA, _STOP = "content_block_start", "content_block_delta", "content_block_stop"
_CACHE_COUNTS = ("cache_creation_input_tokens", "cache_read_input_tokens")

_REFERENCE = "https://platform.claude.com/docs/en/build-with-claude/streaming"
_DOCUMENTED = Evidence("Anthropic", _REFERENCE, _OWN)
_ALLOWED = Evidence("any server, as the API's reference allows", _REFERENCE)
_SEARCHING = f"{PYDANTIC_AI}/test_anthropic/test_anthropic_model_web_search_tool_stream.yaml"
_WEB_SEARCH = Evidence("Anthropic, with web search", _SEARCHING, _OWN, only_with="search")
_CITING = Evidence(
    "Anthropic, with citations",
    f"{RUBY_LLM}/chat_citations_with_anthropic_claude-haiku-4-5_streams_citations.yml",
    _OWN,
    only_with="sources",
)
_LITELLM = Evidence("LiteLLM in front of Ollama", "https://github.com/BerriAI/litellm/issues/34692")


def _blocks(events: WireEvents, type: str) -> dict[int, Json]:
    """The blocks of this type as they start, by index."""
    blocks = {value["index"]: value["content_block"] for value in values(events, _START)}
    return {index: block for index, block in blocks.items() if block["type"] == type}


def _block_events(index: int, block: Json, *deltas: Json) -> WireEvents:
    return [
        typed(_START, index=index, content_block=block),
        *(typed(_DELTA, index=index, delta=delta) for delta in deltas),
        typed(_STOP, index=index),
    ]


def _with_first(events: WireEvents, blocks: WireEvents) -> WireEvents:
    return steps.inserted(events, blocks, "index", ("message_start",))


def _first_usages(events: WireEvents) -> list[Json]:
    return [value["message"]["usage"] for value in values(events, "message_start")]


def _last_usages(events: WireEvents) -> list[Json]:
    return [value["usage"] for value in values(events, "message_delta")]


def _with_stop_reason(events: WireEvents, old: str, new: str) -> WireEvents:
    for value in values(events, "message_delta"):
        if value["delta"]["stop_reason"] == old:
            value["delta"]["stop_reason"] = new
    return events


# Usage


# The reference's examples have this shape, but Anthropic's streams now repeat the input count.
@_shape(_ALLOWED, "usage")
def usage_output_only(events: WireEvents) -> WireEvents:
    """`message_delta` counts only output tokens, so the input count is in `message_start`."""
    for usage in _last_usages(events):
        steps.leave_out(usage, "input_tokens", "output_tokens_details", *_CACHE_COUNTS)
    return events


@_shape(
    Evidence(
        "any server, as the API's types allow",
        "https://github.com/langchain-ai/langchain/pull/32525",
    ),
    "usage",
)
def usage_input_null(events: WireEvents) -> WireEvents:
    """`message_delta` has null for each count of input, which leaves the earlier one standing."""
    for usage in _last_usages(events):
        usage |= dict.fromkeys(("input_tokens", *_CACHE_COUNTS))
    return events


@_shape(
    Evidence(
        "Anthropic, after a server tool",
        "https://github.com/stripe/ai/pull/519",
        _OWN,
        only_with="search",
    ),
    "usage",
)
def usage_input_grows(events: WireEvents) -> WireEvents:
    """`message_delta` counts more input than `message_start` did, and its count is the total."""
    for usage in _first_usages(events):
        usage["input_tokens"] //= 3
    return events


@_shape(Evidence("earlier SGLang", "https://github.com/sgl-project/sglang/pull/33419"), "usage")
def usage_at_end(events: WireEvents) -> WireEvents:
    """`message_start` counts 0 tokens, and only `message_delta` has the real counts."""
    for usage in _first_usages(events):
        usage |= {key: 0 for key in usage if key.endswith("_tokens")}
    return events


@_shape(_ALLOWED, "usage")
def usage_running(events: WireEvents) -> WireEvents:
    """There are two `message_delta` events, and the counts of the second include the first's."""
    edited: WireEvents = []
    for event in events:
        if event[0] == "message_delta":
            usage = fields(event)["usage"]
            so_far = usage | {"output_tokens": usage["output_tokens"] // 2}
            unfinished = {"stop_reason": None, "stop_sequence": None}
            edited.append(typed("message_delta", delta=unfinished, usage=so_far))
        edited.append(event)
    return edited


@_shape(Evidence("Anthropic, with prompt caching", _REFERENCE, _OWN), "cached")
def cache_written(events: WireEvents) -> WireEvents:
    """Part of the input was written to the cache, and is counted apart from `input_tokens`."""
    written, read = _CACHE_COUNTS
    for usage in _first_usages(events) + _last_usages(events):
        if usage.get(read):
            usage[written], usage[read] = usage[read], 0
    return events


# Calls


@_shape(
    Evidence("gateways and compatible servers", "https://github.com/AntSeed/antseed/pull/15"),
    "calls",
)
def whole_calls(events: WireEvents) -> WireEvents:
    """A call's whole `input` is in `content_block_start`, and no delta follows."""
    for index, block in _blocks(events, "tool_use").items():
        deltas = [value for value in values(events, _DELTA) if value["index"] == index]
        arguments = "".join(value["delta"]["partial_json"] for value in deltas)
        parsed = jsonio.parsed(arguments or "{}")
        if isinstance(parsed, dict):
            block["input"] = parsed
            events = [event for event in events if event[1] not in deltas]
    return events


@_shape(
    Evidence("gateways that translate from chat", "https://github.com/llmmanorg/llmman/pull/439"),
    "two-calls",
)
def interleaved(events: WireEvents) -> WireEvents:
    """Two `tool_use` blocks are open at once, and their deltas take turns."""
    return steps.in_turns(events, "index", list(_blocks(events, "tool_use")))


@_shape(_LITELLM, "calls")
def stop_with_calls(events: WireEvents) -> WireEvents:
    """A message that has calls stops with `end_turn`, and not `tool_use`."""
    return _with_stop_reason(events, "tool_use", "end_turn")


@_shape(
    Evidence("gateways that translate", "https://github.com/farion1231/cc-switch/pull/2557"),
    "calls",
)
def input_absent(events: WireEvents) -> WireEvents:
    """A `tool_use` block starts without its empty `input`."""
    for block in _blocks(events, "tool_use").values():
        if not block.get("input"):
            steps.leave_out(block, "input")
    return events


# Blocks


@_shape(_LITELLM, "calls")
def empty_text_first(events: WireEvents) -> WireEvents:
    """A text block with no text comes before the calls."""
    return _with_first(events, _block_events(0, {"type": "text", "text": ""}))


@_shape(_CITING, "prose", stage="edit_answer")
def several_texts(answer: Answer) -> Answer:
    """The text is divided between two blocks, in the middle of a sentence."""
    return steps.with_texts_halved(answer)


@_shape(_CITING, "prose")
def citations(events: WireEvents) -> WireEvents:
    """A text block begins with two `citations_delta` events, which have no `text`."""
    cited = {"type": "web_search_result_location", "cited_text": "A cited sentence."}
    found = [
        cited | {"url": url, "title": title, "encrypted_index": steps.OPAQUE}
        for url, title in steps.SOURCES.items()
    ]
    edited: WireEvents = []
    for event in events:
        edited.append(event)
        block = fields(event).get("content_block", {})
        if block.get("type") == "text":
            block["citations"] = []
            for citation in found:
                delta = {"type": "citations_delta", "citation": citation}
                edited.append(typed(_DELTA, index=fields(event)["index"], delta=delta))
    return edited


@_shape(_WEB_SEARCH, stage="edit_answer")
def server_tool_first(answer: Answer) -> Answer:
    """The provider runs a search first, whose `input_json_delta` events belong to no call."""
    return steps.with_search_first(answer, "srvtoolu_search", "web_search")


@_shape(
    Evidence(
        "Anthropic, with compaction",
        f"{PYDANTIC_AI}/test_anthropic/test_anthropic_compaction_usage_with_cache_streaming.yaml",
        _OWN,
        only_with="compaction",
    )
)
def compaction(events: WireEvents) -> WireEvents:
    """The first block is a summary of the conversation, with a type of delta of its own."""
    delta = {"type": "compaction_delta", "content": "A summary of the conversation."}
    return _with_first(events, _block_events(0, {"type": "compaction", "content": None}, delta))


@_shape(
    Evidence(
        "Anthropic",
        f"{RIG}/anthropic/messages_thinking/redacted_thinking_streaming.yaml",
        _OWN,
        only_with="thinking",
    ),
    stage="edit_answer",
)
def redacted_thinking(answer: Answer) -> Answer:
    """The first block is `redacted_thinking`, which has `data` and no deltas."""
    return steps.with_reasoning_redacted(answer)


@_shape(
    Evidence(
        "Anthropic",
        f"{PYDANTIC_AI}/test_anthropic/test_anthropic_model_thinking_part_stream.yaml",
        _OWN,
        only_with="shown-reasoning",
    ),
    "reasoning",
)
def empty_thinking_delta(events: WireEvents) -> WireEvents:
    """An empty `thinking_delta` comes before the signature."""
    edited: WireEvents = []
    for event in events:
        if "signature" in fields(event).get("delta", {}):
            empty = {"type": "thinking_delta", "thinking": ""}
            edited.append(typed(_DELTA, index=fields(event)["index"], delta=empty))
        edited.append(event)
    return edited


@_shape(
    Evidence(
        "Anthropic's newer models",
        "https://github.com/zendev-sh/goai/issues/142",
        _OWN,
        only_with="thinking",
    ),
    "reasoning",
    stage="edit_answer",
)
def signature_only(answer: Answer) -> Answer:
    """A thinking block has a signature and no text, and still has to be sent back."""
    return steps.with_signature_only(answer)


# The message as a whole


@_shape(_ALLOWED, "reasoning")
def signature_late(events: WireEvents) -> WireEvents:
    """A thinking block starts without its empty `signature`."""
    for block in _blocks(events, "thinking").values():
        steps.leave_out(block, "signature")
    return events


@_shape(_DOCUMENTED)
def pings(events: WireEvents) -> WireEvents:
    """A `ping` follows every event but the last."""
    return [*(each for event in events[:-1] for each in (event, typed("ping"))), *events[-1:]]


@_shape(Evidence("a later version of the API, as its reference allows", _REFERENCE))
def unknown_event(events: WireEvents) -> WireEvents:
    """An event of a type that no client knows yet comes half way."""
    events.insert(len(events) // 2, typed("message_notice", notice={"level": "info"}))
    return events


@_shape(Evidence("Anthropic", _SEARCHING, _OWN), stage="edit_bytes")
def padded(script: Script, dialect: Dialect) -> Script:
    """Spaces pad the JSON of each event, before its last brace."""
    chunks = [
        (time, data.replace(b"}\n\n", b" " * (1 + number * 7 % 12) + b"}\n\n"))
        for number, (time, data) in enumerate(script.chunks)
    ]
    return replace(script, chunks=chunks)


@_shape(_DOCUMENTED)
def optional_fields_absent(events: WireEvents) -> WireEvents:
    """What is optional is left out: `stop_details`, empty cache counts and a call's `caller`."""
    for value in values(events, "message_start", "message_delta"):
        steps.leave_out(value.get("message") or value["delta"], "stop_details")
    for usage in _first_usages(events) + _last_usages(events):
        unused = (key for key in _CACHE_COUNTS if not usage.get(key))
        steps.leave_out(usage, "output_tokens_details", *unused)
    for block in _blocks(events, "tool_use").values():
        steps.leave_out(block, "caller")
    return events


@_shape(Evidence("any server, as the API's types allow", _REFERENCE))
def optional_fields_null(events: WireEvents) -> WireEvents:
    """What is optional is null: a text's `citations`, empty cache counts and usage's details."""
    for usage in _first_usages(events) + _last_usages(events):
        unused = (key for key in _CACHE_COUNTS if not usage.get(key))
        usage |= dict.fromkeys(("output_tokens_details", "server_tool_use", *unused))
    for block in _blocks(events, "text").values():
        block.setdefault("citations", None)
    return events


def _at_limit(answer: Answer) -> Answer:
    return replace(answer, finish="length")


@_shape(
    Evidence(
        "Anthropic",
        "https://platform.claude.com/docs/en/build-with-claude/handling-stop-reasons",
        _OWN,
    ),
    "prose",
    edit_answer=_at_limit,
)
def context_window_exceeded(events: WireEvents) -> WireEvents:
    """The answer is cut short by `model_context_window_exceeded`, and not by `max_tokens`."""
    return _with_stop_reason(events, "max_tokens", "model_context_window_exceeded")


# Failures


def _overloaded(answer: Answer) -> Answer:
    return steps.failing_with(answer, "overloaded_error")


@_shape(_DOCUMENTED, "failure", edit_answer=_overloaded, effect="broken")
def overloaded(events: WireEvents) -> WireEvents:
    """An `overloaded_error` event comes inside a block, long after status 200."""
    for stop in values(events, _STOP)[-1:]:
        events.remove((_STOP, stop))
    return events


@_shape(_DOCUMENTED, "failure", edit_answer=_overloaded, effect="broken")
def overloaded_at_once(events: WireEvents) -> WireEvents:
    """The status is 200, and the only event is an `overloaded_error`."""
    return [event for event in events if event[0] == "error"]
