"""`check --through` on FastAPI services that each have one known bug."""

import json
import os
import subprocess

import pytest

from benchmarks.environments import OFFLINE, python_with
from tests.shared.parts import SHARED
from tests.shared.test_programs import CLI

PINS = "fastapi==0.168.4 uvicorn==0.58.0 openai==3.76.1"
SCENARIOS = "plain,paragraphs,eof,error,runaway,disconnect,concurrent"
ERRORS = {
    "correct.py": set(),
    "swallows_error.py": {"failure-ignored"},
    "bad_newlines.py": {"answer-corrupted"},
    "drops_usage.py": {"usage-wrong"},
    # While it gathers the answer, it does not notice that its client has left.
    "buffers.py": {"stream-buffered", "upstream-left-open"},
    "keeps_reading.py": {"upstream-left-open"},
    "no_close.py": {"response-unclosed", "upstream-left-open"},
}


@pytest.mark.parametrize("name", ERRORS)
def test_a_service_gets_just_its_own_errors(name):
    service = [python_with(PINS), SHARED / "services" / name]
    command = [*CLI, "check", "--json", f"--scenario={SCENARIOS}", "--through=/chat", "--"]
    done = subprocess.run([*command, *service], env=os.environ | OFFLINE, capture_output=True)
    records = map(json.loads, done.stdout.splitlines())
    errors = {each["rule"] for each in records if each.get("severity") == "error"}
    assert (done.returncode, errors) == (int(bool(ERRORS[name])), ERRORS[name]), done.stderr
