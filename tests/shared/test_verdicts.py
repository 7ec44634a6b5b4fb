"""The programs in ../shared whose right verdict is known. The published ones need ALL_OBSERVED."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.shared.parts import SHARED

FOLDERS = ["verdicts", "apps"] if os.environ.get("ALL_OBSERVED") else ["verdicts"]
CASES = [
    (folder, name)
    for folder in FOLDERS
    for name in tomllib.loads((SHARED / folder / "cases.toml").read_text(encoding="utf-8"))
]


@pytest.mark.skipif(os.geteuid() != 0, reason="each case has a network of its own, made by root")
@pytest.mark.parametrize("folder, name", CASES)
def test_a_program_gets_its_verdict(folder, name):
    tools = Path(sys.executable).parent
    named = {"STREAMDOCTOR": tools / "streamdoctor", "UV": tools / "uv", "PYTHON": sys.executable}
    command = [sys.executable, "check-verdicts", folder, name]
    ran = subprocess.run(
        command, cwd=SHARED, env=os.environ | named, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
