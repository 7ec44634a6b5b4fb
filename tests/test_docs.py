"""The docs' transcripts and examples are run, and their other commands and links are checked."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer

from streamdoctor.cli import reference as options
from streamdoctor.cli.app import app
from streamdoctor.model.settings import Settings
from streamdoctor.report import reference, scenarios
from streamdoctor.report.schema import schema
from streamdoctor.runner.config import load_checks, load_settings

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "samples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(command):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.run(
            command, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, **options
        )

    return run


# A server runs until it is stopped; tests/cli/test_serve.py has it.
TRANSCRIPTS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "console"))
    if "samples/" in block and "streamdoctor serve" not in block and page != TUTORIAL
]


def follow(transcript, shell):
    """Runs each `$ ` line, which must print what is under it. A line of `...` is any lines."""
    status = 0
    for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        ran = shell(f"(exit {status}); {command}")  # So that `echo $?` works.
        pattern = "(?s:.*)".join(map(re.escape, shown.split("...\n")))
        assert re.fullmatch(pattern, ran.stdout), f"$ {command}\n{ran.stdout}"
        status = ran.returncode


@pytest.mark.parametrize("transcript", TRANSCRIPTS)
def test_a_transcript_is_what_the_command_prints(transcript, shell):
    if "| jq" in transcript and not shutil.which("jq"):
        pytest.skip("needs jq")
    follow(transcript, shell)


def test_the_tutorial_goes_from_a_finding_to_a_fix_and_a_gate(shell):
    (quoted,) = blocks(TUTORIAL, "py")
    assert textwrap.indent(quoted, " " * 12) in text_of(ROOT / "samples/programs/weather_agent.py")
    follow("".join(blocks(TUTORIAL, "console")), shell)


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(docs/(\S+\.md)\)", text_of(PAGES[0]).partition("## Manual")[2])
    assert set(listed) == {page.name for page in ROOT.glob("docs/*.md")}


SAMPLE_COMMANDS = re.findall(r"\| `(streamdoctor \w+ samples/(\S+).*)` \|", text_of(PAGES[1]))
LEAKS = {"response-unclosed", "iterator-unclosed", "span-hides-failure"}
# The exit code, and the headings of the diagnostics, that show what samples/README.md says.
SHOWN = {
    "second-import.jsonl": (1, {"code[0]"}),
    "runaway.jsonl": (1, {*LEAKS, "cleanup-skipped"}),
    "response-failed.jsonl": (1, LEAKS),
    "langflow-error.jsonl": (1, {"in-band-error"}),
    "abandoned.watch.jsonl": (0, set()),
    "chat.jsonl": (0, set()),
    "live-chat.jsonl": (0, set()),
}


@pytest.mark.parametrize(("command", "sample"), SAMPLE_COMMANDS)
def test_each_sample_shows_what_it_is_said_to(command, sample, shell):
    ran = shell(command)
    headings = re.findall(r"^\w+\[(\S+)\]:", ran.stdout, re.MULTILINE)
    assert (ran.returncode, set(headings)) == SHOWN[sample]
    assert f"samples/{sample}" in ran.stdout


@pytest.mark.parametrize(
    "example", blocks(ROOT / "docs/testing.md", "python")[-2:], ids=["replay", "watch"]
)
def test_a_python_example_runs(example, shell, save):
    ran = shell(f"python {save('example.py', example).name}")
    assert (ran.returncode, ran.stdout) == (0, "")


def test_the_documented_settings_are_the_defaults(save):
    checks, table = blocks(ROOT / "docs/ci.md", "toml")
    assert list(load_checks(save("pyproject.toml", checks).parent)) == ["agent", "web"]
    assert load_settings(save("pyproject.toml", table).parent) == Settings()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_option_and_link_exists(page):
    for name, words in re.findall(
        rf"streamdoctor ({'|'.join(COMMANDS)}) ([^`|\n]*)", text_of(page)
    ):
        known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        given = re.findall(r"(?<= )--?[a-zA-Z][\w-]*", f" {words}".partition(" -- ")[0])
        assert set(given) <= known | {"--help"}, words
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_generated_pages_are_current():
    assert text_of(ROOT / "docs/options.md") == options.page(), "run `make docs`"
    assert text_of(ROOT / "docs/rules.md") == reference.page(), "run `make docs`"
    assert text_of(ROOT / "docs/scenarios.md") == scenarios.page(), "run `make docs`"
    assert text_of(ROOT / "docs/records.schema.json") == schema(), "run `make docs`"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name, cli):
    assert re.search(rf"^ *(curl .*)?streamdoctor {name} \S", cli(name, "--help").out, re.MULTILINE)


def test_explain_lists_the_rules_and_explains_one(cli):
    assert "  merge-corrupts " in cli("explain").out
    assert "help: append every delta" in cli("explain", "merge-corrupts").out
    assert "did you mean `merge-corrupts`?" in cli("explain", "merge-corrupt").err


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rep", "replay"),
        ("replay x --fault spl", "split-deltas"),
        ("explain resp", "response-unclosed"),
        ("check --scenario index-ab", "index-absent"),
    ],
)
def test_the_shell_completes(typed, offered, cli):
    words = {"COMP_WORDS": f"streamdoctor {typed}", "COMP_CWORD": str(len(shlex.split(typed)))}
    assert cli(env={"_STREAMDOCTOR_COMPLETE": "complete_bash", **words}).out.split() == [offered]
