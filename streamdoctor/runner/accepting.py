"""`--accept`: findings that a team knows of pass, and new or worse ones fail."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from streamdoctor.model.excerpt import plural
from streamdoctor.model.identity import Identity, identity_of
from streamdoctor.model.names import plain_name
from streamdoctor.model.records import (
    CHECK,
    SEVERITIES,
    Finding,
    Gone,
    Problem,
    ProgramResult,
    Record,
    Result,
    Severity,
)
from streamdoctor.storage.accepted import Accepted, read_accepted, write_accepted


class Gate:
    """With `update`, every finding passes and the file is written anew."""

    def __init__(self, path: Path, *, update: bool) -> None:
        self._path, self._update = path, update
        is_new = update and not path.exists()
        self._known = [] if is_new else read_accepted(path)
        self._unseen = Counter[tuple[Identity, Severity]]()
        for known in self._known:
            self._unseen[known.identity, known.severity] += known.count
        self._has_entries = {known.identity for known in self._known}
        self._found = Counter[tuple[Identity, Severity]]()
        # The name of each stream, which does not depend on where its folder is.
        self._names: dict[str, str] = {}
        self._runs: set[tuple[str, int, str | None]] = set()
        self._has_problem = False

    def passed_through(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if isinstance(record, Result | ProgramResult):
                self._names[record.source] = record.name
                self._runs.add((plain_name(record.name), record.index, record.fault))
            self._has_problem |= isinstance(record, Problem)
            yield self._judged(record) if isinstance(record, Finding) and record.counted else record
        if not self._update:
            yield from self._gone()

    def save(self) -> str:
        """Gives a sentence that says what was done. Runs that were not made keep their entries."""
        if self._has_problem or not self._runs:
            return f"{self._path} was not written"
        entries = [known for known in self._known if not self._was_run(known.identity)]
        entries += (Accepted(*key, count) for key, count in self._found.items())
        write_accepted(self._path, entries)
        return f"wrote {plural(len(entries), 'accepted finding')} to {self._path}"

    def _judged(self, finding: Finding) -> Finding:
        identity = identity_of(finding, self._names.get(finding.source, finding.source))
        # How often a stream repeats an oddity is no measure of anything.
        count = 1 if finding.subject == "stream" else finding.count
        self._found[identity, finding.severity] += count
        if identity not in self._has_entries:
            self._borrow_entry(identity)
        if self._update or self._take(identity, finding.severity, count):
            return replace(finding, counted=False, accepted=True)
        return finding

    def _borrow_entry(self, identity: Identity) -> None:
        """Let the finding's worst entry under another scenario count for this one.

        A release may add scenarios, and another seed combines others. But a finding that spreads
        to ordinary answers is worse than it was.
        """
        self._has_entries.add(identity)
        if identity.fault in (None, "plain"):
            return
        sought = _in_any_scenario(identity)
        same = [each for each in self._known if _in_any_scenario(each.identity) == sought]
        if same:
            worst = max(same, key=lambda each: (SEVERITIES.index(each.severity), each.count))
            self._unseen[identity, worst.severity] = worst.count

    def _take(self, identity: Identity, severity: Severity, count: int) -> bool:
        """An entry passes as many findings as it counts, at its severity or a milder one."""
        for allowed in SEVERITIES[SEVERITIES.index(severity) :]:
            taken = min(count, self._unseen[identity, allowed])
            self._unseen[identity, allowed] -= taken
            count -= taken
        return count == 0

    def _gone(self) -> Iterator[Gone]:
        found = {identity for identity, _ in self._found}
        for identity in dict.fromkeys(known.identity for known in self._known):
            if self._was_run(identity) and identity not in found:
                yield Gone(**vars(identity))

    def _was_run(self, identity: Identity) -> bool:
        return (identity.name, identity.index, identity.fault) in self._runs


def _in_any_scenario(identity: Identity) -> Identity:
    # In a check the index numbers the runs of one failure, and elsewhere the streams of a file.
    index = 0 if identity.name == CHECK else identity.index
    return replace(identity, fault=None, index=index)
