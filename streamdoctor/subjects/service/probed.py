"""The probe's facts about one scenario, out of the log of a service that outlives it.

A response belongs to the scenario that answered its call, and a generator to the response that it
pulls. A span or a hook belongs to the scenario in which it started. No exit shows what was left
open, so the probe is asked, until all is closed or a grace has passed.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.probes.python import QUESTION_SUFFIX
from streamdoctor.storage import facts
from streamdoctor.subjects import secrets

# How long a service may take to close what a request opened, once that request is over.
GRACE_SECONDS = 1.5
_POLL_SECONDS = 0.002
# What these say of a process holds in every scenario.
_LASTING = ("hello", "unwatched", "secrets")


class ServiceProbe:
    """Make it before the service's first call. It lasts through restarts that keep the log."""

    def __init__(
        self,
        log_path: Path,
        is_running: Callable[[int], bool],
        grace_seconds: float = GRACE_SECONDS,
    ) -> None:
        self._is_running = is_running
        self._log = Path(log_path)
        self._grace_seconds = grace_seconds
        self._offset = 0
        self._lasting: list[Json] = []
        # In the log's order: those that no scenario has been given.
        self._unclaimed: list[Json] = []
        # Each process's reply to the latest question.
        self._answers: dict[int, Json] = {}
        self._question = 0
        # The connections that the probe refused, or saw tried, since the scenario began.
        self.connections: list[Json] = []
        self._write_question([])

    def begin(self) -> None:
        """A scenario starts. A span that is open already, such as the service's own, is not its."""
        self._read()
        self._unclaimed.clear()
        self.connections.clear()

    def facts_for(
        self, call_numbers: Iterable[int], is_all_closed: Callable[[Observation], bool]
    ) -> list[Fact]:
        """Call it once the requests are over, and the stand-in has ended these calls."""
        calls = set(call_numbers)
        deadline = time.monotonic() + self._grace_seconds
        while True:
            self._read()
            self._ask(_belonging_to(calls, self._unclaimed))
            own = _belonging_to(calls, self._unclaimed)
            stated = [*self._lasting, *own, *self._endings(own)]
            found = facts.parse(stated)
            if is_all_closed(Observation(found)) or time.monotonic() > deadline:
                break
        claimed = set(map(id, own))
        self._unclaimed = [fact for fact in self._unclaimed if id(fact) not in claimed]
        secrets.learn_from_probe(stated, ())
        return found

    def _read(self) -> None:
        """The whole lines that were added since the last time."""
        try:
            with self._log.open("rb") as file:
                file.seek(self._offset)
                added = file.read()
        except FileNotFoundError:
            return
        whole = added[: added.rfind(b"\n") + 1]
        self._offset += len(whole)
        for fact in map(jsonio.loads_or, whole.splitlines()):
            if not isinstance(fact, dict):
                continue
            if fact.get("what") in ("refused", "unix-socket"):
                self.connections.append(fact)
            elif fact.get("what") in _LASTING:
                self._keep(fact)
            elif fact.get("what") != "answered":
                self._unclaimed.append(fact)
            elif fact["question"] == self._question:
                self._answers[fact["pid"]] = fact

    def _keep(self, fact: Json) -> None:
        """The probe states its secrets again at each response."""
        if not any(kept | {"t": 0} == fact | {"t": 0} for kept in self._lasting):
            self._lasting.append(fact)

    def _ask(self, own: list[Json]) -> None:
        """Wait for a reply from each process that has one of the responses, and is alive."""
        self._question += 1
        self._answers = {}
        self._write_question(sorted({fact["id"] for fact in own if "id" in fact}))
        asked = {fact["pid"] for fact in own if fact["what"] == "open"}
        deadline = time.monotonic() + self._grace_seconds
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self._read()
            if not any(map(self._is_running, asked - self._answers.keys())):
                return

    def _write_question(self, ids: list[str]) -> None:
        path = self._log.with_name(self._log.name + QUESTION_SUFFIX)
        draft = path.with_suffix(".draft")
        draft.write_bytes(jsonio.dumps([self._question, ids]))
        draft.replace(path)

    def _endings(self, own: list[Json]) -> Iterator[Json]:
        """What each process would have stated of this scenario, had it exited now."""
        dropped = {fact["id"] for fact in own if fact["what"] == "dropped"}
        for answer in self._answers.values():
            process = {"pid": answer["pid"], "t": answer["t"]}
            for response, size in answer["progress"].items():
                yield {"what": "progress", "id": response, "bytes": size, **process}
            if answer["reading"]:
                yield {"what": "still-reading", **process}
                continue
            for generator, pending in answer["suspended"].items():
                if generator not in dropped:
                    left = {"id": generator, "cause": "never", "pending": pending}
                    yield {"what": "dropped", **left, **process}
            yield {"what": "bye", **process}


def _belonging_to(calls: Collection[int], stated: list[Json]) -> list[Json]:
    opens = [fact for fact in stated if fact["what"] == "open"]
    own_opens = [fact for fact in opens if fact["call"] in calls]
    responses = {fact["id"] for fact in own_opens}
    others_tasks = set(map(_task, opens)) - set(map(_task, own_opens))
    ids = set(responses)
    raised = set()
    own = []
    for fact in stated:
        if fact["what"] == "read" and fact["id"] in responses:
            ids.update(fact.get("generators", ()))
        elif fact["what"] in ("span-start", "hook") and _task(fact) not in others_tasks:
            ids.add(fact["id"])
    for fact in stated:
        match fact["what"]:
            case "raised":
                is_own = next(reversed(fact["progress"]), None) in responses
                if is_own:
                    raised.add(fact["error"])
            case "uncaught":
                # A task's failure comes out when it is collected, which may be scenarios later.
                is_own = fact["error"] in raised or "within" not in fact
            # An instance that follows values has only one scenario.
            case "bye" | "line-ran" | "line-skipped" | "last-given" | "value-changed":
                is_own = True
            case _:
                is_own = fact.get("id") in ids
        if is_own:
            own.append(fact)
    return own


def _task(fact: Json) -> tuple[int, object]:
    return fact["pid"], fact.get("task")
