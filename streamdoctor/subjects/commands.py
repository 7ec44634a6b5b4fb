"""A command that is given as one string."""

import shlex
import sys

from streamdoctor.model.errors import StreamdoctorError


def words_of(command: str) -> tuple[str, ...]:
    """Split it as a shell would, though no shell runs it."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape = ""  # There, a backslash parts the names in a path.
    try:
        return tuple(words)
    except ValueError as error:
        raise StreamdoctorError(f"the command cannot be split into words: {error}") from None
