"""What OpenAI requires of the messages, and what DeepSeek and Gemini add."""

from collections.abc import Iterator

from streamdoctor.dialects import models
from streamdoctor.dialects.asking import list_at, object_at, string_at
from streamdoctor.dialects.openai_chat.reader import SIGNATURE_AT
from streamdoctor.dialects.requirements import GITHUB, Breach, Path, Requirement, numbered, typed
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

HAS_MODEL = Requirement("a request must name its model", f"{GITHUB}/irudnyts/openai/issues/68")
_CALL_IS_ANSWERED = Requirement(
    "calls must be followed by a tool message for each id",
    f"{GITHUB}/aliasrobotics/cai/issues/111",
    topic="call",
)
_RESULT_FOLLOWS_CALL = Requirement(
    "a tool message must answer a call of the message before it",
    f"{GITHUB}/simonw/llm/issues/937",
    topic="call",
)
_RESULT_IS_ALONE = Requirement(
    "two tool messages cannot answer one call", f"{GITHUB}/agno-agi/agno/issues/5116", topic="call"
)
_CALLS_NOT_EMPTY = Requirement(
    "the array needs at least one item", f"{GITHUB}/openai/openai-node/pull/1341"
)
_NAME_NOT_EMPTY = Requirement(
    "a call's name cannot be empty", f"{GITHUB}/continuedev/continue/issues/9784", topic="call"
)
_ID_IS_SHORT = Requirement(
    "the id is too long", f"{GITHUB}/openclaw/openclaw/pull/875", topic="call"
)
# The report has 40, and later 64.
_LONGEST_ID = 64
_REASONING_IS_KEPT = Requirement(
    "in thinking mode, the reasoning of a turn with calls must be passed back",
    f"{GITHUB}/mnfst/modelparams.dev/issues/29",
    topic="answer",
)
_SIGNATURE_IS_KEPT = Requirement(
    "the first call lacks its thought signature",
    f"{GITHUB}/langroid/langroid/pull/985",
    topic="answer",
)
_MESSAGE, _CALL = "ChatCompletionAssistantMessageParam", "ChatCompletionMessageToolCallParam"
_ROLE_IS_KNOWN = typed("the role of the model's turn must be `assistant`", _MESSAGE)
_SAYS_SOMETHING = typed("the message must have content or calls", _MESSAGE)
_CALL_HAS_TYPE = typed("a call's type must be `function` or `custom`", _CALL)
_CALL_HAS_ID = typed("a call must have an id", _CALL, topic="call")
_ARGUMENTS_ARE_TEXT = typed("the arguments must be text", _CALL)
_RESULT_HAS_ID = typed(
    "a tool message must name its call", "ChatCompletionToolMessageParam", topic="call"
)
_CONTENT_IS_TEXT = typed("content must be text or a list of parts", "ChatCompletionMessageParam")
_OTHER_ROLES = ("system", "developer", "user", "tool", "function")


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    if not body:
        yield HAS_MODEL.broken_at("model")
    messages, maker = numbered(body, "messages"), models.maker_of(ask.model)
    for breach in (*_of_each_message(messages), *_of_pairing(messages)):
        yield breach if maker in (None, "openai") else breach.in_doubt()
    newest_prompt = max((at for at, each in messages if each.get("role") == "user"), default=-1)
    for at, message in messages:
        calls = numbered(message, "tool_calls")
        if not calls or at < newest_prompt:
            continue
        is_thinking = maker == "deepseek" and ask.wants_reasoning and "/" not in (ask.model or "")
        if is_thinking and message.get("reasoning_content") is None:
            yield _REASONING_IS_KEPT.broken_at("messages", at, "reasoning_content")
        if ask.wants_signatures and not string_at(calls[0][1], *SIGNATURE_AT):
            yield _SIGNATURE_IS_KEPT.broken_at("messages", at, "tool_calls", 0, "extra_content")


def _of_each_message(messages: list[tuple[int, Json]]) -> Iterator[Breach]:
    for at, message in messages:
        path, role = ("messages", at), message.get("role")
        if role == "tool" and not string_at(message, "tool_call_id"):
            yield _RESULT_HAS_ID.broken_at(*path, "tool_call_id")
        if role == "tool" and not isinstance(message.get("content"), str | list):
            yield _CONTENT_IS_TEXT.broken_at(*path, "content")
        if role in _OTHER_ROLES:
            continue
        if role != "assistant":
            yield _ROLE_IS_KNOWN.broken_at(*path, "role")
        others = ("tool_calls", "function_call", "refusal", "audio")
        if message.get("tool_calls") == []:
            yield _CALLS_NOT_EMPTY.broken_at(*path, "tool_calls")
        elif message.get("content") is None and not any(map(message.get, others)):
            yield _SAYS_SOMETHING.broken_at(*path, "content")
        for number, call in numbered(message, "tool_calls"):
            yield from _of_call(call, (*path, "tool_calls", number))


def _of_call(call: Json, path: Path) -> Iterator[Breach]:
    if call.get("type") not in ("function", "custom"):
        yield _CALL_HAS_TYPE.broken_at(*path, "type")
    if (id := string_at(call, "id")) is None:
        yield _CALL_HAS_ID.broken_at(*path, "id")
    elif len(id) > _LONGEST_ID:
        yield _ID_IS_SHORT.broken_at(*path, "id")
    if "custom" in call and not call.get("function"):
        return
    function = object_at(call, "function")
    if not string_at(function, "name"):
        yield _NAME_NOT_EMPTY.broken_at(*path, "function", "name")
    if string_at(function, "arguments") is None:
        yield _ARGUMENTS_ARE_TEXT.broken_at(*path, "function", "arguments")


def _of_pairing(messages: list[tuple[int, Json]]) -> Iterator[Breach]:
    """The results of a message's calls must come right after it, in any order."""
    groups: list[tuple[int, Json, list[tuple[int, Json]]]] = [(-1, {}, [])]
    for at, message in messages:
        if message.get("role") == "tool":
            groups[-1][2].append((at, message))
        else:
            groups.append((at, message, []))
    for at, message, results in groups:
        called = [string_at(call, "id") for call in list_at(message, "tool_calls")]
        waiting = dict(enumerate(called))
        # A missing id is a breach of its own, so here it pairs with whatever is left.
        for place, result in sorted(results, key=lambda each: not each[1].get("tool_call_id")):
            id = string_at(result, "tool_call_id")
            answered = [number for number, each in waiting.items() if each == id]
            answered += (number for number, each in waiting.items() if not (id and each))
            if answered:
                del waiting[answered[0]]
            else:
                requirement = _RESULT_IS_ALONE if id in called else _RESULT_FOLLOWS_CALL
                yield requirement.broken_at("messages", place, "tool_call_id")
        for number in waiting:
            yield _CALL_IS_ANSWERED.broken_at("messages", at, "tool_calls", number)
