"""Shapes that are particular to OpenAI's Responses API."""

from dataclasses import replace
from functools import partial
from itertools import count

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.openai_responses import variants
from streamdoctor.framing.sse import DONE
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes import steps
from streamdoctor.scenarios.shapes.public_streams import PYDANTIC_AI, RIG, RUBY_LLM, VERCEL
from streamdoctor.scenarios.shapes.shape import Evidence, shape
from streamdoctor.scenarios.shapes.steps import WireEvents, fields, objects, typed, values

_OWN = ("openai-responses",)
_shape = partial(shape, dialects=_OWN)

_ADDED = "response.output_item.added"
_ITEM_DONE = "response.output_item.done"
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_TERMINALS = ("response.completed", "response.incomplete", "response.failed")

_REFERENCE = "https://developers.openai.com/api/reference/resources/responses/streaming-events"
_ALLOWED = Evidence("any server, as the API's types allow", _REFERENCE)
_FIXTURES = f"{VERCEL}/openai/src/responses/__fixtures__"
_TWO_CALLS = f"{RIG}/openai/responses_sessions/reasoning_session_two_tool_calls_streaming.yaml"
_REASONING_MODELS = Evidence("OpenAI's reasoning models", _TWO_CALLS, _OWN, only_with="thinking")
_WEB_SEARCH = Evidence(
    "OpenAI and Azure, with web search",
    f"{VERCEL}/azure/src/__fixtures__/azure-web-search-preview-tool.1.chunks.txt",
    _OWN,
    only_with="search",
)
_OPENROUTER = Evidence(
    "OpenRouter",
    f"{PYDANTIC_AI}/test_openai_responses/test_openai_responses_raw_cot_stream_openrouter.yaml",
)


def _final_responses(events: WireEvents) -> list[Json]:
    return [value["response"] for value in values(events, *_TERMINALS)]


def _of_type(events: WireEvents, type: str) -> list[Json]:
    """The items or parts of this type, in every event that shows one."""
    return [each for each in objects(events) if each.get("type") == type]


def _indexes(events: WireEvents, item_type: str) -> list[int]:
    added = values(events, _ADDED)
    return [value["output_index"] for value in added if value["item"]["type"] == item_type]


def _item_events(item: Json, index: int, stages: tuple[str, ...] = ()) -> WireEvents:
    """The events of an item that has no deltas."""
    begun = dict(item)
    if "status" in item:
        begun["status"] = "in_progress"
    place = {"sequence_number": 0, "output_index": index}
    return [
        typed(_ADDED, **place, item=begun),
        *(typed(f"response.{item['type']}.{each}", **place, item_id=item["id"]) for each in stages),
        typed(_ITEM_DONE, **place, item=dict(item)),
    ]


def _with_first_item(events: WireEvents, item: Json, stages: tuple[str, ...] = ()) -> WireEvents:
    for response in _final_responses(events):
        if response["output"]:
            response["output"].insert(0, item)
    return steps.inserted(events, _item_events(item, 0, stages), "output_index", _OPENINGS)


# Calls


@_shape(Evidence("llama.cpp", "https://github.com/can1357/oh-my-pi/pull/1882"), "two-calls")
def interleaved(events: WireEvents) -> WireEvents:
    """Two calls are open at once, and the deltas of their arguments take turns."""
    return steps.in_turns(events, "output_index", _indexes(events, "function_call"))


@_shape(
    Evidence(
        "xAI", f"{RIG}/xai/agent_tool_sessions/parallel_tool_calls_single_turn_streaming.yaml"
    ),
    "calls",
    stage="edit_answer",
)
def whole_calls(answer: Answer) -> Answer:
    """The arguments of each call come in one delta."""
    return steps.with_uncut_calls(answer)


@_shape(
    Evidence(
        "LM Studio and ChatGPT's Codex backend", "https://github.com/BerriAI/litellm/issues/27144"
    ),
    "calls",
)
def arguments_only_in_done(events: WireEvents) -> WireEvents:
    """A call has no deltas, and its arguments first appear in the `.done` event."""
    return [event for event in events if event[0] != "response.function_call_arguments.delta"]


