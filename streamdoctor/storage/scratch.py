"""Private temporary folders. One that a killed streamdoctor left is removed by the next."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from streamdoctor.model.errors import StreamdoctorError, reason

_PREFIX = "streamdoctor-"
# A folder's owner holds a lock on this file for as long as it lives.
_LOCK = "owner.lock"
_TRIAL_BYTES = 16 * 1024


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    """Yield a new folder, by a path with no link in it. Raises StreamdoctorError."""
    with contextlib.ExitStack() as stack:
        try:
            _remove_abandoned(tempfile.gettempdir())
            made = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
            path = Path(stack.enter_context(made)).resolve()
            # It takes its name only once it is locked, or else it would look abandoned.
            draft = path / f"{_LOCK}.draft"
            _lock(stack.enter_context(draft.open("wb")).fileno())
            with contextlib.suppress(PermissionError):  # Windows cannot rename an open file.
                draft.rename(path / _LOCK)
        except OSError as error:
            raise _unusable(error) from None
        yield path


@cache
def lasting_folder() -> Path:
    """Return a folder that is removed when this process exits."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(folder())


def check_room() -> None:
    """Raise StreamdoctorError if the disk is full, since a run's output may then be missing."""
    try:
        with tempfile.TemporaryFile() as trial:
            trial.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        raise _unusable(error) from None


@cache
def _remove_abandoned(parent: str) -> None:
    for lock in Path(parent).glob(f"{_PREFIX}*/{_LOCK}"):
        with contextlib.suppress(OSError), lock.open("rb") as file:
            if lock.parent.lstat().st_uid == os.geteuid():
                _lock(file.fileno())
                shutil.rmtree(lock.parent, ignore_errors=True)


def _lock(descriptor: int) -> None:
    """Raises BlockingIOError if another holds the lock."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _unusable(error: OSError) -> StreamdoctorError:
    where = tempfile.tempdir or os.environ.get("TMPDIR", "")
    return StreamdoctorError(
        f"cannot write to the temporary folder {where}: {reason(error)}; "
        "make room there, or name another in TMPDIR"
    )
