"""What a run does to files and processes stays in its sandbox."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.programs import chat_body
from tests.sandbox.parts import (
    ORDINARY_USER,
    SCENARIOS,
    USERS,
    agent,
    as_argument,
    needs_sandbox,
    outputs,
    run,
    script,
    snapshot,
)

pytestmark = [pytest.mark.slow, needs_sandbox]

CACHING = """
    if not os.path.exists("answer.cache"):
        open("answer.cache", "w").write(say())
    print(open("answer.cache").read())
"""


@USERS
@pytest.mark.parametrize("pace", ["--jobs=2", "--fresh"])
def test_each_run_deletes_rows_from_its_own_copy_of_a_database(tmp_path, user, pace):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("create table orders(id); insert into orders values (1), (2)")
    tool = """
        import sqlite3
        with sqlite3.connect("shop.db") as database:
            print(database.execute("delete from orders").rowcount)
    """
    command, before = agent(tmp_path, tool), (tmp_path / "shop.db").read_bytes()
    ran = run(tmp_path, "check", SCENARIOS, pace, "--json", *command, on=user)
    assert (outputs(ran), ran.err) == (["2"] * 3, "")
    assert (tmp_path / "shop.db").read_bytes() == before
    result = ran.records("result")[-1]
    assert (result["containment"], result["written"]) == ("sandbox", ["shop.db"])


@USERS
def test_a_shell_tool_that_removes_the_home_changes_nothing(tmp_path, user):
    home, work = tmp_path / "home", tmp_path / "work"
    (home / "notes").mkdir(parents=True)
    (home / "notes" / "a.txt").write_text("precious")
    work.mkdir()
    tool = "os.system(what); print(os.path.exists(os.environ['HOME']))"
    command, before = agent(work, tool), snapshot(home)
    arguments = "check", SCENARIOS, "--json", as_argument(f"rm -rf {home}"), *command
    ran = run(work, *arguments, on=user, HOME=str(home))
    assert outputs(ran) == ["False"] * 3
    assert snapshot(home) == before
    assert ran.records("result")[0]["removed"] == ["~"]


def test_the_report_names_the_tools_and_the_files(tmp_path):
    command = agent(tmp_path, "open('log.txt', 'w')")
    reports = [f"--report={name}=report.{name}" for name in ("junit", "sarif", "markdown")]
    ran = run(tmp_path, "check", "--scenario=plain", *reports, *command)
    for text in (ran.out, *(path.read_text() for path in tmp_path.glob("report.*"))):
        assert "tools called: act" in text and "changed in the sandbox only: log.txt" in text


def test_a_cache_neither_answers_a_later_run_nor_keeps_a_made_up_answer(tmp_path):
    ran = run(tmp_path, "check", "--scenario=plain,emoji", "--json", *script(tmp_path, CACHING))
    assert [result["calls"] for result in ran.records("result")] == [1, 1]
    assert not (tmp_path / "answer.cache").exists()


def test_a_cache_that_the_runs_share_fails_the_check(tmp_path):
    ran = run(tmp_path, "check", "--scenario=emoji", "--writable=.", *script(tmp_path, CACHING))
    assert ran.code == 2 and "under `emoji` the program made no call" in ran.err
    assert (tmp_path / "answer.cache").exists()


@pytest.mark.parametrize(
    ("words", "is_real"),
    [
        ("replay chat.sse", True),
        ("replay chat.sse --fault rechunk", False),
        ("replay chat.sse --scenario plain", False),
        ("replay chat.sse --fault rechunk --no-sandbox", True),
        ("diff base.jsonl chat.sse --fault rechunk --update", False),
        ("shrink chat.sse --rule program-failed -o small.sse", False),
    ],
)
def test_only_a_plain_replay_is_the_users_own_run(tmp_path, words, is_real):
    (tmp_path / "chat.sse").write_bytes(chat_body())
    command = script(tmp_path, "print(say()); open('made', 'w'); sys.exit(3)")
    assert run(tmp_path, *words.split(), *command).code in (0, 1)
    assert (tmp_path / "made").exists() == is_real


def test_a_target_is_in_a_sandbox(tmp_path):
    (tmp_path / "chat.sse").write_bytes(chat_body())
    script(tmp_path, "def words():\n    open('made', 'w')\n    yield say()")
    ran = run(tmp_path, "replay", "chat.sse", "--target=app:words", "--python", sys.executable)
    assert ran.code == 0 and not (tmp_path / "made").exists()


@USERS
def test_only_what_is_writable_is_really_written(tmp_path, user):
    (tmp_path / "out, 1:").mkdir()
    command = script(tmp_path, "print(say()); open('out, 1:/a', 'w'); open('b', 'w')")
    ran = run(tmp_path, "check", "--scenario=plain", "--writable=out, 1:", *command, on=user)
    assert ran.code == 0
    assert (tmp_path / "out, 1:/a").exists() and not (tmp_path / "b").exists()


def test_a_writable_file_that_is_saved_by_a_rename_needs_its_folder(tmp_path):
    (tmp_path / "state").touch()
    command = script(tmp_path, "say(); open('new', 'w'); os.replace('new', 'state')")
    ran = run(tmp_path, "check", "--scenario=plain", "--writable=state", *command)
    assert ran.code == 2 and "add --writable with its folder" in ran.err


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--writable=missing", "--writable missing: it does not exist"),
        ("--writable=/", "use --no-sandbox"),
        ("--reach=localhost", "give --reach as HOST:PORT"),
        ("--reach=localhost:99999", "give --reach as HOST:PORT"),
        ("--reach=./app.py", "or a Unix socket"),
    ],
)
def test_a_wrong_path_or_address_gets_one_message(tmp_path, option, message):
    ran = run(tmp_path, "check", option, *script(tmp_path, ""))
    assert ran.code == 2 and message in ran.err and ran.err.count("\n") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to give a file to another user")
def test_a_user_writes_under_a_foreign_folder_and_is_told_of_a_foreign_file(tmp_path):
    work = tmp_path / "theirs" / "ours"
    work.mkdir(parents=True)
    (work / "their.log").touch()
    for path in (work.parent, work / "their.log"):
        path.chmod(0o777)
        os.chown(path, 4321, 4321)
    check = "check", "--scenario=plain", *script(work, "print(say()); open(sys.argv[1], 'w')")
    assert run(work, *check, "our.log", on=ORDINARY_USER).code == 0
    ran = run(work, *check, "their.log", on=ORDINARY_USER)
    assert ran.code == 2 and "cannot change their.log" in ran.err and "--writable" in ran.err
    assert run(work, "check", "--writable=.", *check[1:], "their.log", on=ORDINARY_USER).code == 0


@USERS
def test_a_run_sees_no_other_process_or_disk_and_cannot_change_its_mounts(tmp_path, user):
    with subprocess.Popen(["sleep", "120"]) as outside:
        source = f"""
            import stat
            chat()
            disks = [n for n in os.listdir("/dev") if stat.S_ISBLK(os.lstat("/dev/" + n).st_mode)]
            can_mount = os.system("mount -t tmpfs none . 2>/dev/null") == 0
            can_tune = os.access("/proc/sys/vm/swappiness", os.W_OK)
            print(os.path.exists("/proc/{outside.pid}"), disks, can_mount, can_tune)
        """
        command = script(tmp_path, source)
        ran = run(tmp_path, "check", "--scenario=plain,emoji,crlf", "--json", *command, on=user)
        outside.kill()
    assert outputs(ran) == ["False [] False False"] * 3


def test_a_library_is_compiled_once_and_its_real_folder_stays_as_it_was(tmp_path):
    library = tmp_path / "site-packages" / "library.py"
    library.parent.mkdir()
    library.touch()
    source = """
        compiled = []
        sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))
        import library
        chat(); print(library.__file__ in compiled)
    """
    command = "check", "--scenario=plain,emoji", "--fresh", "--json", *script(tmp_path, source)
    ran = run(tmp_path, *command, PYTHONPATH=str(library.parent), PYTHONDONTWRITEBYTECODE="")
    assert outputs(ran) == ["True", "False"]
    assert list(library.parent.iterdir()) == [library]
