"""Each response of a probed run, with all that the probe and the stand-in saw of it."""

from dataclasses import dataclass

from streamdoctor.model.excerpt import printable
from streamdoctor.model.facts import (
    Bye,
    Closed,
    Opened,
    Probed,
    Progress,
    Read,
    Served,
    Stack,
    Stopped,
)
from streamdoctor.model.observation import Cause, Observation

# They run a request's handler, and have no part in its call.
_SERVERS = ("uvicorn", "hypercorn", "gunicorn", "werkzeug", "starlette", "fastapi", "flask")


class Timeline:
    def __init__(self, facts: Observation) -> None:
        self.facts = facts
        self.calls = {served.call: served for served in facts.all(Served)}
        self.responses = [self._response(opened) for opened in facts.all(Opened)]
        self._finished = {fact.pid for fact in facts.all(Bye)}

    def is_settled(self, fact: Probed) -> bool:
        """Whether its process ran to the end, so that the causes of what it did are known."""
        return fact.pid in self._finished and not self.facts.ran.hung

    def unwatched_calls(self) -> list[Served]:
        watched = {response.opened.call for response in self.responses}
        return [served for served in self.calls.values() if served.call not in watched]

    def _response(self, opened: Opened) -> "WatchedResponse":
        stops = self.facts.about(opened.id, Stopped)
        closes = self.facts.about(opened.id, Closed)
        counted: list[Stopped | Closed | Progress] = [*stops, *closes]
        counted += self.facts.about(opened.id, Progress)
        served = self.calls.get(opened.call)
        if served and served.bound:
            # The stand-in's cut at a bound would hide a leak, which no provider would have ended.
            stops = [stop for stop in stops if not stop.was_unread]
        releases: list[Stopped | Closed] = [*closes, *(stop for stop in stops if stop.released)]
        return WatchedResponse(
            opened=opened,
            served=served,
            reads=self.facts.about(opened.id, Read),
            stops=stops,
            releases=sorted(releases, key=lambda release: release.at),
            bytes=max((fact.bytes for fact in counted), default=0),
        )


@dataclass(frozen=True, kw_only=True)
class WatchedResponse:
    opened: Opened
    # None for real traffic.
    served: Served | None
    reads: list[Read]
    stops: list[Stopped]
    # Each close, and each end or failure of the body that gave up the connection.
    releases: list[Stopped | Closed]
    bytes: int

    @property
    def closed_by(self) -> Cause:
        """Libraries drop generators in correct programs too, so any explicit close is enough."""
        causes = [release.cause for release in self.releases]
        if "explicit" in causes:
            return "explicit"
        return causes[0] if causes else "never"

    @property
    def libraries(self) -> list[str]:
        """Those that it went through, from the one that the program called."""
        read_by = [name for read in self.reads for name in read.libraries]
        return [name for name in (*read_by, *self.opened.libraries) if name not in _SERVERS]

    @property
    def broke(self) -> Stopped | None:
        """The read that raised, as on a cut or a read timeout."""
        return next((stop for stop in self.stops if stop.how == "error"), None)

    def has_error_within(self, size: int) -> bool:
        """The stand-in sent an error event, which ends in the first `size` bytes."""
        error_end = self.served.error_end if self.served else None
        return error_end is not None and size >= error_end

    @property
    def read_an_error(self) -> bool:
        return self.has_error_within(self.bytes)

    @property
    def ended_short(self) -> Stopped | None:
        """The read that found the end of a body with no terminal event."""
        ends = (stop for stop in self.stops if stop.how == "end")
        return next(ends, None) if self.served and self.served.is_truncated else None

    @property
    def has_failed(self) -> bool:
        return bool(self.broke or self.read_an_error or self.opened.status >= 400)


def location(stack: Stack) -> str | None:
    return printable(f"{stack[0].file}:{stack[0].line}") if stack else None


def evidence(stack: Stack) -> tuple[str, ...]:
    """The line itself, then its callers, since a shared helper hides which of them is at fault."""
    lines = []
    if stack and (source := stack[0].source.strip()):
        lines.append(f"{stack[0].line} | {source}")
    for caller in stack[1:]:
        if caller.function != "<module>" or caller is stack[1]:
            lines.append(f"called from {caller.file}:{caller.line} in {caller.function}")
    return tuple(map(printable, lines))
