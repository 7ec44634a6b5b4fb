"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.jsonio import Json


def error_events(message: str) -> list[WireEvent]:
    return [("", {"error": {"code": 500, "message": message, "status": "INTERNAL"}})]


def error_body(status: int, message: str) -> Json:
    return {"error": {"code": status, "message": message, "status": "UNKNOWN"}}