@_shape(
    Evidence(
        "Bedrock's Responses endpoint",
        f"{PYDANTIC_AI}/test_bedrock_mantle/test_reused_tool_call_ids%5Bstream%5D.yaml",
    ),
    "second-round",
    stage="edit_answer",
)
def call_ids_reused(answer: Answer) -> Answer:
    """The ids of calls start again at `call_0` in every turn."""
    numbers = count()
    return steps.with_each(answer, "call", lambda call: replace(call, id=f"call_{next(numbers)}"))


# Items and their parts


@_shape(Evidence("GitHub Copilot", f"{RIG}/copilot/reasoning_roundtrip/streaming.yaml"))
def item_ids_change(events: WireEvents) -> WireEvents:
    """Every event gives its item or response a new id, so only `output_index` ties them."""
    for number, value in enumerate(values(events)):
        if "item_id" in value:
            value["item_id"] += f"_{number}"
        response = value.get("response", {})
        for holder in (value.get("item", {}), response, *(response.get("output") or ())):
            if "id" in holder and holder.get("type") != "mcp_call":
                holder["id"] += f"_{number}"
    return events


@_shape(
    Evidence(
        "Bedrock's Responses endpoint",
        f"{RUBY_LLM}/providers_bedrock_mantle_responses_chat_streams_through_the_responses_surface.yml",
    ),
    "text",
)
def index_from_one(events: WireEvents) -> WireEvents:
    """The first part of a message has `content_index` 1."""
    for value in values(events):
        if "content_index" in value:
            value["content_index"] += 1
    return events


@_shape(
    Evidence("earlier LiteLLM and other gateways", "https://github.com/BerriAI/litellm/pull/24445"),
    "text",
)
def part_never_added(events: WireEvents) -> WireEvents:
    """Text deltas come for a part that no `content_part.added` has announced."""
    return [event for event in events if event[0] != "response.content_part.added"]


@_shape(_ALLOWED, "prose", stage="edit_answer")
def several_texts(answer: Answer) -> Answer:
    """The text is divided between two message items."""
    return steps.with_texts_halved(answer)


@_shape(
    Evidence(
        "OpenAI's newer models",
        f"{_FIXTURES}/openai-phase.1.chunks.txt",
        _OWN,
        only_with="thinking",
    ),
    "prose",
    stage="edit_answer",
)
def phase(answer: Answer) -> Answer:
    """A message of `commentary` comes first, and then the one whose `phase` is `final_answer`."""
    remark = Part("text", "", form="commentary").with_deltas(["Looking", " that", " up."])
    *before, last = answer.parts
    return replace(answer, parts=(*before, remark, replace(last, form="final_answer")))


phase_beside_call = replace(
    phase,
    name="phase-beside-call",
    doc="The text before the calls has the `phase` `commentary`, and has to be sent back with it.",
    needs=("text-beside-calls",),
    edit_answer=lambda answer: steps.with_each(answer, "text", partial(replace, form="commentary")),
)


@_shape(_WEB_SEARCH._replace(only_with="sources"), "prose")
def citations(events: WireEvents) -> WireEvents:
    """Two annotations follow the deltas of the text, and its snapshots list them."""
    annotations = [
        {"type": "url_citation", "start_index": 0, "end_index": 1, "url": url, "title": title}
        for url, title in steps.SOURCES.items()
    ]
    for part in _of_type(events, "output_text"):
        if part["text"]:
            part["annotations"] = annotations
    cited: WireEvents = []
    for event in events:
        if event[0] == "response.output_text.done":
            place = {
                key: fields(event)[key] for key in ("item_id", "output_index", "content_index")
            }
            for index, annotation in enumerate(annotations):
                added = {"sequence_number": 0, "annotation_index": index, "annotation": annotation}
                cited.append(typed("response.output_text.annotation.added", **place, **added))
        cited.append(event)
    return cited


@_shape(_WEB_SEARCH)
def server_tool_first(events: WireEvents) -> WireEvents:
    """The first item is a web search that the provider ran, and not a call for the client."""
    action = {"type": "search", "query": steps.SOURCE_TITLE}
    search = {"id": "ws_0", "type": "web_search_call", "status": "completed", "action": action}
    return _with_first_item(events, search, ("in_progress", "searching", "completed"))


