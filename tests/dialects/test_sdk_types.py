"""Every finish reason, part and event in the installed SDKs' types is read, or passed over by name.

A sample of each is made from its type and put into a stream. It counts as read if the stream then
means something else than it does with a made-up name in its place. When a new SDK fails here, teach
the reader the name that is listed, or add it to those that are passed over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from typing import Annotated, get_args, get_origin

import botocore.session
import cohere
import ollama
import pytest
from anthropic import types as anthropic
from anthropic.types import beta
from google.genai import interactions
from google.genai import types as gemini
from openai.types import completion_choice, responses
from openai.types.chat import chat_completion_chunk as chat
from pydantic import BaseModel

from streamdoctor.dialects import registry
from streamdoctor.dialects.finish_reasons import meaning_of
from streamdoctor.dialects.update_log import UpdateLog
from tests import builders as b

MADE_UP = "made_up"


def leaves(annotation):
    """The classes and literal values that a type allows."""
    if get_origin(annotation) is Annotated:
        return leaves(get_args(annotation)[0])
    if hasattr(annotation, "__value__"):
        return leaves(annotation.__value__)
    if get_args(annotation) and get_origin(annotation) not in (list, dict):
        return [leaf for each in get_args(annotation) for leaf in leaves(each)]
    return [annotation]


def words(annotation):
    return [leaf for leaf in leaves(annotation) if isinstance(leaf, str)]


def field(model, name):
    return model.model_fields[name].annotation


def is_model(leaf):
    return isinstance(leaf, type) and get_origin(leaf) is None and issubclass(leaf, BaseModel)


def sample(annotation, depth=0):
    """A value of this type with every field filled in."""
    first = leaves(annotation)[0]
    if isinstance(first, str):
        return first
    if depth < 6 and get_origin(first) is list:
        return [sample(get_args(first)[0], depth + 1)]
    if depth < 6 and is_model(first):
        fields = first.model_fields.items()
        return {each.alias or name: sample(each.annotation, depth + 1) for name, each in fields}
    return {str: "x", bytes: "x", int: 0, bool: True}.get(first, {"x": 1})


def variants(union, tag="type"):
    """A sample of each member of a union, and the same under a made-up tag."""
    samples = (sample(leaf) for leaf in leaves(union) if is_model(leaf))
    return {each[tag]: (each, each | {tag: MADE_UP}) for each in samples if tag in each}


def members(whole, base=None):
    """Each member of a sample beside `base`, and the same under a made-up name."""
    base = base or {}
    return {name: (base | {name: value}, base | {MADE_UP: value}) for name, value in whole.items()}


@cache
def bedrock(name):
    return botocore.session.get_session().get_service_model("bedrock-runtime").shape_for(name)


def bedrock_sample(shape, depth=0):
    if shape.type_name == "structure" and depth < 4:
        return {name: bedrock_sample(each, depth + 1) for name, each in shape.members.items()}
    return {"string": "x", "integer": 0}.get(shape.type_name)


def meaning(dialect, events):
    out = UpdateLog()
    reader = registry.BY_NAME[dialect].reader(out)
    for event in events:
        reader.read("", event)
    reader.close()
    parts = [(p.kind, p.name, p.signature, p.awaits_close, out.value(p)) for p in out.parts]
    return parts, [type(update) for update in out.updates]


@dataclass
class Family:
    """The names in one type of an SDK. `streams` gives the streams in which one may show."""

    dialect: str
    samples: Callable
    streams: Callable
    passed_over: str = ""

    def unread(self):
        samples = self.samples()
        assert len(samples) > 1, "the SDK's type was not found"
        return {name for name, pair in samples.items() if not self.is_read(*pair)}

    def is_read(self, real, made_up):
        pairs = zip(self.streams(real), self.streams(made_up), strict=True)
        return any(meaning(self.dialect, one) != meaning(self.dialect, two) for one, two in pairs)


def after(*openings):
    return lambda event: [[event], *([opening, event] for opening in openings)]


def block_start(block):
    return {"type": "content_block_start", "index": 0, "content_block": block}


def step_start(step):
    return {"event_type": "step.start", "index": 0, "step": step}


def converse(name, **fields):
    return {name: {"contentBlockIndex": 0, **fields}}


def added(item_type):
    return {"type": "response.output_item.added", "output_index": 0, "item": {"type": item_type}}


def responses_events():
    """An item that is only added shows if it is a call."""
    call = {"item": {"type": "function_call", "name": "f"}}
    return {
        name: (real | call, real | call | {"type": f"response.{MADE_UP}.{MADE_UP}"})
        for name, (real, _) in variants(responses.ResponseStreamEvent).items()
    }


def status_updates():
    events = variants(interactions.InteractionSSEEvent, "event_type")
    name = "interaction.status_update"
    return events | {name: tuple(each | {"status": "failed"} for each in events[name])}


def without_errors(events):
    """An `error` member is read whatever the event's type, so the made-up event has none."""
    return {name: (real, other | {"error": None}) for name, (real, other) in events.items()}


