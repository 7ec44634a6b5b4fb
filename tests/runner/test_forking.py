"""Runs that are forks of a process with the libraries loaded, held to fresh ones."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from streamdoctor.runner.checking import Check
from streamdoctor.runner.pool import Pace
from streamdoctor.subjects.access import Access
from streamdoctor.subjects.program import Program
from tests.agents import SOURCE
from tests.programs import Replayed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
]

PYTHON = sys.executable
UV = shutil.which("uv", path=str(Path(PYTHON).parent))
SCENARIOS = ("plain", "text-beside-call", "interleaved")
# A library knows whether it was imported ahead of the program.
SDK = "import sys\nis_preloaded = '__main__' in sys.modules and not hasattr(sys, 'has_begun')\n"
TOP = "import sys; sys.has_begun = True\n"
FORKED, FRESH = ["False", "True", "True"], ["False"] * 3


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    install(sdk=SDK)


def install(**sources):
    Path("site-packages").mkdir(exist_ok=True)
    for name, source in sources.items():
        Path("site-packages", f"{name}.py").write_text(source)


def check(before="", after="", command=(PYTHON, "agent.py"), access=None, **pace):
    """Return the results, and the notes. Each output ends with whether `sdk` was preloaded."""
    source = f"{TOP}{before}\nimport sdk\n{SOURCE}\n{after}\nprint(sdk.is_preloaded)\n"
    Path("agent.py").write_text(source)
    notes = []
    job = Check(
        program=Program(command=command, access=access or Access()),
        scenarios=SCENARIOS,
        tools={"*": None},
        pace=Pace(notify=notes.append, **pace),
    )
    return Replayed(list(job.records())).results, notes


def preloaded(results):
    return [each.output.split()[-1] for each in results]


@pytest.mark.parametrize(
    "command",
    [
        (PYTHON, "agent.py"),
        (PYTHON, "-m", "agent"),
        ("./bin/agent",),
        ("sh", "-c", f"cd . && echo hello | {shlex.quote(PYTHON)} agent.py | cat"),
        pytest.param(
            (UV, "run", "--no-project", "--offline", "--python", PYTHON, "python", "agent.py"),
            marks=pytest.mark.skipif(not UV, reason="needs uv"),
        ),
    ],
    ids=["script", "module", "console-script", "shell", "uv"],
)
def test_runs_are_forked_however_python_is_started(command):
    Path("bin").mkdir()
    Path("bin/agent").write_text(f"#!{PYTHON}\nimport runpy\nrunpy.run_path('agent.py')\n")
    Path("bin/agent").chmod(0o755)
    results, notes = check(command=command)
    assert (preloaded(results), notes) == (FORKED, [])


def test_the_rest_of_a_shell_line_runs_each_time_and_never_in_the_server():
    line = f"echo once >> count; echo piped | WORD=set {shlex.quote(PYTHON)} agent.py; echo $?"
    after = "print(input(), os.environ['WORD'], sdk.is_preloaded); sys.exit(7)"
    results, _ = check(after=after, command=("sh", "-c", line), access=Access(no_sandbox=True))
    assert results[-1].output.split()[-4:] == ["piped", "set", "True", "7"]
    runs = len(Path("count").read_text().split())
    Path("count").unlink()
    check(after=after, command=("sh", "-c", line), access=Access(no_sandbox=True), fresh=True)
    # The one more is the trial of a fork.
    assert runs == len(Path("count").read_text().split()) + 1


def test_a_fork_that_dies_of_a_signal_ends_its_command_in_the_same_way():
    results, notes = check(after="sys.stdout.flush(); os.kill(os.getpid(), 15)")
    assert ([each.exit_code for each in results], notes) == ([-15] * 3, [])


@pytest.mark.parametrize(
    "before",
    [
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "file = open('agent.py')",
        "open('log', 'x').close()",
        "import os; os.system('true')",
    ],
)
def test_nothing_that_the_program_does_first_prevents_a_fork(before):
    results, notes = check(before)
    assert (preloaded(results), notes) == (FORKED, [])


def test_a_fork_gives_the_output_of_a_fresh_run():
    install(banner="print('a banner')\n")
    before = (
        "import atexit, random, banner\n"
        "random.seed(1); print(random.random()); atexit.register(print, 'at exit')\n"
        "class Last:\n    def __del__(self, write=__import__('os').write): write(1, b'freed')\n"
        "kept = Last()\n"
    )
    forked, fresh = (check(before, fresh=fresh)[0] for fresh in (False, True))
    assert [each.output.replace("True\nat", "False\nat") for each in forked] == [
        each.output for each in fresh
    ]
    assert "True\nat exit\nfreed" in forked[-1].output


def test_a_library_is_preloaded_with_the_variables_that_the_program_sets_for_it():
    install(settings=SDK + "import os\nmode = os.environ['MODE']\nos.environ['SET'] = 'too'\n")
    before = "import os\nassert 'MODE' not in os.environ\nos.environ['MODE'] = 'x'\nimport settings"
    results, _ = check(before, "print(settings.mode, os.environ['SET'], settings.is_preloaded)")
    assert results[-1].output.split()[-4:] == ["x", "too", "True", "True"]


WORKER = """
import queue, threading
jobs = queue.Queue()
def work():
    while True:
        jobs.get().set()
thread = threading.Thread(target=work, daemon=True)
thread.start()
def call():
    jobs.put(done := threading.Event())
    assert done.wait(30) and thread.is_alive()
"""


@pytest.mark.parametrize(
    ("library", "use", "is_preloaded"),
    [
        (WORKER, "library.call()", True),
        (WORKER + "call()", "library.call()", False),
        ("import tempfile\ntempfile.TemporaryFile().close()", "", True),
        ("open('made', 'w').close()", "open('made')", False),
        ("file = open('agent.py')", "assert library.file.read()", False),
        ("import own", "assert library.own.pid == os.getpid()", False),
    ],
    ids=["thread", "awaited-thread", "removed-file", "written-file", "open-file", "plugin"],
)
def test_only_a_library_that_a_fork_would_spoil_is_left_to_each_run(library, use, is_preloaded):
    Path("own.py").write_text("import os\npid = os.getpid()\n")
    install(library=SDK + library, importer=SDK + "import library")
    after = f"{use}\nprint(library.is_preloaded, importer.is_preloaded)"
    results, notes = check("import library, importer", after)
    assert results[-1].output.split()[-3:] == [str(is_preloaded)] * 2 + ["True"]
    assert ([each.exit_code for each in results], notes) == ([0] * 3, [])


def test_a_program_that_a_fork_changes_is_started_afresh_and_told_why():
    results, notes = check(after="assert not sdk.is_preloaded")
    assert preloaded(results) == FRESH
    assert ["acts differently when it is forked" in note for note in notes] == [True]


def test_an_error_that_only_a_fork_has_is_not_reported():
    results, notes = check(after="assert not (sdk.is_preloaded and messages[1]['content'])")
    assert [each.exit_code for each in results] == [0, 0, 0]
    assert ["only when the program is forked" in note for note in notes] == [True]


def test_the_descendants_of_a_forked_run_with_no_sandbox_end_with_it():
    daemon = (
        "with open('pids', 'a') as pids:\n"
        "    print(os.posix_spawnp('sleep', ['sleep', '60'], os.environ, setsid=True), file=pids)\n"
    )
    results, _ = check(after=daemon, access=Access(no_sandbox=True))
    assert preloaded(results) == FORKED
    assert not any(Path("/proc", pid).exists() for pid in Path("pids").read_text().split())
