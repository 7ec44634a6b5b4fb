"""Choosing what keeps a program from doing harm: a sandbox, or else the probe."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from streamdoctor.model.errors import CannotContain
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.records import Containment
from streamdoctor.probes import node
from streamdoctor.storage import scratch
from streamdoctor.subjects import attaching, process
from streamdoctor.subjects.access import Access

_APPARMOR_SETTING = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_SIGNS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_TRIAL_SECONDS = 30


def choose(access: Access, command: Sequence[str]) -> Containment:
    """Raises CannotContain if nothing could stop the program, and the user has not allowed that."""
    if access.no_sandbox or access.is_own_run or not command:
        return "none"
    if not why_no_sandbox():
        return "sandbox"
    if not _loads_probe(_interpreter(command)):
        name = Path(command[0]).name
        raise refusal(f"no probe can watch `{name}` from its start")
    return "probe"


@cache
def why_no_sandbox() -> str | None:
    """Make one, to learn whether this system allows it."""
    if sys.platform != "linux":
        return "only Linux has the namespaces for one"
    from streamdoctor.sandbox.handle import CannotSandbox, Sandbox
    from streamdoctor.sandbox.layout import SandboxLayout

    try:
        with scratch.folder() as folder:
            Sandbox(SandboxLayout("/", str(folder))).close()
    except CannotSandbox as cause:
        return str(cause)
    return None


def refusal(because: str, *, has_started: bool = False) -> CannotContain:
    narrower = "; --writable and --reach open one path or address" if has_started else ""
    return CannotContain(
        f"there is no sandbox here ({why_no_sandbox()}), and {printable(shorten(because, 300))}",
        f"{_how_to_allow()}, or add --no-sandbox to run it on your real files and network"
        + narrower,
    )


def _how_to_allow() -> str:
    if sys.platform != "linux":
        return "run streamdoctor on Linux, as in a virtual machine"
    if _APPARMOR_SETTING.exists() and _APPARMOR_SETTING.read_text().strip() == "1":
        return "allow one with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    if any(sign.exists() for sign in _CONTAINER_SIGNS):
        return "allow one by starting this container with --privileged"
    return "allow user namespaces, as with `sudo sysctl user.max_user_namespaces=10000`"


def _interpreter(command: Sequence[str]) -> tuple[str, ...]:
    """Return a command that starts the same Python or Node and does nothing, or else no words."""
    words = [*command]
    if not attaching.is_python(words[0]) and not attaching.is_node(words[0]):
        words = _first_line_of(words[0])
    if words and attaching.is_node(words[0]):
        return words[0], "-e", ""
    if words and attaching.is_python(words[0]) and not attaching.flag_against_probe(words):
        return words[0], "-c", ""
    return ()


def _first_line_of(script: str) -> list[str]:
    """Return the words after its `#!`, without `env`."""
    try:
        with Path(shutil.which(script) or script).open("rb") as file:
            line = os.fsdecode(file.readline(512))
    except OSError:
        return []
    words = line[2:].split() if line.startswith("#!") else []
    return words[1:] if words and Path(words[0]).name == "env" else words


@cache
def _loads_probe(trial: tuple[str, ...]) -> bool:
    """An interpreter may be too old for the probe, or be set up to keep it out."""
    if not trial:
        return False
    with scratch.folder() as folder:
        log = folder / "facts.jsonl"
        environ = os.environ | node.variables(os.environ) | {"PYTHONDONTWRITEBYTECODE": "1"}
        environ |= process.probe_environment(log, allow_network=False, content=True)
        try:
            subprocess.run(
                trial, env=environ, input=b"", capture_output=True, timeout=_TRIAL_SECONDS
            )
        except OSError:
            return True  # The run will say why it cannot start.
        except subprocess.TimeoutExpired:
            return False
        return log.exists()