FAMILIES = {
    "chat deltas": Family(
        "openai-chat",
        lambda: members(sample(chat.ChoiceDelta)),
        lambda delta: [[b.chunk(delta)]],
        "role",
    ),
    "responses events": Family(
        "openai-responses",
        responses_events,
        after(added("shell_call"), added("message")),
        # Progress, sound, results of tools, and what a later or an enclosing event repeats.
        """*_call.in_progress *_call.searching *_call.interpreting *_call.generating
        *_call.completed *.mcp_call.failed *.mcp_list_tools.* *.compacting *.partial_image
        *.audio.delta *.audio.done *.transcript.done *.annotation.added *_part.added
        *.shell_call_output_content.* *.shell_call_command.added *.shell_call_command.done""",
    ),
    "responses items": Family(
        "openai-responses",
        lambda: variants(responses.ResponseOutputItem),
        lambda item: [[{"type": "response.output_item.done", "output_index": 0, "item": item}]],
        # Results, the provider's own tools, and the upkeep of a conversation.
        """*_output *_search_call image_generation_call clock_call video_*_call mcp_list_tools
        mcp_approval_* additional_tools compaction configuration_update current_time_reminder
        reasoning_deadline""",
    ),
    "responses parts": Family(
        "openai-responses",
        lambda: variants(field(responses.ResponseContentPartDoneEvent, "part")),
        lambda part: [[{"type": "response.content_part.done", "output_index": 0, "part": part}]],
    ),
    "anthropic events": Family(
        "anthropic",
        lambda: variants(beta.BetaRawMessageStreamEvent | anthropic.RawMessageStreamEvent),
        after(block_start({"type": "text"})),
    ),
    "anthropic blocks": Family(
        "anthropic",
        lambda: variants(field(beta.BetaRawContentBlockStartEvent, "content_block")),
        lambda block: [[block_start(block)]],
        "*_tool_result container_upload compaction fallback mcp_tool_listing",
    ),
    "anthropic deltas": Family(
        "anthropic",
        lambda: variants(beta.BetaRawContentBlockDelta),
        lambda delta: after(block_start({"type": "thinking"}))(
            {"type": "content_block_delta", "index": 0, "delta": delta}
        ),
        "citations_delta compaction_delta",
    ),
    "converse events": Family(
        "bedrock-converse",
        lambda: members(bedrock_sample(bedrock("ConverseStreamOutput"))),
        after(converse("contentBlockDelta", delta={"text": "x"})),
    ),
    "converse starts": Family(
        "bedrock-converse",
        lambda: members(bedrock_sample(bedrock("ContentBlockStart"))),
        lambda start: [[converse("contentBlockStart", start=start)]],
        "toolResult image",
    ),
    "converse deltas": Family(
        "bedrock-converse",
        lambda: members(bedrock_sample(bedrock("ContentBlockDelta"))),
        lambda delta: [[converse("contentBlockDelta", delta=delta)]],
        "toolResult image citation",
    ),
    "gemini parts": Family(
        "gemini",
        lambda: members(sample(gemini.Part)),
        lambda part: [[b.candidate(part)], [b.candidate({"text": "y"} | part)]],
        # Media, results, and the provider's own tools.
        """*Metadata inlineData fileData media* codeExecutionResult functionResponse toolCall
        toolResponse""",
    ),
    "interactions events": Family(
        "gemini-interactions",
        lambda: without_errors(status_updates()),
        after(step_start({"type": "function_call", "name": "f"})),
        "UNKNOWN",
    ),
    "interactions steps": Family(
        "gemini-interactions",
        lambda: variants(interactions.Step),
        lambda step: [[step_start(step)], [step_start(step | {"summary": [{"text": "x"}]})]],
        """*_result *_search_call google_maps_call mcp_server_tool_call processing_call
        retrieval_call url_context_call system_input user_input UNKNOWN""",
    ),
    "interactions deltas": Family(
        "gemini-interactions",
        lambda: variants(field(interactions.StepDelta, "delta")),
        lambda delta: [
            [{"event_type": "step.delta", "index": 0, "delta": delta | {"content": {"text": "x"}}}]
        ],
        """*_result *_search_call google_maps_call mcp_server_tool_call processing_call
        retrieval_call url_context_call audio document image video *_annotation_delta
        thought_signature UNKNOWN""",
    ),
    "cohere events": Family(
        "cohere",
        lambda: variants(cohere.V2ChatStreamResponse),
        after({"type": "tool-call-start", "index": 0}),
        "content-end citation-* debug",
    ),
    "cohere v1 events": Family(
        "cohere-v1",
        lambda: variants(cohere.StreamedChatResponse, "event_type"),
        after({"event_type": "text-generation", "text": "x"}),
        # `tool-calls-generation` repeats the chunks whole.
        "search-* citation-generation tool-calls-chunk debug",
    ),
    "ollama messages": Family(
        "ollama",
        lambda: members(sample(ollama.Message) | {"tool_calls": [sample(ollama.Message.ToolCall)]}),
        lambda message: [[{"message": message}]],
        "role images tool_name",
    ),
}


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_each_name_is_read_or_passed_over(family):
    unread, patterns = family.unread(), family.passed_over.split()
    assert {name for name in unread if not any(fnmatch(name, each) for each in patterns)} == set()
    idle = [each for each in patterns if not any(fnmatch(name, each) for name in unread)]
    assert idle == [], "these are read after all, or are gone from the SDK"


