"""The programs that are surveyed. The comments at the top of each file describe it.

    # pins: litellm[proxy]==1.114.2      what pip or npm installs; the first is the one surveyed
    # title: LiteLLM proxy               its row in the table; by default, the first pin's name
    # role: gateway                      or instrumentation or application; by default, library
    # check: --through /v1/chat          more options for `streamdoctor check`

A file that ends in .mjs is run by Node, and its comments start with `//`. One that ends in .sh
holds the one command that runs a published application.
"""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import node_modules_with, python_with

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
# Node itself comes from npm, since current libraries ask for a newer one than many machines have.
NODE = "node@26.15.1"

_FIELD = re.compile(r"^(?:#|//) (pins|title|role|check): (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Subject:
    path: Path
    pins: str
    title: str
    version: str
    role: str
    check_options: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_node(self) -> bool:
        return self.path.suffix == ".mjs"

    @property
    def words(self) -> list[str]:
        """Its command, as a user types it."""
        if self.role == "application":
            return shlex.split(self.path.read_text("utf-8"), comments=True)
        return ["node" if self.is_node else "python", self.path.relative_to(ROOT).as_posix()]

    def command(self, folder: Path) -> list[str]:
        """Installs the pins if need be. `folder` is empty, and lasts as long as the run."""
        if self.role == "application":
            scripts = Path(python_with(self.pins)).parent
            return ["env", f"PATH={scripts}{os.pathsep}{os.environ['PATH']}", *self.words]
        if not self.is_node:
            return [python_with(self.pins), str(self.path)]
        # Node looks for a module's imports beside the module.
        (folder / "node_modules").symlink_to(node_modules_with(self.pins))
        node = node_modules_with(NODE) / ".bin" / "node"
        return [str(node), str(shutil.copy(self.path, folder))]


def read_subject(path: Path) -> Subject:
    fields = dict(_FIELD.findall(path.read_text("utf-8")))
    first_pin = fields["pins"].split()[0]
    package, _, version = first_pin.rpartition("==" if "==" in first_pin else "@")
    return Subject(
        path=path,
        pins=fields["pins"],
        title=fields.get("title", package.partition("[")[0]),
        version=version,
        role=fields.get("role", "library"),
        check_options=tuple(shlex.split(fields.get("check", ""))),
    )


def every_subject() -> dict[str, Subject]:
    paths = sorted(path for path in PROGRAMS.iterdir() if path.suffix in (".py", ".mjs", ".sh"))
    return {path.stem: read_subject(path) for path in paths}
