"""What version 2 of Cohere's chat requires of the messages."""

from collections.abc import Iterator

from streamdoctor.dialects.asking import blocks_of, string_at, value_at
from streamdoctor.dialects.requirements import GITHUB, Breach, Requirement, numbered, typed
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_SAYS_SOMETHING = Requirement(
    "the message must have content or calls",
    f"{GITHUB}/pydantic/pydantic-ai/blob/4fda38988f/pydantic_ai_slim/pydantic_ai/models/cohere.py",
)
_RESULT_HAS_ID = typed("a tool message must name its call", "ToolChatMessageV2", topic="call")
_ARGUMENTS_ARE_TEXT = typed("the arguments must be text", "ToolCallV2Function")


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    for at, message in numbered(body, "messages"):
        role = message.get("role")
        if role == "assistant" and not (blocks_of(message) or message.get("tool_calls")):
            yield _SAYS_SOMETHING.broken_at("messages", at, "content")
        if role == "tool" and not string_at(message, "tool_call_id"):
            yield _RESULT_HAS_ID.broken_at("messages", at, "tool_call_id")
        for number, call in numbered(message, "tool_calls"):
            if not isinstance(value_at(call, "function", "arguments"), str | None):
                path = ("messages", at, "tool_calls", number, "function", "arguments")
                yield _ARGUMENTS_ARE_TEXT.broken_at(*path)
