"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.jsonio import Json

HTTP_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "INTERNAL": 500,
    "UNKNOWN": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


def error_events(message: str, code: str = "INTERNAL") -> list[WireEvent]:
    return [("", {"error": {"code": HTTP_STATUSES[code], "message": message, "status": code}})]


def error_body(status: int, message: str) -> Json:
    return {"error": {"code": status, "message": message, "status": "UNKNOWN"}}
