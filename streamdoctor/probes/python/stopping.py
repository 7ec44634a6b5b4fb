"""Where there is no sandbox, ending the program just before it does what could not be undone.

Python announces each write, child process and connection to an audit hook. Native code announces
nothing, so the program is also stopped when it loads any that is not known to only compute.
"""

import functools
import os
import sys
from collections.abc import Iterable
from os import _exit  # Taken before the probe wraps it.
from typing import Any, NoReturn

from . import STOPPED_SUFFIX, effects, log
from .patching import observe, when_imported

# For each event, the positions of the arguments that name what it changes.
_CHANGED_PATHS = {
    **dict.fromkeys(("os.chmod", "os.chown", "os.chflags", "os.utime", "os.truncate"), (0,)),
    **dict.fromkeys(("os.setxattr", "os.removexattr", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.rename", "os.link"), (0, 1)),
    "os.symlink": (1,),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_HARMLESS_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty")
# Parsers, codecs and the like, which the SDKs, HTTP clients and web frameworks use.
_ONLY_COMPUTE = frozenset(
    {"pydantic", "pydantic_core", "jiter", "orjson", "ujson", "simplejson", "msgspec", "msgpack"}
    | {"ormsgpack", "yaml", "_yaml", "tomli", "regex", "tiktoken", "numpy", "fastavro", "rpds"}
    | {"aiohttp", "multidict", "yarl", "frozenlist", "propcache", "httptools", "websockets"}
    | {"charset_normalizer", "zstandard", "_brotli", "cryptography", "_cffi_backend", "xxhash"}
    | {"markupsafe", "wrapt", "greenlet", "uuid_utils", "sqlalchemy", "backports.zstd"}
    | {"google._upb"}
)
# These open files or call C with no announcement.
_SILENT_MODULES = ("_dbm", "_gdbm", "_tkinter", "cffi")
_HARMLESS_C_FUNCTIONS = ("Py", "pthread_", "gnu_get_libc_", "prctl", "waitid", "CF", "Sec")

_writable: list[str] = []
# The file that tells streamdoctor why the program was stopped. Empty while nothing is stopped.
_report = ""


def begin(facts_path: str, writable: Iterable[str]) -> None:
    global _report
    _writable[:] = writable
    _report = facts_path + STOPPED_SUFFIX
    _install()


@functools.cache
def _install() -> None:
    sys.addaudithook(_on_audit)
    for name in ("mkfifo", "mknod"):
        if hasattr(os, name):
            observe(os, name, before=lambda path, *_: _check_write(path))
    when_imported(
        {
            "readline": _patch_readline,
            "multiprocessing.util": _patch_multiprocessing,
            "sqlite3.dbapi2": _patch_sqlite,
        }
    )


def stop(about_to: str) -> NoReturn:
    """`about_to` completes "it was about to"."""
    log.options = None
    try:
        # streamdoctor may read it as soon as it has its name.
        with open(f"{_report}.draft", "w", encoding="utf-8", errors="replace") as file:
            file.write(about_to)
        os.replace(file.name, _report)
    finally:
        _exit(1)


def is_on() -> bool:
    return bool(_report and log.options)


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if not is_on():
        return
    if event == "open":
        if args[2] & _WRITING:
            _check_write(args[0])
    elif event == "import":
        _check_module(args[0], is_native=args[1] is not None)
    elif event in _CHANGED_PATHS:
        for position in _CHANGED_PATHS[event]:
            name = args[position]
            _check_write(f"/dev/fd/{name}" if isinstance(name, int) else name)
    elif event == "socket.bind":
        if isinstance(args[1], str) and not args[1].startswith("\0"):
            _check_write(args[1])
    elif event == "os.mkdir":
        if not os.path.isdir(args[0]):
            _check_write(args[0])
    elif event in ("os.remove", "os.rmdir"):
        # The whole of an `rmtree` was checked as it began, and its steps name no whole path.
        if sys._getframe(1).f_globals.get("__name__") != "shutil" or args[1] in (-1, None):
            _check_write(args[0])
    elif event == "sqlite3.connect":
        if database := effects.writable_database(args[0]):
            _check_write(database)
    elif event in effects.SPAWNS:
        if not effects.is_asking_the_system():
            stop("start a process")
    elif event in ("os.kill", "os.killpg"):
        if args[1] and args[0] != os.getpid():
            stop("signal another process")
    elif event == "ctypes.dlsym" and not str(args[1]).startswith(_HARMLESS_C_FUNCTIONS):
        stop(f"call the C function {args[1]}, which the probe cannot watch")


def _check_write(name: Any) -> None:
    if isinstance(name, int) or os.fsdecode(name) in _HARMLESS_DEVICES:
        return
    folder, last = os.path.split(os.path.abspath(os.fsdecode(name)))
    # Some changes act on a link, and others on what it leads to.
    link = os.path.join(os.path.realpath(folder), last)
    is_descriptor = folder == "/dev/fd"
    for path in {os.path.realpath(link)} | (set() if is_descriptor else {link}):
        if not any(os.path.join(path, "").startswith(os.path.join(each, "")) for each in _writable):
            stop(f"change {effects.shown(path)}")


def _check_module(name: str, *, is_native: bool) -> None:
    words = name.split(".")
    is_known = words[0] in sys.stdlib_module_names or name.endswith("__mypyc")
    only_computes = words[0] in _ONLY_COMPUTE or ".".join(words[:2]) in _ONLY_COMPUTE
    if words[0] in _SILENT_MODULES or (is_native and not is_known and not only_computes):
        stop(f"load {words[0]}, whose native code the probe cannot watch")


def _patch_readline(readline: Any) -> None:
    def check_history(*arguments: Any) -> None:
        paths = [each for each in arguments if not isinstance(each, int | None)]
        _check_write(paths[0] if paths else os.path.expanduser("~/.history"))

    for name in ("write_history_file", "append_history_file"):
        if hasattr(readline, name):
            observe(readline, name, before=check_history)


def _patch_sqlite(sqlite: Any) -> None:
    """`ATTACH` and `VACUUM INTO` open another file, even from a database in memory."""

    def authorize(action: int, name: str | None, *_: object) -> int:
        if action == sqlite.SQLITE_ATTACH and name is None:
            stop("attach a database")  # Its name is a parameter, which is not shown here.
        if action == sqlite.SQLITE_ATTACH and (database := effects.writable_database(name)):
            _check_write(database)
        return int(sqlite.SQLITE_OK)

    observe(sqlite, "connect", after=lambda connection, *_: connection.set_authorizer(authorize))


def _patch_multiprocessing(util: Any) -> None:
    observe(util, "spawnv_passfds", before=lambda *_: stop("start a process"))