@_shape(
    Evidence(
        "OpenAI, with compaction",
        f"{_FIXTURES}/openai-compaction.1.chunks.txt",
        _OWN,
        only_with="compaction",
    ),
    "text",
)
def compaction(events: WireEvents) -> WireEvents:
    """The last item is not the message, but an encrypted summary of the conversation."""
    item = {"id": "cmp_0", "type": "compaction", "encrypted_content": steps.OPAQUE}
    index = len(values(events, _ITEM_DONE))
    edited: WireEvents = []
    for event in events:
        if event[0] == "response.completed":
            edited += _item_events(item, index)
            if output := fields(event)["response"]["output"]:
                output.append(item)
        edited.append(event)
    return edited


# Reasoning


@_shape(_REASONING_MODELS)
def empty_reasoning_first(events: WireEvents) -> WireEvents:
    """The first item is reasoning with no summary, so the answer has `output_index` 1."""
    item = {"id": "rs_empty", "type": "reasoning", "summary": [], "encrypted_content": steps.OPAQUE}
    return _with_first_item(events, item)


@_shape(_REASONING_MODELS, "reasoning", stage="edit_answer")
def signature_only(answer: Answer) -> Answer:
    """Reasoning has `encrypted_content` and no summary."""
    return steps.with_signature_only(answer)


@_shape(_REASONING_MODELS, "reasoning")
def signature_changes(events: WireEvents) -> WireEvents:
    """A reasoning item's `encrypted_content` changes, and the one in `.done` is the one to keep."""
    for value in values(events, _ADDED):
        if value["item"]["type"] == "reasoning":
            value["item"]["encrypted_content"] = steps.OPAQUE
    return events


