"""What Anthropic requires of the messages."""

from collections.abc import Iterator

from streamdoctor.dialects import models, signing
from streamdoctor.dialects.asking import string_at
from streamdoctor.dialects.requirements import GITHUB, Breach, Requirement, numbered, typed
from streamdoctor.dialects.turns import (
    Block,
    HistoryTurn,
    stray_results,
    tool_loop,
    turns_in,
    unanswered_calls,
)
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_REPORTS = f"{GITHUB}/anthropics/claude-code/issues"
_HAS_MESSAGES = Requirement(
    "a request must have messages", "https://platform.claude.com/docs/en/api/messages"
)
_CALL_IS_ANSWERED = Requirement(
    "a `tool_use` must have its `tool_result` in the next message", f"{_REPORTS}/8210", topic="call"
)
_RESULT_FOLLOWS_CALL = Requirement(
    "a `tool_result` must answer a `tool_use` of the message before it",
    f"{_REPORTS}/13460",
    topic="call",
)
_RESULTS_COME_FIRST = Requirement(
    "the `tool_result` blocks must be at the beginning of the message", f"{_REPORTS}/37"
)
_SERVER_RESULT_HAS_CALL = Requirement(
    "a server tool's result must follow its `server_tool_use`", f"{_REPORTS}/64383"
)
_ID_IS_UNIQUE = Requirement("`tool_use` ids must be unique", f"{GITHUB}/trycua/cua/issues/524")
_TEXT_NOT_EMPTY = Requirement(
    "text blocks must not be empty", f"{GITHUB}/1Panel-dev/MaxKB/pull/6683"
)
_MESSAGE_NOT_EMPTY = Requirement(
    "every message but a last one of the assistant must have content", f"{_REPORTS}/6774"
)
_TYPE_IS_KNOWN = Requirement(
    "the type matches no expected tag", f"{GITHUB}/1Panel-dev/MaxKB/pull/6683"
)
_NO_EXTRA_INPUTS = Requirement(
    "extra inputs are not permitted", f"{GITHUB}/langchain-ai/langchain/issues/31208"
)
_INPUT_IS_OBJECT = Requirement(
    "the input must be a dictionary", f"{GITHUB}/agentgateway/agentgateway/pull/3002", topic="call"
)
_ROLE_IS_KNOWN = Requirement(
    "the role must be `user` or `assistant`", f"{GITHUB}/mark3labs/mcphost/issues/36"
)
THINKING_COMES_FIRST = Requirement(
    "with thinking enabled, the turn must start with its thinking block",
    f"{GITHUB}/deepset-ai/haystack-core-integrations/issues/2146",
    topic="answer",
)
THINKING_IS_UNCHANGED = Requirement(
    "thinking blocks of the last turn cannot be modified", f"{_REPORTS}/63284", topic="answer"
)
SIGNATURE_IS_VALID = Requirement(
    "the thinking block's signature is invalid",
    f"{GITHUB}/ding113/claude-code-hub/issues/518",
    topic="answer",
)
_THINKING_IS_SIGNED = typed(
    "a thinking block must have its signature", "ThinkingBlockParam", topic="answer"
)
_CALL_KEYS = {"type", "cache_control", "caller", "id", "input", "name"}
# The keys that each block of a streamed answer may have when it is sent back.
BLOCK_KEYS = {
    "text": {"type", "cache_control", "citations", "text"},
    "thinking": {"type", "signature", "thinking"},
    "redacted_thinking": {"type", "data"},
    "tool_use": {*_CALL_KEYS, "toolset_name"},
    "server_tool_use": _CALL_KEYS,
}
_THINKING = ("thinking", "redacted_thinking")


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    if not body:
        yield _HAS_MESSAGES.broken_at("messages")
    turns = turns_in(body, joins_messages=True)
    found = [*_of_messages(body), *_of_pairing(ask, turns), *_of_thinking(body, turns)]
    found += (breach for turn in turns for block in turn.blocks for breach in _of_block(block))
    is_claude = models.maker_of(ask.model) in (None, "anthropic")
    yield from (breach if is_claude else breach.in_doubt() for breach in found)


