"""How it reports a failure."""

from streamdoctor.dialects import nearest
from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json

SERVER_ERROR = "server_error"


def fit_failure(answer: Answer) -> Answer:
    """Every error of OpenAI's has a code."""
    code = answer.failure.code if answer.failure else None
    return nearest.with_failure_code(answer, code or SERVER_ERROR)


def error_events(message: str, code: str | None = SERVER_ERROR) -> list[WireEvent]:
    error = {"message": message, "type": code, "param": None, "code": code}
    return [("", {"error": error})]


def error_body(status: int, message: str) -> Json:
    return {"error": {"message": message, "type": "api_error", "param": None, "code": None}}
