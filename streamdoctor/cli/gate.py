"""`--accept` and `--update`, for the commands that have them."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from streamdoctor.cli.options import refuse
from streamdoctor.model.excerpt import printable
from streamdoctor.model.records import Record


def gate(path: Path | None, update: bool) -> Callable[[Iterable[Record]], Iterable[Record]]:
    """A function that marks the accepted findings among records. A bad file is refused at once."""
    if path is None:
        refuse("writes the file of accepted findings; add --accept FILE", update=update)
        return lambda records: records
    from streamdoctor.runner.accepting import Gate

    opened = Gate(path, update=update)

    def gated(records: Iterable[Record]) -> Iterator[Record]:
        yield from opened.passed_through(records)
        if update:
            print(printable(opened.save()), file=sys.stderr)

    return gated
