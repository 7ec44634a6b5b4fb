"""What a rule about a stream is given."""

from collections.abc import Iterator
from typing import NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.records import Severity
from streamdoctor.model.settings import Settings
from streamdoctor.rules.rule import Hit


class Stream(NamedTuple):
    reading: Reading
    settings: Settings

    def noted(self, anomaly: Anomaly, *, milder: Anomaly | None = None) -> Iterator[Hit]:
        """What was noted as the stream was read. A `milder` anomaly alone is a warning."""
        noted = self.reading.anomalies
        seen = [noted[kind] for kind in (anomaly, milder) if kind in noted]
        if seen:
            first, count = seen[0], sum(each.count for each in seen)
            severity: Severity | None = None if anomaly in noted else "warning"
            yield Hit(first.detail, first.event or None, count, first.evidence, severity)
        for kind, detail in self.reading.end.anomalies:
            if kind in (anomaly, milder):
                yield Hit(detail, severity=None if kind is anomaly else "warning")
