"""Keeping the probe on PYTHONPATH when a command replaces that, and finding why it did not start.

Nothing is installed or edited. An assignment in the command or in its shell script is extended,
and a Python that is found through PATH is started by a small script that puts the probe back.
"""

import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from streamdoctor.model.facts import Unprobed
from streamdoctor.probes import node
from streamdoctor.probes.python import FACTS_VARIABLE
from streamdoctor.storage.facts import read_log
from streamdoctor.subjects.process import BOOT

if TYPE_CHECKING:
    from streamdoctor.sandbox.handle import Sandbox

_PYTHON = re.compile(r"(?i)(?:python|pypy)(?:(\d)\.(\d+)|\d)?[tw]?(?:\.exe)?")
_OLDEST_PYTHON = (3, 10)
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_LAUNCHERS = (
    *("python", "python3", *(f"python3.{minor}" for minor in range(10, 16))),
    *("pytest", "uv", "uvx", "poetry", "pdm", "hatch", "pipenv"),
)
# Where a shell takes it for an assignment, and not for text to print.
_ASSIGNMENT = re.compile(
    r"""((?:^|[;&|({]|\b(?:export|env|then|else|do|time))[ \t]*(?:\w+=\S*[ \t]+)*PYTHONPATH=)"""
    r"""((?:""|'')?(?=[\s;]|$))?""",
    re.MULTILINE,
)
# A script is passed as one argument, whose length the system limits.
_LONGEST_SCRIPT = 100_000
_SHIM = """\
#!/bin/sh
shims={shims}:
case $PATH in *"$shims"*) PATH=${{PATH%%"$shims"*}}${{PATH#*"$shims"}};; esac
PYTHONPATH={boot}${{PYTHONPATH:+:$PYTHONPATH}}
export PYTHONPATH
exec {real} "$@"
"""


def attached(
    command: Sequence[str], environ: Mapping[str, str], scratch: Path
) -> tuple[list[str], dict[str, str]]:
    """The command and the environment to run, given an environment that has the probe in it."""
    if is_python(command[0]):
        return list(command), dict(environ)
    variables = dict(environ)
    if sys.platform != "win32" and (path := environ.get("PATH")):
        with contextlib.suppress(OSError):
            _write_shims(scratch / "bin", path)
            variables["PATH"] = f"{scratch / 'bin'}{os.pathsep}{path}"
    return list(_extended(command)), variables


def starts_python(command: Sequence[str]) -> bool:
    """It is Python, or a tool that starts one and may have to fetch packages first."""
    return is_python(command[0]) or Path(command[0]).name in _LAUNCHERS


def _extended(command: Sequence[str]) -> Iterator[str]:
    for number, word in enumerate(command):
        if is_python(word):
            yield from command[number:]
            return
        if shell := _shell_command(command[number:], may_be_script=_is_a_program(command, number)):
            yield from shell
            return
        if word.startswith("PYTHONPATH="):
            folders = filter(None, [str(BOOT), word.partition("=")[2]])
            word = f"PYTHONPATH={os.pathsep.join(folders)}"
        yield word


def _is_a_program(command: Sequence[str], number: int) -> bool:
    """The word is what runs, and no argument to it."""
    return all(Path(word).name == "env" or "=" in word for word in command[:number])


def _shell_command(words: Sequence[str], *, may_be_script: bool) -> list[str] | None:
    """The same command with its assignments extended, if it is a shell's."""
    if Path(words[0]).name in _SHELLS:
        for number, word in enumerate(words[1:], 1):
            if re.fullmatch("-[a-z]*c[a-z]*", word) and words[number + 1 :]:
                text = _extended_text(words[number + 1])
                return [*words[: number + 1], text, *words[number + 2 :]]
            if not word.startswith("-"):
                script = _extended_script(word)
                return [*words[:number], "-c", script, *words[number:]] if script else None
    elif may_be_script and os.sep in words[0] and os.access(words[0], os.X_OK):
        script = _extended_script(words[0]) or ""
        shell = script.partition("\n")[0][2:].split() if script.startswith("#!") else []
        if any(Path(word).name in _SHELLS for word in shell):
            return [*shell, "-c", script, *words]
    return None


def _extended_script(path: str) -> str | None:
    """None for a script that needs no change, or that needs to be read from its file."""
    try:
        if not Path(path).is_file() or Path(path).stat().st_size > _LONGEST_SCRIPT:
            return None
        text = Path(path).read_bytes().decode()
    except (OSError, ValueError):
        return None
    if "BASH_SOURCE" in text or "\0" in text or not _ASSIGNMENT.search(text):
        return None
    return _extended_text(text)


