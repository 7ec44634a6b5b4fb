"""The providers' APIs, as a server sees them: their paths, and the shape of their errors."""

import re
from typing import NamedTuple

from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json


class Api(NamedTuple):
    """`name` goes into file names. `ending` matches the end of a path, under any prefix."""

    name: str
    dialect: str
    ending: str
    usual_path: str


APIS = (
    Api("chat", "openai-chat", "/chat/completions", "/v1/chat/completions"),
    Api("completions", "openai-completions", "/completions", "/v1/completions"),
    Api("responses", "openai-responses", "/responses", "/v1/responses"),
    Api("messages", "anthropic", "/messages|:(streamR|r)awPredict", "/v1/messages"),
    Api("gemini", "gemini", ":(streamG|g)enerateContent", "/v1/models/M:streamGenerateContent"),
    Api("interactions", "gemini-interactions", "/interactions", "/v1beta/interactions"),
    Api("ollama", "ollama", "/api/(chat|generate)", "/api/chat"),
    Api("cohere", "cohere", "/v2/chat", "/v2/chat"),
    Api("cohere-v1", "cohere-v1", "/v1/chat", "/v1/chat"),
    Api("converse", "bedrock-converse", "/converse(-stream)?", "/model/M/converse-stream"),
    Api(
        "invoke",
        "bedrock-anthropic",
        "/invoke(-with-response-stream)?",
        "/model/M/invoke-with-response-stream",
    ),
)


def api_name(path: str) -> str:
    """The API that a path belongs to. For a path that no provider owns, its last segment."""
    path = path.rstrip("/")
    for api in APIS:
        if re.search(f"(?:{api.ending})$", path):
            return api.name
    return path.rpartition("/")[2]


def usual_path(dialect: str | None) -> str | None:
    """None for a dialect that each application serves at a path of its own."""
    return next((api.usual_path for api in APIS if api.dialect == dialect), None)


def error_body(path: str, status: int, message: str) -> bytes:
    body: Json
    match api_name(path):
        case "messages":
            body = {"type": "error", "error": {"type": "api_error", "message": message}}
        case "gemini" | "interactions":
            body = {"error": {"code": status, "message": message, "status": "UNKNOWN"}}
        case "ollama":
            body = {"error": message}
        case "cohere" | "cohere-v1" | "converse" | "invoke":
            body = {"message": message}
        case _:
            body = {"error": {"message": message, "type": "api_error", "param": None, "code": None}}
    return jsonio.dumps(body)
