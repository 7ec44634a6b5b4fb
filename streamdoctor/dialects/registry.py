"""Every dialect, and finding one by an event or by a request's path."""

import re

from streamdoctor.dialects import (
    a2a,
    ag_ui,
    anthropic,
    bedrock,
    cohere,
    gemini,
    gemini_interactions,
    langflow,
    ollama,
    openai_chat,
    openai_responses,
    vercel_data,
    vercel_ui,
    xaibo,
)
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json

# The first to recognise an event reads the rest of its stream.
DIALECTS: tuple[Dialect, ...] = (
    vercel_data.DIALECT,
    a2a.DIALECT,
    openai_responses.DIALECT,
    bedrock.ANTHROPIC,
    bedrock.INVOKE,
    anthropic.DIALECT,
    langflow.DIALECT,
    openai_chat.COMPLETIONS,
    gemini.DIALECT,
    gemini_interactions.DIALECT,
    ag_ui.DIALECT,
    cohere.DIALECT,
    cohere.V1,
    bedrock.CONVERSE,
    vercel_ui.DIALECT,
    ollama.DIALECT,
    openai_chat.DIALECT,
    xaibo.DIALECT,
)
BY_NAME = {dialect.name: dialect for dialect in DIALECTS}
APIS = tuple(dialect.api for dialect in DIALECTS if dialect.api)


def recognise(name: str, value: Json) -> Dialect | None:
    return next((each for each in DIALECTS if each.reader.recognises(name, value)), None)


def dialect_at(path: str) -> Dialect | None:
    """The dialect whose API has this path. Of two, the one that names more of it."""
    starts = {
        dialect: ending.start()
        for dialect in DIALECTS
        if dialect.api
        and (ending := re.search(f"(?:{dialect.api.path_ending})$", path.rstrip("/")))
    }
    return min(starts, key=starts.__getitem__, default=None)


def api_name(path: str) -> str:
    """The API that a path belongs to. For a path that no provider owns, its last segment."""
    dialect = dialect_at(path)
    if dialect and dialect.api:
        return dialect.api.name
    return path.rstrip("/").rpartition("/")[2]


def usual_path(name: str | None) -> str | None:
    dialect = BY_NAME.get(name)
    return dialect.api.usual_path if dialect and dialect.api else None


def error_body(path: str, status: int, message: str) -> bytes:
    """An error that the client of the API at `path` shows to its user. Most copy OpenAI's."""
    api = (dialect_at(path) or openai_chat.DIALECT).api
    assert api
    return jsonio.dumps(api.error_body(status, message))
