"""How it reports a failure."""

from streamdoctor.dialects.dialect import WireEvent


def error_events(message: str) -> list[WireEvent]:
    return [("modelStreamErrorException", {"message": message})]
