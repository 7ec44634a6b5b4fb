"""What Bedrock's Converse requires of the messages. It refuses with a `ValidationException`."""

from collections.abc import Iterator

from streamdoctor.dialects import models, signing
from streamdoctor.dialects.anthropic.history import SIGNATURE_IS_VALID, THINKING_IS_UNCHANGED
from streamdoctor.dialects.asking import object_at, string_at
from streamdoctor.dialects.bedrock.requests import thinking_in
from streamdoctor.dialects.requirements import GITHUB, Breach, Requirement, numbered
from streamdoctor.dialects.turns import (
    Block,
    stray_results,
    tool_loop,
    turns_in,
    unanswered_calls,
)
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_CALL_IS_ANSWERED = Requirement(
    "the next message must have a `toolResult` block for each call",
    f"{GITHUB}/anomalyco/opencode/pull/41780",
    topic="call",
)
_RESULT_FOLLOWS_CALL = Requirement(
    "the results exceed the calls of the turn before",
    f"{GITHUB}/langgenius/dify-official-plugins/issues/765",
    topic="call",
)
_TEXT_NOT_BLANK = Requirement("the text field is blank", f"{GITHUB}/laravel/ai/pull/785")
_MESSAGE_NOT_EMPTY = Requirement("the content is empty", f"{GITHUB}/cline/cline/issues/9213")
_SIGNATURE_NOT_EMPTY = Requirement(
    "an empty signature is rejected; leave it out", f"{GITHUB}/laravel/ai/pull/785"
)
_THINKING_IS_KEPT = Requirement(
    "Claude's turn must keep its thinking, redacted or not, before its calls",
    f"{GITHUB}/anomalyco/opencode/pull/38623",
    topic="answer",
)
_TOOLS_ARE_DEFINED = Requirement(
    "`toolConfig` must be defined when the history has tool blocks",
    f"{GITHUB}/patriceckhart/zot/pull/18",
)
_ERROR_NOT_EMPTY = Requirement(
    "the content of a result with the status `error` cannot be empty",
    f"{GITHUB}/aws-samples/sample-multi-agent-orchestration-chat-on-agentcore/issues/15",
)
_REASONING_HAS_TEXT = Requirement(
    "the member must not be null", f"{GITHUB}/LibreChat-AI/agents/pull/248"
)
_INPUT_IS_OBJECT = Requirement(
    "the input must be a JSON object", f"{GITHUB}/getnao/nao/issues/1005", topic="call"
)
_USER_SPEAKS_FIRST = Requirement(
    "a conversation must start with a user's message",
    f"{GITHUB}/pydantic/pydantic-ai/blob/4fda38988f/pydantic_ai_slim/pydantic_ai/providers/bedrock.py",
)


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    turns, maker = turns_in(body, joins_messages=False), models.maker_of(ask.model)
    may_start = maker == "anthropic" or "qwen" in (ask.model or "") or "arn:" in (ask.model or "")
    if turns and turns[0].is_models and not may_start:
        yield _USER_SPEAKS_FIRST.broken_at("messages", 0, "role")
    for at, message in numbered(body, "messages"):
        if not message.get("content"):
            yield _MESSAGE_NOT_EMPTY.broken_at("messages", at, "content")
    for block in (block for turn in turns for block in turn.blocks):
        yield from _of_block(block)
        if _call_id(block.fields) is not None and not body.get("toolConfig"):
            yield _TOOLS_ARE_DEFINED.broken_at("toolConfig")
    for path in unanswered_calls(turns, _call_id, _result_id):
        yield _CALL_IS_ANSWERED.broken_at(*path, "toolUse")
    for path in stray_results(turns_in(body, joins_messages=True), _call_id, _result_id):
        yield _RESULT_FOLLOWS_CALL.broken_at(*path, "toolResult")
    loop = tool_loop(turns, _result_id)
    must_think = maker in (None, "anthropic") and thinking_in(body).get("type") == "enabled"
    for path, fields in loop[0].blocks[:1] if loop and must_think else ():
        if "reasoningContent" not in fields:
            yield _THINKING_IS_KEPT.broken_at(*path)
    for path, fields in loop[-1].blocks if loop and must_think else ():
        reasoning = object_at(fields, "reasoningContent", "reasoningText")
        signature = string_at(reasoning, "signature") or ""
        if signing.is_changed(string_at(reasoning, "text") or "", signature):
            yield THINKING_IS_UNCHANGED.broken_at(*path, "reasoningContent")


def _of_block(block: Block) -> Iterator[Breach]:
    path, fields = block
    if "text" in fields and not (string_at(fields, "text") or "").strip():
        yield _TEXT_NOT_BLANK.broken_at(*path, "text")
    if reasoning := object_at(fields, "reasoningContent", "reasoningText"):
        inside = (*path, "reasoningContent", "reasoningText")
        if reasoning.get("signature") == "":
            yield _SIGNATURE_NOT_EMPTY.broken_at(*inside, "signature")
        elif signing.is_damaged(string_at(reasoning, "signature") or ""):
            yield SIGNATURE_IS_VALID.broken_at(*inside, "signature")
        if reasoning.get("text") is None:
            yield _REASONING_HAS_TEXT.broken_at(*inside, "text")
    if (call := object_at(fields, "toolUse")) and not isinstance(call.get("input"), dict):
        yield _INPUT_IS_OBJECT.broken_at(*path, "toolUse", "input")
    result = object_at(fields, "toolResult")
    if result.get("status") == "error" and not result.get("content"):
        yield _ERROR_NOT_EMPTY.broken_at(*path, "toolResult", "content")


def _call_id(block: Json) -> str | None:
    call = object_at(block, "toolUse")
    return str(call.get("toolUseId")) if call and call.get("type") != "server_tool_use" else None


def _result_id(block: Json) -> str | None:
    result = object_at(block, "toolResult")
    return str(result.get("toolUseId")) if result else None
