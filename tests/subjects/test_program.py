import sys

import pytest

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.settings import Bounds
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider


@pytest.mark.parametrize(
    "command, title",
    [
        ("app --api-key q7Zx81kQw7Lm20PpRt55aBcD", "app --api-key REDACTED"),
        ("env MY_TOKEN=r9Yw72jPv6Kn31OoQs44bCdE app", "env MY_TOKEN=REDACTED app"),
        ("app --model claude-haiku-4-5", "app --model claude-haiku-4-5"),
    ],
)
def test_the_title_that_reports_hold_has_no_credential(command, title):
    assert Program(command=tuple(command.split())).title == title


@pytest.mark.parametrize("seconds", [float("nan"), 0])
def test_a_timeout_that_is_no_length_of_time_is_refused(seconds):
    with pytest.raises(StreamdoctorError, match="--timeout must be"):
        Program(command=("app",), bounds=Bounds(program_seconds=seconds))


def test_a_program_with_no_name_is_refused():
    with pytest.raises(StreamdoctorError, match="first word is empty"):
        Program(command=("", "app.py"))


def test_the_rerun_command_keeps_a_zero_that_is_not_the_default():
    program = Program(command=("app",), bounds=Bounds(stall_seconds=0))
    rerun = program.rerun(MadeUpProvider(Plan()))
    assert rerun == "streamdoctor check --scenario plain --stall-seconds 0 -- app"


@pytest.mark.parametrize(
    "installed, chosen", [(["venv", "conda"], "venv"), (["conda"], "conda"), ([], None)]
)
def test_a_target_runs_in_the_active_environment(tmp_path, save, monkeypatch, installed, chosen):
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    pythons = {name: str(save(f"{name}/bin/python", "")) for name in installed}
    assert Program(target="app:tokens")._command()[0] == pythons.get(chosen, sys.executable)
