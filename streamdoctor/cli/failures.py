"""`-x` and `--last-failed`, which both need to know the scenarios that fail a check."""

from collections.abc import Iterable, Iterator

from streamdoctor.model.records import Finding, ProgramResult, Record, Severity, fails
from streamdoctor.storage.last_failed import LastFailed


class Failures:
    def __init__(self, fail_on: Severity, stored: LastFailed) -> None:
        self._fail_on, self._stored = fail_on, stored
        self._ran: set[str] = set()
        self.failed: set[str] = set()

    def noted_in(self, records: Iterable[Record]) -> Iterator[Record]:
        """Pass the records on, and store the failures however the check ends."""
        try:
            for record in records:
                if isinstance(record, ProgramResult) and record.fault:
                    self._ran.add(record.fault)
                elif isinstance(record, Finding) and record.fault and self._fails(record):
                    self.failed.add(record.fault)
                yield record
        finally:
            self._stored.update(self._ran, self.failed)

    def _fails(self, finding: Finding) -> bool:
        return finding.counted and fails(finding.severity, self._fail_on)
