"""Making a failing run again, with the answer's values followed, to name the lines at fault."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import Profile
from streamdoctor.model.facts import Opened, Read
from streamdoctor.model.following import Followed, values_in
from streamdoctor.model.identity import FindingKey, key_of
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding, Record
from streamdoctor.probes.python import masking
from streamdoctor.rules.probed.resources import HTTP_CLIENTS
from streamdoctor.rules.run import Run
from streamdoctor.rules.suspects import RULES_WITH_SUSPECTS, suspects_of
from streamdoctor.runner.subject import Judged, Subject, Tried
from streamdoctor.subjects.providers import Provider

# Each takes a run.
_MOST_CAUSES = 5
# Each line's values are compared with all that was sent.
_MOST_CHARACTERS = 20_000


class Suspects:
    """Give it the runs in their order, so that the same finding gets them each time."""

    def __init__(self, subject: Subject, ordinary: Callable[[], Provider]) -> None:
        self._subject, self._ordinary = subject, ordinary
        self._causes: set[FindingKey] = set()
        self._ordinary_run: Run | None = None

    def added_to(self, judged: Judged) -> Iterator[Record]:
        """Yield the run's records. The first finding of each cause gets its suspects."""
        tried = judged.tried
        if not (tried and judged.findings() and _can_be_followed(tried.seen)):
            yield from judged.records
            return
        followed = cache(partial(self._follow, tried))
        for record in judged.records:
            if isinstance(record, Finding) and self._takes(record):
                suspects = suspects_of(record, followed(), partial(self._follow_ordinary, tried))
                masked = (replace(e, source=masking.masked_text(e.source)) for e in suspects)
                record = replace(record, suspects=tuple(masked))
            yield record

    def _takes(self, finding: Finding) -> bool:
        is_new = key_of(finding) not in self._causes and len(self._causes) < _MOST_CAUSES
        if not (is_new and finding.rule in RULES_WITH_SUSPECTS):
            return False
        self._causes.add(key_of(finding))
        return True

    def _follow(self, failing: Tried) -> Run:
        values = tuple(each.pieces for each in values_in(failing.seen))
        return self._run(failing.provider.again(), values, failing.seen)

    def _follow_ordinary(self, failing: Tried) -> Run:
        """Only its lines are needed."""
        self._ordinary_run = self._ordinary_run or self._run(self._ordinary(), (), failing.seen)
        return self._ordinary_run

    def _run(
        self, provider: Provider, values: tuple[tuple[str, ...], ...], failing: Observation
    ) -> Run:
        try:
            seen = self._subject.follow(provider, Followed(values, _libraries_in(failing)))
        except StreamdoctorError:
            seen = Observation()  # The findings stand without it.
        return Run(Observation([*seen, *failing.all(Profile)]))


def _can_be_followed(seen: Observation) -> bool:
    is_python = any(not opened.client for opened in seen.all(Opened))
    return is_python and sum(len(each.whole) for each in values_in(seen)) <= _MOST_CHARACTERS


def _libraries_in(seen: Observation) -> tuple[str, ...]:
    """Return those between the program and its HTTP client."""
    facts: list[Opened | Read] = [*seen.all(Opened), *seen.all(Read)]
    return tuple(sorted({name for each in facts for name in each.libraries} - {*HTTP_CLIENTS}))
