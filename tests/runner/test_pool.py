"""Overlapping runs, held to ones that are alone."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.runner.checking import Check
from streamdoctor.runner.cluster_check import check_on_cluster
from streamdoctor.runner.pool import Pace
from streamdoctor.runner.programs import replay_into
from streamdoctor.runner.shards import Shard
from streamdoctor.subjects.access import Access
from streamdoctor.subjects.program import Program
from tests.agents import SOURCE
from tests.programs import Replayed, chat

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
]

SCENARIOS = ("plain", "interleaved", "whole-calls", "eof")
# It stands for an SDK: most of the modules that the program needs.
SDK = "import email.message, http.client, decimal, random, tempfile, logging\n"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sdk.py").write_text(SDK)


def job(source, scenarios=SCENARIOS, words=("agent.py",), bounds=None, access=None, **options):
    with open("agent.py", "w") as file:  # noqa: PTH123
        file.write(source)
    program = Program(
        command=(sys.executable, *words), bounds=bounds or Bounds(), access=access or Access()
    )
    return Check(program=program, scenarios=scenarios, **options)


def run(source, *args, jobs=None, fresh=False, **options):
    notes = []
    pace = Pace(jobs=jobs, fresh=fresh, notify=notes.append)
    return Replayed(list(job(source, *args, pace=pace, **options).records())), notes


@pytest.mark.parametrize(("jobs", "is_told"), [(None, []), (4, [True])])
def test_runs_with_no_sandbox_that_collide_get_no_false_finding(jobs, is_told, monkeypatch):
    monkeypatch.setattr("streamdoctor.runner.pool.cores", lambda: 4)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hold = f"held = socket.create_server(('127.0.0.1', {port})); time.sleep(0.1)"
    options = {"jobs": jobs, "access": Access(no_sandbox=True), "tools": {"*": None}}
    checked, notes = run(f"import sdk, time\n{SOURCE}{hold}", SCENARIOS[:3], **options)
    assert [each.exit_code for each in checked.results] == [0, 0, 0]
    assert ["alone" in note for note in notes] == is_told


STALLED = """\
import asyncio, os, threading, httpx
URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
BODY = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
async def call(seconds):
    async with httpx.AsyncClient(timeout=None, verify=False) as client:
        await asyncio.wait_for(client.post(URL, json=BODY), seconds)
"""


@pytest.mark.parametrize(
    ("call", "is_unbounded"),
    [
        ("httpx.post(URL, json=BODY, timeout=9000, verify=False)", True),
        ("asyncio.run(call(9000))", True),
        ("asyncio.run(call(1))", False),
        (
            "with httpx.stream('POST', URL, json=BODY, timeout=None, verify=False) as reply:\n"
            "    timer = threading.Timer(1, os._exit, [1]); timer.daemon = True; timer.start()\n"
            "    reply.read()",
            False,
        ),
    ],
)
def test_a_stall_ends_at_once_only_if_nothing_would_wake_the_program(call, is_unbounded):
    # To wait for this bound would take an hour.
    bounds = Bounds(stall_seconds=3600, program_seconds=7200)
    checked, _ = run(STALLED + call, ("stall",), bounds=bounds)
    assert ("consumer-unbounded" in [each.rule for each in checked.findings]) == is_unbounded


def test_ctrl_c_ends_every_run(tmp_path):
    hang = "if len(messages[1]['content']):\n    open('hung', 'a'); __import__('time').sleep(600)"
    job(f"import sdk\n{SOURCE}{hang}")
    words = ["check", "-j2", "--timeout=600", "--scenario=text-beside-call,interleaved,eof"]
    words.append("--writable=.")
    command = [sys.executable, "-m", "streamdoctor", *words, "--", sys.executable, "agent.py"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as checking:
        while not (tmp_path / "hung").exists():
            assert checking.poll() is None
            time.sleep(0.05)
        started = psutil.Process(checking.pid).children(recursive=True)
        os.kill(checking.pid, signal.SIGINT)
        assert b"Traceback" not in checking.communicate(timeout=60)[1]
    assert started
    assert [each for each in started if each.is_running()] == []


def test_shards_and_a_cluster_give_each_scenario_once():
    distributed = pytest.importorskip("distributed")
    shard = Shard.parse("2/2")
    here = list(job(SOURCE, shard=shard).records())
    assert [each.fault for each in Replayed(here).results] == ["interleaved", "eof"]
    options = {"n_workers": 1, "dashboard_address": None, "protocol": "tcp", "host": "127.0.0.1"}
    with distributed.LocalCluster(processes=False, **options) as cluster:
        assert list(check_on_cluster(job(SOURCE, shard=shard), cluster.scheduler_address)) == here


def test_the_parts_of_a_shard_take_its_items_in_turn():
    items = list(range(12))
    assert [part.of(items) for part in Shard.parse("2/3").divided(2)] == [[1, 7], [4, 10]]


@pytest.mark.parametrize("given", ["0/2", "3/2", "1", "a/b"])
def test_a_shard_that_does_not_exist_is_refused(given):
    with pytest.raises(StreamdoctorError, match="give I/N"):
        Shard.parse(given)


def test_a_replay_gives_the_same_records_forked_and_fresh():
    source = f"import sdk\n{SOURCE}"
    program, notes = job(source).program, []
    arguments = [chat()], ["cut", "eof", "error", "malformed", "rechunk"], program, Settings()
    forked = list(replay_into(*arguments, pace=Pace(jobs=2, notify=notes.append)))
    assert forked == list(replay_into(*arguments))
    assert len(Replayed(forked).results) == 5
    assert not notes


def test_deferred_models_are_built_once_for_all_forked_runs():
    source = """
import shutil
import sys
from openai.types import CompletionUsage, Model
from streamdoctor.probes.python import warming
name = "openai.types.completion_usage:CompletionUsage"
assert name not in warming.built_models()
warming.build_models({name, "openai.types.model:Model"})
assert {name, "openai.types.model:Model"} <= set(warming.built_models())
"""
    subprocess.run([sys.executable, "-c", source], check=True)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_node_program_gets_no_note_about_forking():
    source = """
        const body = JSON.stringify({ model: "m", stream: true, messages: [] });
        fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body })
          .then((response) => response.text());
    """
    notes = []
    program, pace = Program(command=("node", "-e", source)), Pace(notify=notes.append)
    job = Check(program=program, scenarios=("plain", "crlf", "comments"), pace=pace)
    assert (len(Replayed(list(job.records())).results), notes) == (3, [])
