"""The terms in which a dialect states what an SDK's stream helper demands."""

from typing import Any

from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.clashes import Client, Returned, SdkCause
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.jsonio import Json


class Raises(Exception):
    """Ends a helper's reading, as the SDK's own exception does."""

    def __init__(self, cause: SdkCause, detail: str, error: str = "", event: int = 0) -> None:
        """`event` is where the cause lies, if that is not the event at hand."""
        self.cause, self.detail, self.error, self.event = cause, detail, error, event


class Helper:
    """The demands of one SDK's stream helper. Its methods raise `Raises` at the first unmet."""

    client: Client

    def __init__(self, out: UpdateLog) -> None:
        self.out = out
        self.returned = Returned()

    def see(self, value: Json) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Fill in `returned`."""
        raise NotImplementedError

    def suspect(self, field: str, cause: SdkCause, detail: str) -> None:
        """Keep the first reason why this field of `returned` may differ from the answer."""
        self.returned.reasons.setdefault(field, (cause, self.out.event, detail))


def unmet(holder: Json, key: str, where: str, error: str = "") -> Raises:
    """A field is absent, or has a value that the SDK does not take."""
    return Raises(*flaw_in(holder, key, where), error)


def flaw_in(holder: Json, key: str, where: str) -> tuple[SdkCause, str]:
    if key == "output_index" and holder.get(key) is None:
        return SdkCause.INDEX_MISSING, f"{where} has no `{key}`"
    if holder.get(key) is None:
        return SdkCause.FIELD_MISSING, f"{where} has no `{key}`"
    return SdkCause.FIELD_INVALID, f"{where} has `{key}` {shorten(repr(holder[key]), 40)}"


def no_ending(out: UpdateLog, detail: str, error: str) -> Raises:
    """The event that a helper waits for never came, in a stream that failed, stopped or ended."""
    if out.failed:
        return Raises(SdkCause.FAILED, detail, error)
    return Raises(SdkCause.HALF_AN_ENDING if out.ended else SdkCause.TRUNCATED, detail, error)


def an_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [an_object(each) for each in value] if isinstance(value, list) else []


def not_json(text: str) -> tuple[SdkCause, str]:
    cause = SdkCause.PREFIX_DOUBLED if text.startswith("data:") else SdkCause.NOT_JSON
    return cause, "an event is not JSON"