def _of_messages(body: Json) -> Iterator[Breach]:
    messages = numbered(body, "messages")
    for at, message in messages:
        if message.get("role") not in ("user", "assistant", "system"):
            yield _ROLE_IS_KNOWN.broken_at("messages", at, "role")
        is_prefill = at == messages[-1][0] and message.get("role") == "assistant"
        if not message.get("content") and not is_prefill:
            yield _MESSAGE_NOT_EMPTY.broken_at("messages", at, "content")


def _of_block(block: Block) -> Iterator[Breach]:
    path, fields = block
    kind = string_at(fields, "type") or ""
    if not kind or kind.endswith("_delta") or kind.startswith(("content_block_", "message_")):
        yield _TYPE_IS_KNOWN.broken_at(*path, "type")
    for key in sorted(fields.keys() - BLOCK_KEYS.get(kind, fields.keys())):
        yield _NO_EXTRA_INPUTS.broken_at(*path, key)
    if kind == "text" and not fields.get("text"):
        yield _TEXT_NOT_EMPTY.broken_at(*path, "text")
    if kind in ("tool_use", "server_tool_use") and not isinstance(fields.get("input"), dict):
        yield _INPUT_IS_OBJECT.broken_at(*path, "input")
    if kind == "thinking" and not fields.get("signature"):
        yield _THINKING_IS_SIGNED.broken_at(*path, "signature")
    elif kind == "thinking" and signing.is_damaged(string_at(fields, "signature") or ""):
        yield SIGNATURE_IS_VALID.broken_at(*path, "signature")


def _call_id(block: Json) -> str | None:
    return str(block.get("id")) if block.get("type") == "tool_use" else None


def _result_id(block: Json) -> str | None:
    return str(block.get("tool_use_id")) if block.get("type") == "tool_result" else None


def _of_pairing(ask: ModelRequest, turns: list[HistoryTurn]) -> Iterator[Breach]:
    if ask.is_continued:
        return
    for path in unanswered_calls(turns, _call_id, _result_id):
        yield _CALL_IS_ANSWERED.broken_at(*path)
    for path in stray_results(turns, _call_id, _result_id):
        yield _RESULT_FOLLOWS_CALL.broken_at(*path, "tool_use_id")
    called: set[str] = set()
    for turn in turns:
        for place, (path, fields) in enumerate(turn.blocks):
            kind = string_at(fields, "type") or ""
            if kind.endswith("tool_use"):
                if str(fields.get("id")) in called:
                    yield _ID_IS_UNIQUE.broken_at(*path, "id")
                called.add(str(fields.get("id")))
            elif kind.endswith("_tool_result") and str(fields.get("tool_use_id")) not in called:
                yield _SERVER_RESULT_HAS_CALL.broken_at(*path, "tool_use_id")
            elif kind == "tool_result" and place and turn.blocks[0].fields.get("type") == "text":
                yield _RESULTS_COME_FIRST.broken_at(*path)


def _of_thinking(body: Json, turns: list[HistoryTurn]) -> Iterator[Breach]:
    """A model that thinks adaptively may not have thought, and later rounds need not think."""
    loop = tool_loop(turns, _result_id)
    if loop and loop[0].blocks and string_at(body, "thinking", "type") == "enabled":
        first = loop[0].blocks[0]
        if first.fields.get("type") not in (*_THINKING, "compaction"):
            yield THINKING_COMES_FIRST.broken_at(*first.path, "type")
    latest = next((turn.blocks for turn in reversed(turns) if turn.is_models), [])
    for path, fields in latest:
        text, signature = string_at(fields, "thinking") or "", string_at(fields, "signature") or ""
        if signing.is_changed(text, signature):
            yield THINKING_IS_UNCHANGED.broken_at(*path, "thinking")