@_shape(
    Evidence("OpenAI's reasoning models", _REFERENCE, _OWN, only_with="shown-reasoning"),
    "reasoning",
)
def several_summaries(events: WireEvents) -> WireEvents:
    """One reasoning item has two summaries, which `summary_index` tells apart."""
    for index in _indexes(events, "reasoning"):
        inside = [
            at
            for at, event in enumerate(events)
            if "summary_index" in fields(event) and fields(event)["output_index"] == index
        ]
        old = [events[at] for at in inside]
        deltas = [value["delta"] for value in values(old, "response.reasoning_summary_text.delta")]
        if len(deltas) < 2:
            continue
        halves = [deltas[: len(deltas) // 2], deltas[len(deltas) // 2 :]]
        place = {"sequence_number": 0, "item_id": fields(old[0])["item_id"], "output_index": index}
        first, second = (_summary_events(place, *each) for each in enumerate(halves))
        events[inside[0] : inside[-1] + 1] = first + second
        for item in _of_type(events, "reasoning"):
            if item["summary"] == [_summary(deltas)]:
                item["summary"] = [_summary(half) for half in halves]
    return events


def _summary(deltas: list[str]) -> Json:
    return {"type": "summary_text", "text": "".join(deltas)}


def _summary_events(item_place: Json, index: int, deltas: list[str]) -> WireEvents:
    place = item_place | {"summary_index": index}
    stem = "response.reasoning_summary"
    return [
        typed(f"{stem}_part.added", **place, part=_summary([])),
        *(typed(f"{stem}_text.delta", **place, delta=delta) for delta in deltas),
        typed(f"{stem}_text.done", **place, text="".join(deltas)),
        typed(f"{stem}_part.done", **place, part=_summary(deltas)),
    ]


@_shape(
    Evidence(
        "LM Studio, DeepSeek and OpenRouter",
        f"{VERCEL}/open-responses/src/responses/__fixtures__/lmstudio-tool-call.1.chunks.txt",
    ),
    "reasoning",
)
def raw_reasoning(events: WireEvents) -> WireEvents:
    """Reasoning comes as `reasoning_text` in the item's `content`, and its `summary` is empty."""
    for part in _of_type(events, "summary_text"):
        part["type"] = "reasoning_text"
    for item in _of_type(events, "reasoning"):
        item["content"], item["summary"] = item["summary"], []
    for at, event in enumerate(events):
        value = fields(event)
        if "summary_index" in value:
            name = event[0].replace("reasoning_summary_part", "content_part")
            value["type"] = name.replace("reasoning_summary_text", "reasoning_text")
            value["content_index"] = value.pop("summary_index")
            events[at] = value["type"], value
    return events


@_shape(
    Evidence(
        "OpenAI's reasoning models",
        f"{RIG}/openai/truncated_turn_matrix/responses_streaming_reasoning_budget_exhausted.yaml",
        _OWN,
        only_with="thinking",
    ),
    "reasoning",
    "text",
    stage="edit_answer",
)
def length_in_reasoning(answer: Answer) -> Answer:
    """Reasoning uses up the token limit, so the response is incomplete and has no message."""
    parts = steps.with_signature_only(answer).of_kind("reasoning")
    return replace(answer, parts=tuple(parts), finish="length")


@_shape(_OPENROUTER, "reasoning")
def reasoning_closed_late(events: WireEvents) -> WireEvents:
    """The reasoning item is done only after the items that follow it."""
    reasonings = _indexes(events, "reasoning")

    def place(event: WireEvent) -> int:
        if event[0] in ("", "error", *_TERMINALS):
            return 2
        return int(event[0].endswith(".done") and fields(event).get("output_index") in reasonings)

    return sorted(events, key=place)


# The response as a whole


@_shape(
    Evidence(
        "ChatGPT's Codex backend",
        f"{RIG}/chatgpt/streaming_tools/tool_call_completed_response_without_output.yaml",
    )
)
def final_output_empty(events: WireEvents) -> WireEvents:
    """Every item is streamed, but the terminal event has `output: []`."""
    for response in _final_responses(events):
        response["output"] = []
    return events


@_shape(Evidence("ChatGPT's Codex backend", "https://github.com/openai/openai-python/issues/3312"))
def final_output_null(events: WireEvents) -> WireEvents:
    """Every item is streamed, but the terminal event has `output: null`."""
    for response in _final_responses(events):
        response["output"] = None
    return events


@_shape(
    Evidence("OpenAI, in a long pause", "https://github.com/openai/openai-node/issues/1964", _OWN)
)
def pings(events: WireEvents) -> WireEvents:
    """`keepalive` events, which the API's reference does not list, come between the others."""
    for at in (len(events) - 1, len(events) // 2, 2):
        events.insert(at, typed("keepalive", sequence_number=0))
    return events


@_shape(
    Evidence(
        "OpenAI, in background mode",
        f"{PYDANTIC_AI}/test_openai_responses/test_background_mode_streaming_starting_after_vcr.yaml",
        _OWN,
        only_with="background",
    ),
    may_be_usual=True,
)
def queued(events: WireEvents) -> WireEvents:
    """The response is created as `queued`, and says so again before it is in progress."""
    return variants.queued(events)


@_shape(_OPENROUTER)
def done_after_terminal(events: WireEvents) -> WireEvents:
    """`data: [DONE]` follows the terminal event, as it does in chat."""
    return [*events, ("", DONE)]


@_shape(Evidence("OpenAI", _TWO_CALLS, _OWN))
def padded(events: WireEvents) -> WireEvents:
    """Each delta has an `obfuscation` field, whose characters are no part of the answer."""
    for value in values(events):
        if "delta" in value:
            value["obfuscation"] = steps.OPAQUE[: 16 - len(value["delta"]) % 16]
    return events


@_shape(Evidence("gateways", "https://github.com/diegosouzapw/OmniRoute/issues/14330"))
def sequence_numbers_absent(events: WireEvents) -> WireEvents:
    """No event has a `sequence_number`."""
    for value in values(events):
        steps.leave_out(value, "sequence_number")
    return events


@_shape(_ALLOWED)
def optional_fields_absent(events: WireEvents) -> WireEvents:
    """What is optional is left out: null fields, a call's `status` and a text's `logprobs`."""
    for holder in objects(events):
        steps.leave_out(holder, *(key for key, value in holder.items() if value is None))
    for call in _of_type(events, "function_call"):
        steps.leave_out(call, "status")
    for part in _of_type(events, "output_text"):
        steps.leave_out(part, "logprobs")
    return events


@_shape(_ALLOWED)
def optional_fields_null(events: WireEvents) -> WireEvents:
    """What is optional is null: a text's `logprobs`, a call's `status` and several settings."""
    for value in values(events, *_OPENINGS, *_TERMINALS):
        value["response"] |= dict.fromkeys(
            ("metadata", "reasoning", "temperature", "text", "top_p")
        )
    for call in _of_type(events, "function_call"):
        call["status"] = None
    for part in _of_type(events, "output_text"):
        part["logprobs"] = None
    for item in _of_type(events, "reasoning"):
        item.setdefault("content", None)
    return events


@_shape(_ALLOWED._replace(who="a server that leaves out empty fields"), "calls")
def arguments_absent(events: WireEvents) -> WireEvents:
    """A call is added with no `arguments` at all, in place of an empty string."""
    for value in values(events, _ADDED):
        if value["item"]["type"] == "function_call":
            del value["item"]["arguments"]
    return events


@_shape(_ALLOWED, "usage")
def usage_absent(events: WireEvents) -> WireEvents:
    """The terminal event has `usage: null`."""
    for response in _final_responses(events):
        response["usage"] = None
    return events


@_shape(Evidence("vLLM and gateways", "https://github.com/pydantic/pydantic-ai/pull/2669"), "usage")
def usage_without_details(events: WireEvents) -> WireEvents:
    """Usage has its three totals, and no `input_tokens_details` or `output_tokens_details`."""
    for response in _final_responses(events):
        steps.leave_out(
            response.get("usage") or {}, "input_tokens_details", "output_tokens_details"
        )
    return events


# Failures. The official SDK raises on the nested `error` alone. That one comes before any output in
# `error-before-content`, which every dialect has.

# The recording has these events before any output. Half way, it is the shape `error`.
_NESTED = Evidence("OpenAI", f"{_FIXTURES}/openai-error.1.chunks.txt", _OWN)
_FLAT = Evidence("servers that follow the API's reference", _REFERENCE)
_FAILED = Evidence("OpenAI's API at Azure", "https://github.com/usestrix/strix/issues/719", _OWN)


def _left_open(events: WireEvents) -> WireEvents:
    """The item that the failure interrupts is never done."""
    last = len(values(events, _ADDED)) - 1
    for response in _final_responses(events):
        for item in (response["output"] or [])[-1:]:
            item["status"] = "incomplete"
    return [
        event
        for event in events
        if not (event[0].endswith(".done") and fields(event).get("output_index") == last)
    ]


def _flattened(events: WireEvents) -> WireEvents:
    for value in values(events, "error"):
        value |= value.pop("error", {}) | {"type": "error"}
    return [event for event in events if event[0] != "response.failed"]


def _without_error(events: WireEvents) -> WireEvents:
    return [event for event in events if event[0] != "error"]


@_shape(_NESTED, "failure", effect="broken")
def nested_error(events: WireEvents) -> WireEvents:
    """Half way comes an event with an `error` object, then `response.failed` with the output."""
    return _left_open(events)


@_shape(_FLAT, "failure", effect="broken")
def flat_error(events: WireEvents) -> WireEvents:
    """Half way, the stream ends with an `error` event whose `message` is at the top level."""
    return _flattened(_left_open(events))


@_shape(_FLAT, "failure", edit_answer=steps.without_parts, effect="broken")
def flat_error_at_once(events: WireEvents) -> WireEvents:
    """Before any output comes an `error` event whose `message` is at the top level."""
    return _flattened(events)


@_shape(_FAILED, "failure", effect="broken")
def response_failed(events: WireEvents) -> WireEvents:
    """Half way comes `response.failed`, with the output so far and no `error` event."""
    return _without_error(_left_open(events))


@_shape(_FAILED, "failure", effect="broken")
def response_failed_without_output(events: WireEvents) -> WireEvents:
    """Half way comes `response.failed`, with `output: []` and no `error` event."""
    for response in _final_responses(events):
        response["output"] = []
    return _without_error(_left_open(events))


@_shape(_FAILED, "failure", edit_answer=steps.without_parts, effect="broken")
def response_failed_at_once(events: WireEvents) -> WireEvents:
    """Before any output comes `response.failed`, with no `error` event."""
    return _without_error(events)
