"""Finding the folders of other users that lie on the way to what this user can write.

An overlay copies each folder above a file before it writes that file. In an ordinary user's
namespace it cannot copy a folder of another user or group, so a sandbox makes those in advance.
"""

import contextlib
import os
import tempfile
from collections import deque
from functools import cache
from pathlib import Path

# The search is made once, and must stay quick on a large disk.
_MOST_FOLDERS_SEARCHED = 1000
_MOST_FOUND = 100
_SYSTEM_FOLDERS = {"/proc", "/sys", "/dev", "/usr", "/etc", "/lib", "/snap", "/nix"}


def foreign_folders() -> tuple[str, ...]:
    """Return them with parents before their children."""
    usual = (Path.cwd(), Path(os.path.expanduser("~")), Path(tempfile.gettempdir()))
    writable = [*(folder.resolve() for folder in usual), *_writable_among_foreign(str(Path.cwd()))]
    on_the_way = {str(each) for folder in writable for each in (folder, *folder.parents)}
    if not any(map(_is_foreign, on_the_way)):
        return ()
    return tuple(sorted(on_the_way))


@cache
def _writable_among_foreign(working_folder: str) -> list[Path]:
    """Search for foreign folders that are writable, or that hold a folder of this user's."""
    found: list[Path] = []
    waiting = deque(filter(_is_foreign, [*_folders_in(working_folder), "/"]))
    for _ in range(_MOST_FOLDERS_SEARCHED):
        if not waiting or len(found) >= _MOST_FOUND:
            break
        folder = waiting.popleft()
        inner = _folders_in(folder)
        foreign = [each for each in inner if _is_foreign(each)]
        if len(foreign) < len(inner) or os.access(folder, os.W_OK):
            found.append(Path(folder))
        waiting += foreign
    return found


def _folders_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        inner = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
        return [path for path in inner if path not in _SYSTEM_FOLDERS]
    return []


def _is_foreign(path: str) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())
