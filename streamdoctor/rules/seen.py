"""What a stream rule is given."""

from collections.abc import Iterator
from typing import NamedTuple

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.settings import Settings
from streamdoctor.rules.rule import Hit


class Seen(NamedTuple):
    reading: Reading
    settings: Settings

    def noted(self, rule: str) -> Iterator[Hit]:
        """What the importer, the framing or the dialect noted for a rule as it read."""
        if odd := self.reading.oddities.get(rule):
            yield Hit(odd.detail, odd.event or None, odd.count, odd.evidence, odd.severity)
        yield from (Hit(message) for name, message in self.reading.end.flaws if name == rule)
