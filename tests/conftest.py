import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest
from hypothesis import HealthCheck, settings

from streamdoctor.model.errors import CannotContain

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

LONGEST_SECONDS = 300

# A shell starts a background job with these ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """`check` notes there the scenarios that failed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Where the system allows no sandbox, a test whose program needs one is skipped."""
    try:
        return (yield)
    except CannotContain as refusal:
        pytest.skip(refusal.args[0])


def skip_if_refused(errors):
    if "there is no sandbox here" in errors:
        pytest.skip("its program needs a sandbox")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def records(self, kind):
        return [r for r in map(json.loads, self.out.splitlines()) if r["type"] == kind]


def run_afresh(arguments, folder, stdin, env):
    done = subprocess.run(
        [sys.executable, "-m", "streamdoctor", *arguments],
        cwd=folder,
        input=stdin,
        capture_output=True,
        env=os.environ | env,
        timeout=LONGEST_SECONDS,
    )
    return done.returncode, done.stdout, done.stderr


@pytest.fixture(scope="session")
def run_forked():
    command = [sys.executable, "-m", "tests.launcher"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) as launcher:

        def run(arguments, folder):
            with NamedTemporaryFile() as out, NamedTemporaryFile() as err:
                job = {"arguments": arguments, "cwd": str(folder), "env": dict(os.environ)}
                job |= {"streams": [os.devnull, out.name, err.name], "seconds": LONGEST_SECONDS}
                print(json.dumps(job), file=launcher.stdin, flush=True)
                return int(launcher.stdout.readline()), out.read(), err.read()

        yield run


@pytest.fixture
def cli(tmp_path, run_forked):
    """Runs streamdoctor as a user does, in the test's own folder.

    It is forked after its imports, unless it gets input or variables, or `fresh` is set. Forks
    share a hash seed, so a test that two runs agree needs `fresh`.
    """

    def run(*arguments, stdin=b"", env=None, fresh=False):
        arguments = list(map(str, arguments))
        if stdin or env or fresh:
            code, out, err = run_afresh(arguments, tmp_path, stdin, env or {})
        else:
            code, out, err = run_forked(arguments, tmp_path)
        ran = Ran(code, out.decode(errors="replace"), err.decode())
        skip_if_refused(ran.err)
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
