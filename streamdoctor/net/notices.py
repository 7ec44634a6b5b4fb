"""Progress and warnings for whoever runs a server."""

import contextlib
import sys

from streamdoctor.model.excerpt import escaped_for_ci, printable


def say(line: str) -> None:
    """A standard error that is closed or full must not end the streams."""
    with contextlib.suppress(OSError):
        sys.stderr.write(escaped_for_ci(f"streamdoctor: {printable(line)}\n"))
        sys.stderr.flush()
