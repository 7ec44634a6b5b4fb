"""What Gemini requires of the contents."""

from collections.abc import Iterator
from typing import NamedTuple

from streamdoctor.dialects.asking import object_at
from streamdoctor.dialects.gemini.requests import repeated
from streamdoctor.dialects.requirements import GITHUB, Breach, Requirement
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_CALL_IS_SIGNED = Requirement(
    "the first function call of each turn must have its thought signature",
    f"{GITHUB}/googleapis/js-genai/issues/1275",
    topic="answer",
)
_COUNTS_ARE_EQUAL = Requirement(
    "the next turn must have as many function responses as this one has calls",
    f"{GITHUB}/google-gemini/gemini-cli/issues/16415",
    topic="call",
)
_RESPONSE_FOLLOWS_CALL = Requirement(
    "a function response must come right after a function call",
    f"{GITHUB}/GoogleCloudPlatform/generative-ai/pull/368",
    topic="call",
)
_CALL_FOLLOWS_USER = Requirement(
    "a function call must follow a user's turn or a function response",
    f"{GITHUB}/diegosouzapw/OmniRoute/pull/13573",
)
_ROLE_IS_KNOWN = Requirement(
    "the role `function` is not supported", f"{GITHUB}/Portkey-AI/gateway/issues/1761"
)
_NAME_NOT_EMPTY = Requirement(
    "the name cannot be empty",
    f"{GITHUB}/smallmain/vscode-unify-chat-provider/issues/48",
    topic="call",
)
_PARTS_NOT_EMPTY = Requirement(
    "the parts must not be empty", f"{GITHUB}/egoist/chatwise-releases/issues/250"
)
_VALUE_IS_OBJECT = Requirement("the value must be an object", f"{GITHUB}/preset-io/agor/issues/496")
_VALUE_KEYS = {"functionCall": "args", "functionResponse": "response"}


class _Content(NamedTuple):
    at: int
    role: object
    parts: list[Json]

    def places_of(self, key: str) -> list[int]:
        return [number for number, part in enumerate(self.parts) if part.get(key) is not None]


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    contents = [
        _Content(at, content.get("role"), repeated(content, "parts"))
        for at, content in enumerate(repeated(body, "contents"))
    ]
    if not body:
        yield _PARTS_NOT_EMPTY.broken_at("contents")
    for content in contents:
        yield from _of_content(content)
    if not ask.is_continued:
        yield from _of_pairing(contents)
    if ask.wants_signatures:
        yield from _of_signatures(contents)


def _of_content(content: _Content) -> Iterator[Breach]:
    path = ("contents", content.at)
    if content.role == "function":
        yield _ROLE_IS_KNOWN.broken_at(*path, "role")
    if not content.parts:
        yield _PARTS_NOT_EMPTY.broken_at(*path, "parts")
    for key, value_key in _VALUE_KEYS.items():
        for number in content.places_of(key):
            fields = object_at(content.parts[number], key)
            if not fields.get("name"):
                yield _NAME_NOT_EMPTY.broken_at(*path, "parts", number, key, "name")
            if not isinstance(fields.get(value_key), dict | None):
                yield _VALUE_IS_OBJECT.broken_at(*path, "parts", number, key, value_key)


def _of_pairing(contents: list[_Content]) -> Iterator[Breach]:
    """The SDKs keep each chunk of a stream as a content of its own, so those count as one turn."""
    calls: list[_Content] = []
    for content in contents:
        has_calls, responses = (
            content.places_of("functionCall"),
            content.places_of("functionResponse"),
        )
        if has_calls and content.at == 0:
            yield _CALL_FOLLOWS_USER.broken_at("contents", 0)
        if content.role == "model" and not responses:
            calls += [content] * len(has_calls)
            continue
        if calls and len(calls) != len(responses):
            yield _COUNTS_ARE_EQUAL.broken_at("contents", calls[0].at, "parts")
            return  # The responses that follow are part of the same mistake.
        if responses and not calls:
            yield _RESPONSE_FOLLOWS_CALL.broken_at("contents", content.at, "parts", responses[0])
        calls = []


def _of_signatures(contents: list[_Content]) -> Iterator[Breach]:
    """Only those since the newest prompt are checked."""
    prompts = (each for each in contents if each.role != "model" and each.places_of("text"))
    newest = max((each.at for each in prompts if not each.places_of("functionResponse")), default=0)
    for content in contents[newest:]:
        for number in content.places_of("functionCall")[:1]:
            if not content.parts[number].get("thoughtSignature"):
                path = ("contents", content.at, "parts", number, "thoughtSignature")
                yield _CALL_IS_SIGNED.broken_at(*path)
