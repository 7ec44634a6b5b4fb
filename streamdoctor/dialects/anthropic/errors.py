"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent
from streamdoctor.model.jsonio import Json

ERROR_TYPES = (
    "api_error",
    "authentication_error",
    "billing_error",
    "invalid_request_error",
    "not_found_error",
    "overloaded_error",
    "permission_error",
    "rate_limit_error",
    "timeout_error",
)


def error_events(message: str, code: str = "api_error") -> list[WireEvent]:
    return [("error", {"type": "error", "error": {"type": code, "message": message}})]


def error_body(status: int, message: str) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": message}}