def _extended_text(text: str) -> str:
    def extend(assignment: re.Match[str]) -> str:
        is_empty = assignment[2] is not None
        return assignment[1] + shlex.quote(str(BOOT)) + ("" if is_empty else os.pathsep)

    return _ASSIGNMENT.sub(extend, text)


def _write_shims(folder: Path, path: str) -> None:
    names = set(_LAUNCHERS)
    python = shutil.which("python", path=path)
    if python and Path(python).parent.with_name("pyvenv.cfg").exists():
        names.update(script.name for script in Path(python).parent.iterdir())
    folder.mkdir()
    for name in names:
        if real := shutil.which(name, path=path):
            paths = {"shims": folder, "boot": BOOT, "real": Path(real).absolute()}
            quoted = {key: shlex.quote(str(value)) for key, value in paths.items()}
            (folder / name).write_text(_SHIM.format(**quoted))
            (folder / name).chmod(0o700)


def why_unprobed(
    command: Sequence[str], log: Path, port: int, sandbox: "Sandbox | None"
) -> Unprobed | None:
    """Look at the process that is waiting for the stand-in's answer on this port."""
    if is_python(command[0]) and log.exists():
        return None
    probed = {fact.get("pid") for fact in read_log(log)}
    callers = _callers_in(sandbox, port) if sandbox else _callers_among_children(port)
    for caller in callers:
        if caller.pid not in probed:
            return _unprobed(Path(caller.executable).name, caller.words, caller.environ)
    return None


class _Caller(NamedTuple):
    pid: int
    executable: str
    words: Sequence[str]
    environ: Mapping[str, str]


def _callers_among_children(port: int) -> Iterator[_Caller]:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(each.raddr and each.raddr.port == port for each in child.net_connections()):
                yield _Caller(child.pid, child.exe(), child.cmdline(), child.environ())


def _callers_in(sandbox: "Sandbox", port: int) -> Iterator[_Caller]:
    """psutil can read only the machine's own /proc."""
    for folder in sandbox.callers_of(port):
        with contextlib.suppress(OSError):
            words, assignments = (
                os.fsdecode((folder / name).read_bytes()).split("\0")
                for name in ("cmdline", "environ")
            )
            environ = dict(each.partition("=")[::2] for each in assignments)
            yield _Caller(int(folder.name), str((folder / "exe").readlink()), words, environ)


def _unprobed(program: str, words: Sequence[str], environ: Mapping[str, str]) -> Unprobed:
    if is_node(program):
        if not node.is_in(environ.get("NODE_OPTIONS", "")):
            return Unprobed(cause="variable", detail="NODE_OPTIONS")
        if FACTS_VARIABLE not in environ:
            return Unprobed(cause="variable", detail=FACTS_VARIABLE)
        return Unprobed(cause="unknown", detail=program)
    python = _PYTHON.fullmatch(program)
    if not python:
        return Unprobed(cause="not-python", detail=program)
    if python[1] and (int(python[1]), int(python[2])) < _OLDEST_PYTHON:
        return Unprobed(cause="too-old", detail=f"{python[1]}.{python[2]}")
    if flag := flag_against_probe(words):
        return Unprobed(cause="flag", detail=flag)
    folders = environ.get("PYTHONPATH", "").split(os.pathsep)
    if str(BOOT) not in folders:
        return Unprobed(cause="variable", detail="PYTHONPATH")
    if FACTS_VARIABLE not in environ:
        return Unprobed(cause="variable", detail=FACTS_VARIABLE)
    for folder in folders[: folders.index(str(BOOT))]:
        if Path(folder, "sitecustomize.py").exists():
            return Unprobed(cause="shadowed", detail=str(Path(folder, "sitecustomize.py")))
    return Unprobed(cause="unknown", detail=program)


def flag_against_probe(words: Sequence[str]) -> str | None:
    """Return the option in a Python's command line that keeps the probe out, if there is one."""
    return next((f"-{flag}" for flag in _flags(words) if flag in "IES"), None)


def _flags(words: Sequence[str]) -> Iterator[str]:
    """The letters of the interpreter's own options."""
    rest = iter(words[1:])
    for word in rest:
        option = re.fullmatch(r"-([^cmWX]*)([cmWX]?)(.*)", word, re.DOTALL)
        if not option:
            return
        yield from option[1]
        if option[2] in ("c", "m"):
            return
        if option[2] and not option[3]:
            next(rest, None)


def is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(Path(word).name))


def is_node(word: str) -> bool:
    return Path(word).stem in ("node", "nodejs")
