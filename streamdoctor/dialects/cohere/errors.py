"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent


def error_events(message: str) -> list[WireEvent]:
    delta = {"error": message, "finish_reason": "ERROR", "usage": {}}
    return [("message-end", {"type": "message-end", "delta": delta})]


def v1_error_events(message: str) -> list[WireEvent]:
    end = {"is_finished": True, "event_type": "stream-end", "finish_reason": "ERROR"}
    return [("", {**end, "response": {"text": message}})]
