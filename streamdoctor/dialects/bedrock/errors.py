"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent

USUAL_EXCEPTION = "modelStreamErrorException"
EXCEPTIONS = (
    USUAL_EXCEPTION,
    "internalServerException",
    "serviceUnavailableException",
    "throttlingException",
    "validationException",
)


def error_events(message: str, code: str = USUAL_EXCEPTION) -> list[WireEvent]:
    return [(code, {"message": message})]
