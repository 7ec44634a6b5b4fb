import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def records(self, kind):
        return [r for r in map(json.loads, self.out.splitlines()) if r["type"] == kind]


@pytest.fixture
def cli(tmp_path):
    """Runs streamdoctor as a user does, in the test's own folder."""

    def run(*arguments, stdin=b"", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "streamdoctor", *map(str, arguments)],
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            env=os.environ | (env or {}),
            timeout=300,
        )
        ran = Ran(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode())
        assert "Traceback" not in ran.err
        assert "a bug in streamdoctor" not in ran.err
        return ran

    return run


@pytest.fixture
def save(tmp_path):
    """Writes a file in the test's own folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
