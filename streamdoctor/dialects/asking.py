"""What the readers of requests share. A value of the wrong type is taken to be absent."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from streamdoctor.dialects.reader import as_text
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import Feature, ModelRequest, Tool
from streamdoctor.model.jsonio import Json

_TURNS_KEYS = ("messages", "input", "contents")
_INSTRUCTIONS_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
# As many as any provider gives, and no more than are quick to make up.
_MOST_CHOICES = 128


class Prompt(NamedTuple):
    instructions: str
    newest: str


def value_at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def string_at(owner: Any, *keys: str) -> str | None:
    value = value_at(owner, *keys)
    return value if isinstance(value, str) else None


def object_at(owner: Any, *keys: str) -> Json:
    value = value_at(owner, *keys)
    return value if isinstance(value, dict) else {}


def list_at(owner: Any, *keys: str) -> list[Any]:
    value = value_at(owner, *keys)
    return value if isinstance(value, list) else []


def objects_at(owner: Any, *keys: str) -> list[Json]:
    return [item for item in list_at(owner, *keys) if isinstance(item, dict)]


def number_at(owner: Any, *keys: str) -> int | None:
    """None unless it is a whole number above 0. Some APIs take -1 for no limit."""
    value = value_at(owner, *keys)
    return value if type(value) is int and value > 0 else None


def strings_at(owner: Any, *keys: str) -> tuple[str, ...]:
    """One string may stand for a list of one."""
    given = list_at(owner, *keys) or [value_at(owner, *keys)]
    return tuple(each for each in given if each and isinstance(each, str))


def choices_at(owner: Json, key: str) -> int:
    return min(number_at(owner, key) or 1, _MOST_CHOICES)


def logprobs_in(body: Json) -> int | None:
    """As OpenAI's chat, Ollama and Cohere ask for them. Legacy Completions gives a number."""
    if type(asked := body.get("logprobs")) is int:
        return asked
    return (number_at(body, "top_logprobs") or 0) if asked is True else None


def features(has: Mapping[Feature, object]) -> tuple[Feature, ...]:
    return tuple(feature for feature, is_had in has.items() if is_had)


def prefill_in(turns: list[Json]) -> str:
    """Return the text of the last turn, if that is the model's."""
    is_models = turns and turns[-1].get("role") == "assistant"
    return _text_in(turns[-1]) if is_models else ""


def blocks_of(message: Json) -> list[Json]:
    """A message's content, in the APIs where a string is short for one block of text."""
    if text := string_at(message, "content"):
        return [{"type": "text", "text": text}]
    return objects_at(message, "content")


def prompt_in(body: Json) -> Prompt:
    """Return a request's instructions and its newest prompt, as any of the APIs spells them."""
    turns = [turn for key in _TURNS_KEYS for turn in objects_at(body, key)]
    instructions = [body.get(key) for key in _INSTRUCTIONS_KEYS]
    instructions += (turn for turn in turns if turn.get("role") in ("system", "developer"))
    prompts = [string_at(body, key) or "" for key in (*_TURNS_KEYS, "prompt")]
    prompts += (_text_in(turn) for turn in turns if turn.get("role", "user") == "user")
    newest = next((prompt for prompt in reversed(prompts) if prompt), "")
    return Prompt(_text_in(instructions), newest)


def _text_in(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(filter(None, map(_text_in, content)))
    if isinstance(content, dict) and content.get("type") != "tool_result":
        return _text_in([content.get(key) for key in ("text", "content", "parts")])
    return content if isinstance(content, str) else ""


def path_of(target: str) -> str:
    return target.partition("?")[0].rstrip("/")


def named_in(path: str, pattern: str) -> str | None:
    """The pattern's one group, such as a model's name."""
    match = re.search(pattern, path)
    return unquote(match[1]) if match else None


def tools_in(declarations: Iterable[Json], schema_key: str = "parameters") -> tuple[Tool, ...]:
    return tuple(
        Tool(name, object_at(declaration, schema_key))
        for declaration in declarations
        if (name := string_at(declaration, "name"))
    )


def limited_to(ask: ModelRequest, names: list[Any]) -> ModelRequest:
    return replace(ask, tools=tuple(tool for tool in ask.tools if tool.name in names))


def forced_to(ask: ModelRequest, name: Any) -> ModelRequest:
    """The request names the tool that must be called."""
    return replace(limited_to(ask, [name]), choice="required", parallel=False)


def with_choice(ask: ModelRequest, word: Any) -> ModelRequest:
    """The APIs have much the same words for whether a tool may or must be called."""
    word = word.lower() if isinstance(word, str) else ""
    if word in ("required", "any"):
        return replace(ask, choice="required")
    if word == "none":
        return replace(ask, choice="none")
    return ask


def custom_tool(declaration: Json, namespace: str = "") -> Tool:
    """Such a tool takes free text, which is made up as the member `input`."""
    format = object_at(declaration, "format")
    grammar = object_at(format, "grammar") or format
    text = {"type": "string"}
    if grammar.get("syntax") == "regex":
        text["pattern"] = f"^(?:{grammar.get('definition')})$"
    return Tool(string_at(declaration, "name") or "", members(input=text), "custom", namespace)


def members(**schemas: Json) -> Json:
    """Return the schema of an object that has all of these."""
    return {"type": "object", "properties": schemas, "required": list(schemas)}


def call_part(id: Any, name: Any, arguments: Any) -> Part:
    """Arguments that came as text are kept as they are, even if they are not JSON."""
    return Part(
        "call",
        as_text(arguments),
        id if isinstance(id, str) else None,
        name if isinstance(name, str) else "",
    )


def spoken(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Without the parts that say nothing, such as the empty text that stands beside a call."""
    return tuple(part for part in parts if part.value or part.signature or part.kind == "call")


def result_text(content: Any) -> str:
    """A tool's result is text, a list of blocks, or any JSON."""
    if not isinstance(content, list):
        return as_text(content)
    texts = []
    for block in content:
        text = string_at(block, "text")
        texts.append(as_text(block) if text is None else text)
    return "".join(texts)
