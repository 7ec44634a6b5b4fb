"""A bare `streamdoctor check` runs the checks that a project names."""

import json
import subprocess
import sys

import pytest

from tests.agents import write_agent

SILENT = ('sys.exit("the answer is not whole")', "os.environ.get('TELL') and sys.exit('cut')")


@pytest.fixture
def project(tmp_path):
    """It has a check that fails, and one that passes since it sets a variable."""
    command = json.dumps([*write_agent(tmp_path, SILENT)[:2], "agent.py"])
    both = f"command = {command}\nscenario = ['eof']\nno-sandbox = true\ntool = '*'\n"
    (tmp_path / "streamdoctor.toml").write_text(
        f"[checks.silent]\n{both}accept = 'known.jsonl'\n"
        f"[checks.telling]\n{both}env = {{ TELL = '1' }}\n"
    )
    (tmp_path / "known.jsonl").write_text('{"type": "accepted", "version": 1}\n')
    return tmp_path


def test_each_is_run_in_the_files_folder_and_has_a_report_of_its_own(project):
    (inner := project / "src").mkdir()
    command = [sys.executable, "-m", "streamdoctor", "check", "--report=junit=streams.xml"]
    ran = subprocess.run(command, cwd=inner, capture_output=True, text=True)
    assert ran.returncode == 1 and ran.stdout.count("FAIL") == 1
    assert {path.name for path in inner.iterdir()} == {"streams.silent.xml", "streams.telling.xml"}


def test_one_can_be_named_and_the_command_line_overrules_it(cli, project):
    assert cli("check", "telling").code == 0
    assert cli("check", "silent", "--scenario=plain").code == 0
    assert "did you mean" in cli("check", "silnt").err.lower()


def test_each_json_line_names_its_check(cli, project):
    lines = map(json.loads, cli("check", "--json").out.splitlines())
    named = [(line["check"], line["type"]) for line in lines]
    assert ("silent", "finding") in named and named[-1] == ("telling", "summary")


def test_an_accepted_finding_that_is_gone_is_reported(cli, project):
    assert cli("check", "silent", "--update").code == 0
    gone = cli("check", "silent", "--json", env={"TELL": "1"}).records("gone")
    assert [each["rule"] for each in gone] == ["failure-ignored"]


@pytest.mark.parametrize(
    "table, message",
    [
        ("command = 'a'\nscenarios = 'eof'", "`scenario`"),
        ("command = 'a'\nseed = 'one'", "--seed"),
        ("command = 'a'\nseed = [1]", "`seed` should be one plain value"),
        ("command = 3", "the `command` of `a` should be"),
        ("command = 'a'\nenv = {A = 1}", "the `env` of `a` should be"),
        ("seed = 1", "give it a `command`"),
    ],
)
def test_a_mistake_names_its_file_and_its_check(cli, tmp_path, table, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.streamdoctor.checks.a]\n{table}\n")
    ran = cli("check")
    assert ran.code == 2 and "pyproject.toml" in ran.err and message in ran.err
