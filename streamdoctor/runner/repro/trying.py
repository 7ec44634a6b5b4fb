"""Running a written test before it is kept, to see that it fails, and what it would change."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamdoctor.model.facts import Contained
from streamdoctor.subjects import process
from streamdoctor.subjects.program import Program

_FAILED = 10
_SECONDS = 150
# It is given the source, the path that the test is to have, and a folder for the command's home.
_DRIVER = f"""\
import pathlib, sys
source, path, home = map(pathlib.Path, sys.argv[1:])
names = {{"__file__": str(path)}}
exec(source.read_text("utf-8"), names)
names["ACCEPT_EFFECTS"] = True
try:
    names[path.stem](home)
except AssertionError:
    sys.exit({_FAILED})
"""


class TestOutcome(NamedTuple):
    has_failed: bool
    # What it did beyond its own temporary folder.
    contained: Contained


def outcome_of(source: str, path: Path, program: Program) -> TestOutcome:
    """It is run where the program's own runs were."""
    with program.workspace() as workspace:
        draft, home = workspace.scratch / "test.py", workspace.scratch / "home"
        draft.write_text(source, "utf-8")
        home.mkdir()
        command = [sys.executable, "-I", "-c", _DRIVER, *map(str, (draft, path.absolute(), home))]
        exit = process.run(partial(workspace.start, command, dict(os.environ)), _SECONDS)
        return TestOutcome(exit.code == _FAILED, workspace.contained((), exit.errors))
