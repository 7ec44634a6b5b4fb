"""A fault as the user names it: `KIND`, `KIND@N` or `KIND@last`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, Self

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError, unknown
from streamdoctor.model.excerpt import plural

Group = Literal["wire", "legal", "consumer"]

KINDS: dict[str, Group] = {
    **dict.fromkeys(("cut", "eof", "error", "malformed", "stall", "runaway", "http-error"), "wire"),
    **dict.fromkeys(("rechunk", "reframe", "split-deltas"), "legal"),
    **dict.fromkeys(("hook-raises", "map-raises", "flat-map-raises"), "consumer"),
    **dict.fromkeys(("close", "cancel", "timeout"), "consumer"),
}
GROUPS: tuple[Group, ...] = ("wire", "legal", "consumer")


@dataclass(frozen=True)
class Fault:
    kind: str
    event: int | Literal["last"] | None = None
    # It came from `all`, so it is left out where it does not apply.
    optional: bool = False

    @classmethod
    def parse(cls, spec: str) -> Self:
        kind, at, event = spec.strip().partition("@")
        if kind not in KINDS:
            raise unknown("fault", kind, KINDS)
        if not at or event == "last":
            return cls(kind, "last" if at else None)
        if not (event.isascii() and event.isdigit() and len(event) < 16 and int(event)):
            raise StreamdoctorError(f"in `{spec}`, give an event number from 1, or `last`")
        return cls(kind, int(event))

    @property
    def group(self) -> Group:
        return KINDS[self.kind]

    def __str__(self) -> str:
        return self.kind if self.event is None else f"{self.kind}@{self.event}"

    def event_in(self, reading: Reading) -> int:
        """The number of the event that it strikes. `last` is the terminal event."""
        if not reading.events:
            raise DoesNotApply(f"`{self}` does not apply: the body has no events")
        if self.event is None:
            return _middle(reading.content) or (reading.events + 1) // 2
        if self.event == "last":
            ended = reading.expected.ended
            return ended.event if ended else reading.events
        if self.event > reading.events:
            held = plural(reading.events, "event")
            raise DoesNotApply(f"`{self}` does not apply: the stream has {held}")
        return self.event


def expand(specs: Iterable[str], groups: Collection[Group] = GROUPS) -> list[Fault | None]:
    """The runs that `--fault` options ask for. None is the clean run."""
    runs: dict[str, Fault | None] = {}
    for spec in (each.strip() for given in specs for each in given.split(",")):
        if spec == "all":
            every = {kind: Fault(kind, optional=True) for kind in KINDS if KINDS[kind] in groups}
            for name, optional in {"": None, **every}.items():
                runs.setdefault(name, optional)
            continue
        fault = Fault.parse(spec)
        if fault.group not in groups:
            raise StreamdoctorError(
                f"`{fault.kind}` is a fault of the consumer, so it needs the engines or --target"
            )
        runs[str(fault)] = fault
    return list(runs.values()) or [None]


def _middle(runs: list[range]) -> int | None:
    remaining = sum(map(len, runs)) // 2
    for run in runs:
        if remaining < len(run):
            return run[remaining]
        remaining -= len(run)
    return None
