"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.dialects.openai_chat.errors import SERVER_ERROR
from streamdoctor.model.jsonio import Json


def error_object(message: str, code: str | None = SERVER_ERROR) -> Json:
    return {"type": code, "code": code, "message": message, "param": None}


def error_events(message: str) -> list[WireEvent]:
    error = error_object(message)
    response = {"id": "resp_0", "object": "response", "status": "failed", "output": []}
    failed = {"type": "response.failed", "response": {**response, "error": error}}
    return [
        ("error", {"type": "error", "sequence_number": 0, "error": error}),
        ("response.failed", {**failed, "sequence_number": 0}),
    ]
