import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.subjects import children, process
from tests.net.parts import PATIENCE, eventually, started
from tests.programs import chat_body, replay

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")

# An orphan in a session of its own, with no variable by which to know it.
DAEMON = "(env -i setsid sleep 120 >/dev/null 2>&1 & echo $!)"


def run(command, environ=os.environ, seconds=PATIENCE):
    return process.run(partial(children.start, command, environ), seconds, process.Running())


def shell(script, seconds=PATIENCE):
    return run(["sh", "-c", script], seconds=seconds)


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def written(path):
    return eventually(lambda: path.exists() and path.read_text())


def test_a_daemon_ends_with_the_program_that_started_it():
    exit = shell(f"{DAEMON}; exit 3")
    assert exit.code == 3 and not is_running(exit.output)


def test_a_daemon_ends_when_the_time_is_up():
    exit = shell(f"{DAEMON}; sleep 120", seconds=1.5)
    assert exit.code is None and not is_running(exit.output)


def test_the_time_may_have_no_limit():
    assert shell("exit 3", seconds=float("inf")).code == 3


def test_a_run_ends_only_its_own_descendants(tmp_path):
    pid, go = tmp_path / "pid", tmp_path / "go"
    os.mkfifo(go)
    with ThreadPoolExecutor(9) as pool:
        long = pool.submit(shell, f"{DAEMON} > {pid}; cat {go}")
        daemon = written(pid)
        short = list(pool.map(shell, [DAEMON] * 8))
        survived = is_running(daemon)
        go.write_text("")
    assert survived and long.result().code == 0
    assert not any(map(is_running, [daemon, *(exit.output for exit in short)]))


def test_the_program_gets_its_exact_environment_and_the_usual_signals():
    assert run(["/usr/bin/env"], {"A": "1"}).output == "A=1\n"
    assert shell("kill -PIPE $$").code == -signal.SIGPIPE
    assert shell("kill -TERM 0").code == -signal.SIGTERM


def test_a_program_that_cannot_start_is_named():
    with pytest.raises(StreamdoctorError, match="cannot run no-such-program: No such file"):
        run(["no-such-program"])


def test_on_other_systems_the_process_group_ends(monkeypatch):
    monkeypatch.setattr(children, "sys", SimpleNamespace(platform="darwin"))
    exit = shell("sleep 120 & echo $!")
    assert exit.code == 0
    eventually(lambda: not is_running(exit.output))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("replay", name) for name in ("SIGINT", "SIGHUP", "SIGKILL")),
        *(("record", name) for name in ("SIGTERM", "SIGQUIT", "SIGKILL")),
    ],
)
def test_a_signal_to_streamdoctor_ends_every_descendant(tmp_path, save, command, name):
    save("chat.sse", chat_body())
    options = ["chat.sse"] if command == "replay" else ["-o", "calls"]
    script = f"ulimit -c 0; echo $$ $( {DAEMON} ) > pids; sleep 120"
    with started(command, *options, "--", "sh", "-c", script, cwd=tmp_path) as tool:
        pids = written(tmp_path / "pids").split()
        tool.send_signal(getattr(signal, name))
        assert tool.wait(PATIENCE) != 0
    eventually(lambda: not any(map(is_running, pids)))


def test_output_past_the_limit_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "OUTPUT_BYTES", 4)
    assert not shell("printf 1234").was_cut
    source = "import urllib.request as u; print(u.urlopen(URL, b'{}').read())"
    assert any("only its end" in why for why in replay(tmp_path, source).result.not_checked)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_signal_reaches_the_program_with_or_without_a_keeper(monkeypatch, platform):
    monkeypatch.setattr(children, "sys", SimpleNamespace(**vars(sys) | {"platform": platform}))
    with children.start(["sleep", "120"], os.environ) as child:
        assert child.wait(0.01) is None
        child.send_signal(signal.SIGTERM)
        assert child.wait(PATIENCE) == -signal.SIGTERM
