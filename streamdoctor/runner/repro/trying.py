"""Running a written test before it is kept, to see that it fails on the bug."""

import os
import sys
from functools import partial
from pathlib import Path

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


def fails(source: str, path: Path, program: Program) -> bool:
    """Whether its assertion fails. It is run where the program's own runs were."""
    with program.workspace() as workspace:
        draft, home = workspace.scratch / "test.py", workspace.scratch / "home"
        draft.write_text(source, "utf-8")
        home.mkdir()
        command = [sys.executable, "-I", "-c", _DRIVER, *map(str, (draft, path.absolute(), home))]
        start = partial(workspace.start, command, dict(os.environ))
        return process.run(start, _SECONDS).code == _FAILED
