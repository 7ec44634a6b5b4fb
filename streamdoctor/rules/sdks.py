"""What makes an official SDK raise, or return another answer than the stream holds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamdoctor.model.clashes import SdkCause, SdkFailure
from streamdoctor.model.records import Severity
from streamdoctor.rules.rule import Hit, Rule, rule
from streamdoctor.rules.stream import Stream

# No SDK can get an answer from a stream that failed or was cut, so those errors name none.
_NO_ANSWER = (SdkCause.FAILED, SdkCause.TRUNCATED)


@rule("warning", "send the field as the API's own provider does")
def field_missing(stream: Stream) -> Iterator[Hit]:
    """A field that an official SDK needs is absent or null.

    The answer can be read without it, but the SDK raises or loses a part. The finding says which.
    """
    return _alone(SdkCause.FIELD_MISSING, stream)


@rule("warning", "send the value that the API's own provider does")
def field_invalid(stream: Stream) -> Iterator[Hit]:
    """A type, an id or an index has a value that an official SDK does not accept there.

    The SDK raises, skips the event, or adds it to the wrong part. The finding says which.
    """
    return _alone(SdkCause.FIELD_INVALID, stream)


@rule("warning", "name each event as the API's own provider does")
def event_name_wrong(stream: Stream) -> Iterator[Hit]:
    """An event's name is missing, or is not one that an official SDK expects for its data.

    Some SDKs go by the `event:` line and never look at the data of an event that they do not know.
    """
    return _alone(SdkCause.NAME_WRONG, stream)


@rule("warning", "send each event once, in the order of the API's own provider")
def event_out_of_order(stream: Stream) -> Iterator[Hit]:
    """An event comes too early, too late or twice for an official SDK.

    Stream helpers build the answer step by step, and raise or lose a part at a step out of turn.
    """
    return _alone(SdkCause.OUT_OF_ORDER, stream)


def naming_sdks(plain: Rule[Stream]) -> Rule[Stream]:
    """The rule, with what the SDKs do about its cause. A clash alone is enough to fire it."""
    if plain.name not in set(SdkCause) or plain.check.__module__ == __name__:
        return plain
    cause = SdkCause(plain.name)

    def check(stream: Stream) -> Iterator[Hit]:
        hits = list(plain.check(stream))
        if hits and cause in _NO_ANSWER:
            yield from hits
        elif hits:
            yield _with_effects(hits[0], _clashes(cause, stream))
            yield from hits[1:]
        else:
            # What harms only some clients is never an error.
            severity: Severity | None = "warning" if plain.severity == "error" else None
            yield from (replace(hit, severity=severity) for hit in _alone(cause, stream))

    return replace(plain, check=check)


def _clashes(cause: SdkCause, stream: Stream) -> list[SdkFailure]:
    return [clash for clash in stream.reading.clashes if clash.cause is cause]


def _alone(cause: SdkCause, stream: Stream) -> Iterator[Hit]:
    if clashes := _clashes(cause, stream):
        yield _with_effects(Hit(clashes[0].detail, clashes[0].event or None), clashes)


def _with_effects(hit: Hit, clashes: Iterable[SdkFailure]) -> Hit:
    """Add a line for each effect, under its own cause where that is not the hit's."""
    lines, place = list(hit.evidence), (hit.event or 0, hit.message)
    for number, clash in enumerate(clashes):
        # An SDK reports an early stop only once the body has ended.
        is_the_hit = number == 0 and (
            clash.event == hit.event or clash.cause is SdkCause.STOPPED_EARLY
        )
        if not is_the_hit and (clash.event, clash.detail) != place:
            lines.append(f"event {clash.event}: {clash.detail}")
        lines.append(str(clash.effect))
        place = clash.event, clash.detail
    return replace(hit, evidence=tuple(lines))
