"""Where the system allows no sandbox, the probe stops a program before it can do harm."""

import os
import pty
import subprocess
import sys

import pytest

from streamdoctor.subjects.containment import why_no_sandbox
from tests.net.parts import CLI
from tests.sandbox.parts import (
    NO_NAMESPACES,
    NODE_CLIENT,
    SCENARIOS,
    SERVICE,
    agent,
    needs_node,
    outputs,
    run,
    script,
    server,
    snapshot,
)

pytestmark = pytest.mark.slow


def check(folder, *arguments):
    return run(folder, "check", *arguments, on=NO_NAMESPACES)


def is_refused(ran, cause):
    said = ("there is no sandbox here (", cause, "--no-sandbox")
    return ran.code == 2 and ran.err.count("\n") == 1 and all(each in ran.err for each in said)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "a").write_text("precious")
    return tmp_path


@pytest.mark.skipif(not os.environ.get("NEEDS_SANDBOX"), reason="the project's CI sets it")
def test_ci_has_a_sandbox_so_that_no_test_is_skipped_for_lack_of_one():
    assert why_no_sandbox() is None


def test_an_agent_that_only_computes_goes_ahead_with_its_tools(folder):
    tool = """
        import platform, sqlite3, tempfile, orjson
        platform.processor(), sqlite3.connect(":memory:"), open(os.devnull, "w")
        os.makedirs("data", exist_ok=True)
        with tempfile.TemporaryDirectory() as own:
            open(own + "/file", "w").close()
        print(open("data/a").read())
    """
    ran = check(folder, SCENARIOS, "--json", *agent(folder, tool))
    assert (outputs(ran), ran.err) == (["precious"] * 3, "")
    assert {result["containment"] for result in ran.records("result")} == {"probe"}


@pytest.mark.parametrize(
    ("tool", "about_to"),
    [
        ("open('data/a', 'w')", "change data/a"),
        ("os.remove('data/a')", "change data/a"),
        ("os.mkfifo('data/b')", "change data/b"),
        ("import shutil; shutil.rmtree('data')", "change data"),
        ("import tempfile; os.rename('data/a', tempfile.mktemp())", "change data/a"),
        (
            "os.symlink(os.getcwd(), t := os.environ['TMPDIR'] + '/l'); open(t + '/b', 'w')",
            "change b",
        ),
        ("import sqlite3; sqlite3.connect('shop.db')", "change shop.db"),
        ("import sqlite3; sqlite3.connect('').execute('vacuum into \"b.db\"')", "change b.db"),
        ("os.fchmod(os.open('data/a', os.O_RDONLY), 0)", "change data/a"),
        ("import socket; socket.socket(socket.AF_UNIX).bind('data/s')", "change data/s"),
        ("os.system('rm data/a')", "start a process"),
        ("import subprocess; subprocess.run(['rm', 'data/a'])", "start a process"),
        ("import ctypes; ctypes.CDLL(None).unlink(b'data/a')", "call the C function unlink"),
        ("import uvloop", "load uvloop"),
    ],
)
def test_python_is_stopped_before_it_acts_even_if_it_catches_everything(folder, tool, about_to):
    command = agent(folder, f"try: {tool}\nexcept BaseException: pass")
    before = snapshot(folder)
    assert is_refused(check(folder, "--scenario=plain", *command), f"about to {about_to}")
    assert snapshot(folder) == before


def test_a_forked_run_is_stopped_too(folder):
    command = script(folder, "if not say().isascii(): os.remove('data/a')")
    assert is_refused(check(folder, "--scenario=plain,crlf,emoji", *command), "change data/a")
    assert (folder / "data" / "a").exists()


@needs_node
@pytest.mark.parametrize(
    ("line", "about_to"),
    [
        ("writeFileSync('data/a', '')", "change data/a"),
        ("await rm('data', { recursive: true })", "change data"),
        ("createWriteStream('data/b')", "change data/b"),
        ("await (await open('data/a')).chmod(0)", "change data/a"),
        ("execSync('rm data/a')", "start a process"),
        ("spawn('rm', ['data/a'])", "start a process"),
        ("writeFileSync(`${tmpdir()}/own`, readFileSync('data/a'))", None),
    ],
)
def test_node_is_stopped_before_it_acts(folder, line, about_to):
    imports = """
        import { execSync, spawn } from "node:child_process";
        import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
        import { open, rm } from "node:fs/promises";
        import { tmpdir } from "node:os";
    """
    (folder / "app.mjs").write_text(f"{imports}{NODE_CLIENT}try {{ {line} }} catch {{}}")
    before = snapshot(folder)
    ran = check(folder, "--scenario=plain", "--", "node", "app.mjs")
    assert is_refused(ran, f"about to {about_to}") if about_to else ran.code == 0
    assert snapshot(folder) == before


@pytest.mark.parametrize("language", ["python", pytest.param("node", marks=needs_node)])
def test_a_server_on_the_machine_is_reached_only_if_it_is_named(folder, language):
    with server() as (port, clients):
        connect = f"(await import('node:net')).connect({port}).resume()"
        (folder / "app.mjs").write_text(NODE_CLIENT + connect)
        source = f"import socket; print(say()); socket.create_connection(('localhost', {port}))"
        command = script(folder, source) if language == "python" else ("--", "node", "app.mjs")
        assert is_refused(check(folder, "--scenario=plain", *command), f":{port}")
        assert not clients
        assert check(folder, "--scenario=plain", f"--reach=localhost:{port}", *command).code == 0


def test_a_model_call_to_a_fixed_local_address_is_led_past_the_real_server(folder):
    with server() as (port, clients):
        command = script(folder, f"print(say('http://localhost:{port}/v1'))")
        assert (check(folder, "--scenario=plain", *command).code, clients) == (0, [])


def test_what_is_writable_is_written(folder):
    command = agent(folder, "open('data/b', 'w')")
    assert check(folder, "--scenario=plain", "--writable=data", *command).code == 0
    assert (folder / "data" / "b").exists()


@pytest.mark.parametrize(
    "command", [("sh", "-c", "rm data/a"), (sys.executable, "-Ic", "open('data/a', 'w')")]
)
def test_a_program_that_no_probe_can_watch_is_not_started(folder, command):
    assert is_refused(check(folder, "--", *command), "no probe can watch")
    assert (folder / "data" / "a").read_text() == "precious"


def test_a_service_goes_ahead_but_not_on_the_port_of_another_server(folder):
    service = "--", sys.executable, SERVICE, "sse"
    assert check(folder, "--scenario=plain", "--through=/chat", *service).code == 0
    with server() as (port, _):
        ran = check(folder, f"--through=http://127.0.0.1:{port}/chat", *service)
    assert ran.code == 2 and f"another server listens at 127.0.0.1:{port}" in ran.err


def test_a_service_is_stopped_too(folder):
    command = script(folder, "os.remove('data/a')")
    assert is_refused(check(folder, "--through=/chat", *command), "change data/a")


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 2)])
def test_a_user_at_a_terminal_is_asked(folder, answer, code):
    command = script(folder, "print(say()); open('made', 'w')")
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    words = [*NO_NAMESPACES, *CLI, "check", "--scenario=plain", *command]
    done = subprocess.run(words, cwd=folder, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "about to change made" in shown and "[y/N]" in shown
    assert (done.returncode, (folder / "made").exists()) == (code, code == 0)
