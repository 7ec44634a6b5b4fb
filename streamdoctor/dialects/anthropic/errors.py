"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.jsonio import Json


def error_events(message: str) -> list[WireEvent]:
    return [("error", {"type": "error", "error": {"type": "api_error", "message": message}})]


def error_body(status: int, message: str) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": message}}
