"""The facts of one run of a program, indexed. probe/__init__.py lists those from the probe.

The runner adds these, so that a saved run needs nothing else:

    run         the fault, the exit code and the output
    call        a request that the server answered, and how its body was broken
    exported    a span that arrived over OTLP
    unchecked   a request or an export that the server could not take
    corruption  the output is not the value that was expected
    deviation   the run differs from the run on the unchanged stream
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Cause

PROGRAM = "program"


class Facts:
    """Each fact gains `at`, its place in the order in which things happened."""

    def __init__(self, facts: Iterable[Json]) -> None:
        self._by_kind: dict[str, list[Json]] = defaultdict(list)
        self._by_id: dict[str, list[Json]] = defaultdict(list)
        for at, fact in enumerate(facts):
            fact = {**fact, "at": at}
            self._by_kind[fact["what"]].append(fact)
            if "id" in fact:
                self._by_id[fact["id"]].append(fact)
        self.run = self.first("run") or {}
        self.calls = {call["call"]: call for call in self.all("call")}
        self.responses = [self._response(opened) for opened in self.all("open")]
        self._finished = {fact["pid"] for fact in self.all("bye")}
        self._under_trio = {fact["pid"] for fact in self.all("open") if fact["is_trio"]}

    def all(self, what: str) -> list[Json]:
        return self._by_kind.get(what, [])

    def first(self, what: str) -> Json | None:
        return next(iter(self.all(what)), None)

    def about(self, fact: Json, *kinds: str) -> list[Json]:
        """The facts of these kinds about the same thing."""
        return [other for other in self._by_id[fact["id"]] if other["what"] in kinds]

    def is_settled(self, fact: Json) -> bool:
        """Its process ran to the end, and the causes of what it did are known."""
        pid = fact["pid"]
        return pid in self._finished and pid not in self._under_trio and not self.run.get("hung")

    def unwatched_calls(self) -> list[Json]:
        watched = {response.opened["call"] for response in self.responses}
        return [call for call in self.calls.values() if call["call"] not in watched]

    def _response(self, opened: Json) -> "WatchedResponse":
        counted = self.about(opened, "stop", "close", "progress")
        return WatchedResponse(
            opened=opened,
            call=self.calls.get(opened["call"], {}),
            reads=self.about(opened, "read"),
            stops=self.about(opened, "stop"),
            releases=[f for f in counted if f["what"] == "close" or f.get("released")],
            bytes=max((fact["bytes"] for fact in counted), default=0),
        )


@dataclass(frozen=True, kw_only=True)
class WatchedResponse:
    opened: Json
    # What the server knows of it. Empty for real traffic.
    call: Json
    reads: list[Json]
    stops: list[Json]
    # Each close, and each end or failure of the body that gave up the connection.
    releases: list[Json]
    bytes: int

    @property
    def closed_by(self) -> Cause:
        """Libraries drop generators in correct programs too, so any explicit close is enough."""
        causes = [release["cause"] for release in self.releases] or ["never"]
        return cast(Cause, "explicit" if "explicit" in causes else causes[0])

    @property
    def libraries(self) -> list[str]:
        """Those that it went through, from the one that the program called."""
        return [name for fact in (*self.reads, self.opened) for name in fact["libraries"]]

    @property
    def broke(self) -> Json | None:
        """The read that raised, as on a cut or a read timeout."""
        return next((stop for stop in self.stops if stop["how"] == "error"), None)

    @property
    def read_an_error(self) -> bool:
        """The server sent an error event, and the program read that far."""
        error_end = self.call.get("error_end")
        return error_end is not None and self.bytes >= error_end

    @property
    def ended_short(self) -> Json | None:
        """The read that found the end of a body with no terminal event."""
        ends = (stop for stop in self.stops if stop["how"] == "end")
        return next(ends, None) if self.call.get("is_truncated") else None

    @property
    def has_failed(self) -> bool:
        return bool(self.broke or self.read_an_error or self.opened["status"] >= 400)


def location(stack: list[Json]) -> str | None:
    return printable(f"{stack[0]['file']}:{stack[0]['line']}") if stack else None


def evidence(stack: list[Json]) -> tuple[str, ...]:
    """The line itself, then its callers, since a shared helper hides which of them is at fault."""
    texts = ((place["line"], place["source"].strip()) for place in stack[:1])
    source = [printable(f"{line} | {shorten(text, 100)}") for line, text in texts if text]
    callers = [p for p in stack[1:] if p["function"] != "<module>" or p is stack[1]]
    called = [f"called from {location([p])} in {printable(p['function'])}" for p in callers]
    return (*source, *called)