def test_each_finish_reason_has_a_meaning_or_says_nothing():
    types = [
        field(chat.Choice, "finish_reason"),
        field(completion_choice.CompletionChoice, "finish_reason"),
        responses.ResponseStatus,
        anthropic.StopReason,
        beta.BetaStopReason,
        field(interactions.Interaction, "status"),
        cohere.ChatFinishReason,
        cohere.FinishReason,
    ]
    assert all(map(words, types))
    reasons = [reason for each in types for reason in words(each)]
    reasons += [*bedrock("StopReason").enum, *(reason.value for reason in gemini.FinishReason)]
    unknown = {reason for reason in reasons if not meaning_of(reason)}
    assert unknown == {"OTHER", "FINISH_REASON_UNSPECIFIED", "in_progress", "queued"}


def test_each_reason_for_a_blocked_prompt_or_an_incomplete_response_cuts_the_answer_short():
    for reason in set(gemini.BlockedReason) - {gemini.BlockedReason.BLOCKED_REASON_UNSPECIFIED}:
        body = b.sse({"promptFeedback": {"blockReason": reason.value}})
        assert b.result(body).outcome == "incomplete", reason
    for reason in words(field(responses.response.IncompleteDetails, "reason")):
        response = {"incomplete_details": {"reason": reason}}
        body = b.named({"type": "response.incomplete", "response": response})
        assert b.result(body).outcome == "incomplete", reason
