"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent


def error_events(message: str) -> list[WireEvent]:
    error = {"type": "server_error", "code": "server_error", "message": message, "param": None}
    response = {"id": "resp_0", "object": "response", "status": "failed", "output": []}
    failed = {"type": "response.failed", "response": {**response, "error": error}}
    return [
        ("error", {"type": "error", "sequence_number": 0, "error": error}),
        ("response.failed", {**failed, "sequence_number": 0}),
    ]
