"""One run of a program, from its facts to the conduct that the rules judge."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

from streamdoctor.model.excerpt import plural, printable
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import (
    Conduct,
    Corruption,
    Crash,
    Departure,
    Deviation,
    Failure,
    Overrun,
)
from streamdoctor.model.records import Lifecycle
from streamdoctor.rules.probed.resources import resources
from streamdoctor.rules.probed.spans import ProgramSpans
from streamdoctor.rules.probed.timeline import Facts, WatchedResponse, evidence, location

_SHAPE_ERRORS = ("AttributeError", "IndexError", "KeyError", "TypeError")


class ProbedRun:
    def __init__(self, facts: Iterable[Json]) -> None:
        self._facts = Facts(facts)
        self._spans = ProgramSpans(self._facts)
        self.run = self._facts.run
        self.spans = self._spans.trees()
        deviation = self._facts.first("deviation")
        self.conduct = Conduct(
            outcome=self.run.get("outcome"),
            event=self.run.get("event"),
            resources=tuple(resources(self._facts)),
            spans=tuple(self._spans.watched()),
            corruptions=tuple(map(_corruption, self._facts.all("corruption"))),
            failures=tuple(self._failures()),
            overruns=tuple(self._overruns()),
            deviation=_deviation(deviation) if deviation else None,
            crash=self._crash(),
        )

    def lifecycle(self) -> Lifecycle:
        """What was seen to go wrong did, even in a run that was only partly watched."""
        seen = self.conduct.lifecycle()
        if any(self._why_leaks_are_unknown()):
            return Lifecycle(*(None if closed else False for closed in astuple(seen)))
        return seen

    def not_checked(self) -> tuple[str, ...]:
        reasons = [f"leaks: {why}" for why in self._why_leaks_are_unknown()]
        if not all(response.opened["is_traced"] for response in self._facts.responses):
            reasons.append("exceptions: a debugger or coverage holds the trace function")
        if self._spans.hide_something_unknown():
            reasons.append("spans: no OpenTelemetry SDK is set up, so they are left unmarked")
        reasons += [fact["why"] for fact in self._facts.all("unchecked")]
        return tuple(dict.fromkeys(map(printable, reasons)))

    def _why_leaks_are_unknown(self) -> Iterator[str]:
        facts = self._facts
        opened = [response.opened for response in facts.responses]
        yield from (fact["why"] for fact in facts.all("unwatched"))
        if self.run.get("hung"):
            yield "the program was ended before it could clean up"
        elif not facts.all("hello"):
            yield "the probe did not start; it needs Python 3.10 or later, without -I, -E or -S"
        elif any(fact["is_trio"] for fact in opened):
            yield "the probe cannot follow trio"
        elif any(
            r.closed_by != "explicit" and not facts.is_settled(r.opened) for r in facts.responses
        ):
            yield "a process was killed before it could clean up"
        elif unwatched := facts.unwatched_calls():
            yield f"{plural(len(unwatched), 'call')} came from a client that the probe cannot see"
        elif not opened:
            yield "the probe saw no response"

    def _failures(self) -> Iterator[Failure]:
        if self.run.get("hung") or self.run.get("was_stopped"):
            return
        for response in self._facts.responses:
            how = _how_it_failed(response)
            if how and response.opened["is_traced"] and not self._was_retried(response):
                stack = response.opened["stack"]
                yield Failure(
                    how=how,
                    noticed=self._was_noticed(response),
                    location=location(stack),
                    evidence=evidence(stack),
                )

    def _was_retried(self, response: WatchedResponse) -> bool:
        later = [r for r in self._facts.responses if r.opened["at"] > response.opened["at"]]
        if response.opened["status"] >= 400:
            return bool(later)
        return any(r.call.get("recording") == response.call.get("recording") for r in later)

    def _was_noticed(self, response: WatchedResponse) -> bool:
        if self._spans.have_error or self.run.get("exit_code") != 0:
            return True
        if self._facts.first("consumed"):
            return bool(self.run.get("error"))
        return any(_follows_failure(raised, response) for raised in self._facts.all("raised"))

    def _overruns(self) -> Iterator[Overrun]:
        by_call = {response.opened["call"]: response for response in self._facts.responses}
        for number, call in self._facts.calls.items():
            response = by_call.get(number)
            # A leaked response is open at the bound too, though nobody is reading it.
            if (bound := call.get("bound")) and (response is None or response.broke):
                stack = response.opened["stack"] if response else []
                yield Overrun(**bound, location=location(stack), evidence=evidence(stack))
        if limit := self.run.get("hung"):
            yield Overrun(kind="hang", limit=limit)

    def _crash(self) -> Crash | None:
        """The program's last exception, if its own code raised it in the middle of a stream."""
        raised = self._facts.all("raised")
        has_died = self.run.get("exit_code") or self.run.get("error")
        if not (raised and has_died and self.run.get("is_healthy")):
            return None
        first = next((fact for fact in reversed(raised) if "out_of" not in fact), None)
        if not first or first["error"] != raised[-1]["error"]:
            return None
        is_reading = any(_is_being_read(each, first["at"]) for each in self._facts.responses)
        if not is_reading or first["error"] not in _SHAPE_ERRORS:
            return None
        stack = [first["place"]]
        return Crash(error=first["error"], location=location(stack), evidence=evidence(stack))


def _how_it_failed(response: WatchedResponse) -> str | None:
    if (status := response.opened["status"]) >= 400:
        return f"was refused with HTTP {status}"
    if response.read_an_error:
        return "reported an error"
    if response.broke:
        return "broke off"
    return "ended with no terminal event" if response.ended_short else None


def _follows_failure(raised: Json, response: WatchedResponse) -> bool:
    read = raised["progress"].get(response.opened["id"])
    if response.read_an_error:
        return read is not None and read >= response.call["error_end"]
    return bool(raised["at"] > (response.broke or response.ended_short or response.opened)["at"])


def _is_being_read(response: WatchedResponse, at: int) -> bool:
    has_begun = any(read["at"] < at for read in response.reads)
    return has_begun and not any(fact["at"] < at for fact in response.releases)


def _corruption(fact: Json) -> Corruption:
    departure = Departure(**fact["departure"]) if fact.get("departure") else None
    return Corruption(
        field=fact["field"],
        right=fact["right"],
        got=fact["got"],
        departure=departure,
        in_output=True,
    )


def _deviation(fact: Json) -> Deviation:
    return Deviation(varied=fact["varied"], how=fact["how"], evidence=tuple(fact["evidence"]))
