"""However a program is started or installed, the probe is in it, or the true cause is given."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamdoctor.model.settings import Settings
from streamdoctor.probes.python import FACTS_VARIABLE
from streamdoctor.runner.programs import replay_into
from streamdoctor.storage import facts
from streamdoctor.subjects import attaching, process
from streamdoctor.subjects.program import Program
from tests.programs import BOUNDS, PYTHON, Replayed, chat, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

CALL = "import urllib.request; urllib.request.urlopen(URL, json.dumps(BODY).encode()).read()"


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}")


def stated(tmp_path, *command):
    log = tmp_path / "facts.jsonl"
    environ = os.environ | process.probe_environment(log, allow_network=False, content=True)
    command, environ = attaching.attached(command, environ, tmp_path)
    done = subprocess.run(command, env=environ, capture_output=True, text=True)
    return done.stdout, facts.parse(facts.read_log(log))


def replayed(*command, **options):
    program = Program(command=command, bounds=BOUNDS, **options)
    return Replayed(list(replay_into([chat()], [], program, Settings())))


CHILD = "import os, subprocess as s; s.run(['python', 'a.py'], env=os.environ|{'PYTHONPATH':'lib'})"


@pytest.mark.parametrize(
    "command",
    [
        ["env", "PYTHONPATH=lib", PYTHON, "a.py"],
        ["sh", "-ec", f"A=b PYTHONPATH=lib {PYTHON} a.py"],
        ["sh", "run.sh", "a.py"],
        ["./run.sh", "a.py"],
        pytest.param(
            ["make", "-s"], marks=pytest.mark.skipif(not shutil.which("make"), reason="no make")
        ),
        [PYTHON, "-c", CHILD],
    ],
    ids=["env", "shell", "script", "executable", "make", "subprocess"],
)
def test_the_probe_survives_a_pythonpath_that_still_works(tmp_path, command):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "mine.py").write_text("print('found'); raise KeyError")
    (tmp_path / "a.py").write_text("import mine")
    (tmp_path / "run.sh").write_text(f'#!/bin/sh\nexport PYTHONPATH="lib"\n{PYTHON} "$1"\n')
    (tmp_path / "run.sh").chmod(0o700)
    (tmp_path / "Makefile").write_text("export PYTHONPATH := lib\nall:\n\tpython a.py\n")
    output, seen = stated(tmp_path, *command)
    assert output == "found\n" and "uncaught" in [fact.what for fact in seen]


@pytest.mark.parametrize(
    "command, why",
    [
        ([PYTHON, "-BS", "app.py"], "Python was run with -S"),
        (["env", "-u", "PYTHONPATH", PYTHON, "-XIE", "app.py", "-I"], "removed PYTHONPATH"),
    ],
)
def test_the_reason_is_the_one_that_was_observed(tmp_path, command, why):
    write(tmp_path, CALL)
    assert why in replayed(*command).result.not_checked[0]


@pytest.mark.skipif(not shutil.which("curl"), reason="no curl")
def test_a_program_in_another_language_is_said_to_be_one():
    call = """curl -s -d '{"stream": true}' "$OPENAI_BASE_URL/chat/completions" """
    result = replayed("sh", "-c", f"python -c pass; {call}").result
    assert "came from curl, which is not Python" in result.not_checked[0]


@pytest.mark.parametrize(
    "source, error, line, library",
    [
        ("def f():\n    undefined\nf()", "NameError", 2, None),
        (
            "import sys, sdk\nsys.excepthook = lambda *_: None\nsdk.fail()",
            "KeyError",
            3,
            "sdk",
        ),
        ("pass\ndef (", "SyntaxError", 2, None),
    ],
)
def test_an_uncaught_exception_is_placed_before_any_call(
    tmp_path, monkeypatch, source, error, line, library
):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "sdk.py").write_text("def fail(): raise KeyError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    (tmp_path / "a.py").write_text(source)
    (fact,) = (fact for fact in stated(tmp_path, PYTHON, "a.py")[1] if fact.what == "uncaught")
    place = fact.stack[0]
    assert (fact.error, place.file, place.line, fact.library) == (error, "a.py", line, library)


READING = """
    import urllib3
    def lines():
        try:
            yield from urllib3.request("POST", URL, json=BODY, preload_content=False).stream(9)
        finally:
            pass
"""
MAIN = """\
from shop.reading import lines
def main():
    held = lines()
    next(held)
    return iter(())
"""
CONSOLE_SCRIPT = """\
import sys
from shop.cli import run
sys.argv[0] = sys.argv[0].removesuffix(".exe")
sys.exit(run())
"""


@pytest.mark.parametrize("how", ["module", "script", "target", "project"])
def test_an_installed_program_has_the_findings_of_its_checkout(tmp_path, monkeypatch, how):
    def findings():
        if how == "target":
            found = replayed(target="shop.cli:main", python=PYTHON).findings
        else:
            words = {"module": ["-m", "shop"], "script": ["bin/shop"], "project": ["bin/own.py"]}
            found = replayed(PYTHON, *words[how]).findings
        return [(each.rule, each.location, each.blame, each.evidence) for each in found]

    site = tmp_path / "venv" / "site-packages"
    for folder in (tmp_path / "shop", tmp_path / "bin", site / "shop-1.dist-info"):
        folder.mkdir(parents=True)
    write(tmp_path / "shop", READING, name="reading.py")
    files = {
        "shop/__init__.py": "",
        "shop/cli.py": MAIN + "def run(): main()",
        "shop/__main__.py": "from shop.cli import run; run()",
        "bin/shop": CONSOLE_SCRIPT,
        "bin/own.py": "import shop.__main__",
        "pyproject.toml": '[project]\nname = "Shop"' if how == "project" else "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    record = "".join(f"shop/{file.name},,\n" for file in (tmp_path / "shop").iterdir())
    (site / "shop-1.dist-info" / "RECORD").write_text(record)

    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    in_checkout = findings()
    (tmp_path / "shop").rename(site / "shop")
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert "cleanup-skipped" in str(in_checkout) and findings() == in_checkout


@pytest.mark.parametrize(
    "command, cause, detail",
    [
        ("python3.9 app.py", "too-old", "3.9"),
        ("python3.10 -X dev -uI app.py", "flag", "-I"),
        ("python3.10 -m app -I", "unknown", "python3.10"),
        ("python3.10 -WIgnore app.py -S", "unknown", "python3.10"),
    ],
)
def test_only_the_interpreters_own_version_and_flags_explain_no_probe(command, cause, detail):
    words = command.split()
    environ = {"PYTHONPATH": str(process.BOOT), FACTS_VARIABLE: "facts"}
    why = attaching._unprobed(words[0], words, environ)
    assert (why.cause, why.detail) == (cause, detail)


def test_a_lost_variable_or_an_earlier_sitecustomize_is_named(save):
    own = save("lib/sitecustomize.py", "")

    def detail(*folders, **variables):
        environ = {"PYTHONPATH": os.pathsep.join(map(str, folders)), **variables}
        return attaching._unprobed("python", ["python", "app.py"], environ).detail

    assert detail(process.BOOT) == FACTS_VARIABLE
    assert detail(own.parent, process.BOOT, **{FACTS_VARIABLE: "facts"}) == str(own)
    assert detail(process.BOOT, own.parent, **{FACTS_VARIABLE: "facts"}) == "python"
