"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.jsonio import Json


def error_events(message: str) -> list[WireEvent]:
    error = {"message": message, "type": "server_error", "param": None, "code": "server_error"}
    return [("", {"error": error})]


def error_body(status: int, message: str) -> Json:
    return {"error": {"message": message, "type": "api_error", "param": None, "code": None}}
