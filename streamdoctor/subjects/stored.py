"""Finding a run's answers again in the files and the SQLite databases that it wrote."""

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from streamdoctor.model import limits
from streamdoctor.model.facts import Stored
from streamdoctor.scenarios.made_up.words import MARKER
from streamdoctor.scenarios.scenario import Scenario

_LARGEST_FILE = 16 * limits.MIB
_MOST_FILES = 500
# How much of a file is kept on each side of the answers in it, and in all.
_MARGIN, _LONGEST_TEXT = 1024, limits.MIB
_SQLITE = b"SQLite format 3\0"
# It stands between two cells, so that they are not taken for one text.
_BETWEEN_CELLS = "\n|\n"


def markers_in(scenario: Scenario) -> re.Pattern[str] | None:
    """Return a pattern for the markers of the made-up texts that were sent, if there were any."""
    texts = (turn.answer.joined("text") for turn in scenario.turns if turn.answer)
    markers = {marker for text in texts for marker in re.findall(MARKER, text.lower())}
    # A text's first marker has a capital letter.
    return re.compile("|".join(sorted(each[1:] for each in markers))) if markers else None


def stored_in(files: Iterable[tuple[str, Path]], markers: re.Pattern[str]) -> Iterator[Stored]:
    """Each file comes with its name for a report, and the path at which it can be read."""
    for name, path in islice(files, _MOST_FILES):
        with contextlib.suppress(OSError):
            text = _text_of(path, markers)
            if places := [found.start() for found in markers.finditer(text)]:
                start = max(0, places[0] - _MARGIN)
                yield Stored(path=name, text=text[start : places[-1] + _MARGIN][:_LONGEST_TEXT])


def _text_of(path: Path, markers: re.Pattern[str]) -> str:
    data = _contents(path)
    if not data.startswith(_SQLITE):
        # Only whole values can be compared, and other binary files may part them.
        return "" if b"\0" in data else data.decode(errors="replace")
    log = Path(f"{path}-wal")
    logged = _contents(log) if log.exists() else b""
    return _cells_of(data, logged) if markers.search((data + logged).decode("latin-1")) else ""


def _contents(path: Path) -> bytes:
    """The program may have left a link or a pipe under any name."""
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        return (
            file.read() if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE else b""
        )


def _cells_of(database: bytes, log: bytes) -> str:
    """It is read from a copy, since SQLite writes to a database as it takes in the log."""
    import sqlite3

    cells: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "db").write_bytes(database)
        Path(folder, "db-wal").write_bytes(log)
        with contextlib.closing(sqlite3.connect(Path(folder, "db"))) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            listing = "select name from sqlite_master where type = 'table' and rootpage > 0"
            with contextlib.suppress(sqlite3.Error):
                for (table,) in connection.execute(listing).fetchall():
                    quoted = table.replace('"', '""')
                    rows = connection.execute(f'select * from "{quoted}"')
                    cells += (cell for row in rows for cell in row if isinstance(cell, str))
    return _BETWEEN_CELLS.join(cells)
