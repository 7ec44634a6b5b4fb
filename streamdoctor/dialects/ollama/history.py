"""What Ollama requires of the messages: only that each field has its type."""

from collections.abc import Iterator

from streamdoctor.dialects.asking import value_at
from streamdoctor.dialects.requirements import GITHUB, Breach, Requirement, numbered
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_ARGUMENTS_ARE_OBJECT = Requirement(
    "the arguments must be an object, and not text", f"{GITHUB}/aliasrobotics/cai/issues/76"
)
_CONTENT_IS_TEXT = Requirement(
    "the content must be text, and not a list",
    f"{GITHUB}/BerriAI/litellm/issues/11273",
)


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    for at, message in numbered(body, "messages"):
        if not isinstance(message.get("content"), str | None):
            yield _CONTENT_IS_TEXT.broken_at("messages", at, "content")
        for number, call in numbered(message, "tool_calls"):
            if not isinstance(value_at(call, "function", "arguments"), dict | None):
                path = ("messages", at, "tool_calls", number, "function", "arguments")
                yield _ARGUMENTS_ARE_OBJECT.broken_at(*path)
