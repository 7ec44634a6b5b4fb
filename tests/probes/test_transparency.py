"""The probe changes nothing but what it is meant to refuse, and says what it could not see."""

import os
import subprocess

import pytest

from streamdoctor.model.records import Lifecycle
from streamdoctor.storage.facts import read_log
from streamdoctor.subjects import process
from tests.programs import PYTHON, replay

READ = """
    import httpx
    with httpx.stream("POST", URL, json=BODY) as response:
        response.read()
"""


def probed(tmp_path, source, *, allow_network=False, content=True, **variables):
    environ = os.environ | variables
    facts = tmp_path / "facts.jsonl"
    environ |= process.probe_environment(
        facts, allow_network=allow_network, content=content, environ=environ
    )
    done = subprocess.run([PYTHON, "-c", source], env=environ, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout, read_log(facts)


def test_objects_die_when_they_would_without_the_probe(tmp_path):
    source = """
        import asyncio, gc, httpx2
        gc.disable()
        class Local:
            def __del__(self):
                print("freed")
        async def lines(client):
            local = Local()
            async with client.stream("POST", URL, json=BODY) as response:
                async for line in response.aiter_lines():
                    yield line
        async def read(client):
            local = Local()
            return [line async for line in lines(client)]
        async def main():
            await read(httpx2.AsyncClient())
            print("returned")
        asyncio.run(main())
    """
    assert replay(tmp_path, source).result.output == "freed\nfreed\nreturned\n"


def test_the_probe_runs_no_method_of_an_exception(tmp_path):
    source = """
        class Broken(Exception):
            def __str__(self):
                print("printed")
            __repr__ = __str__
        with contextlib.suppress(Broken):
            raise Broken
    """
    replayed = replay(tmp_path, READ, source, faults=["eof"])
    assert (replayed.rules, replayed.result.output) == (["failure-ignored"], "")


def test_finalizers_still_work_while_the_interpreter_is_torn_down(tmp_path):
    source = """if True:
        import os, sys, urllib3
        class Last:
            def __del__(self, audit=sys.audit, write=os.write, response=urllib3.HTTPResponse()):
                audit("anything")
                response.close()
                write(1, b"finalized")
        sys.last = Last()
    """
    assert probed(tmp_path, source)[0] == "finalized"


def test_a_task_that_is_done_at_once_is_not_asked_for_its_coroutine(tmp_path):
    source = """if True:
        import asyncio
        class Eager(asyncio.Future):
            def get_coro(self): print("asked")
        def at_once(loop, coroutine):
            coroutine.close()
            (task := Eager()).set_result(None)
            return task
        loop = asyncio.new_event_loop()
        loop.set_task_factory(at_once)
        loop.create_task(asyncio.sleep(0))
        loop.close()
    """
    assert probed(tmp_path, source)[0] == ""


def test_a_debuggers_trace_function_is_left_in_place(tmp_path):
    before = "def debugger(*_): pass\nsys.settrace(debugger)\n"
    replayed = replay(tmp_path, before, READ, "print(sys.gettrace() is debugger)")
    assert replayed.result.output == "True\n"


def test_a_shadowed_sitecustomize_still_runs_and_the_path_is_as_it_was(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("marker = 'theirs'")
    source = "import sitecustomize, sys; print(sitecustomize.marker, 'boot' in str(sys.path))"
    output, facts = probed(tmp_path, source, PYTHONPATH=str(tmp_path))
    assert output == "theirs False\n"
    assert [fact["what"] for fact in facts if fact["what"] != "secrets"] == ["hello", "bye"]


@pytest.mark.parametrize("allow_network", [False, True])
def test_only_loopback_is_allowed_during_a_replay(tmp_path, allow_network):
    # These raise the audit event alone. No socket is made, and no name is looked up.
    source = """if True:
        import sys
        for host in "127.0.0.1", "::1", "localhost", "192.0.2.1", "localhost.example":
            for event in ("socket.connect", None, (host, 80)), ("socket.getaddrinfo", host, 80):
                try:
                    sys.audit(*event)
                except ConnectionRefusedError:
                    print(host)
    """
    output, _ = probed(tmp_path, source, allow_network=allow_network)
    assert output.split() == (
        [] if allow_network else ["192.0.2.1"] * 2 + ["localhost.example"] * 2
    )


@pytest.mark.parametrize("content", [False, True])
def test_the_facts_of_real_traffic_hold_no_key_and_no_content(tmp_path, content):
    source = """if True:
        import os
        from opentelemetry import trace
        attributes = {
            "gen_ai.request.model": "m-1",
            "gen_ai.input.messages": "my diagnosis",
            "name": "with " + os.environ["SOME_API_KEY"],
        }
        trace.get_tracer("app").start_span("chat", attributes=attributes).end()
    """
    _, facts = probed(tmp_path, source, content=content, SOME_API_KEY="0123456789abcdef")
    assert "m-1" in str(facts) and ("0123456789abcdef" in str(facts)) == content
    assert ("my diagnosis" in str(facts)) == content


UNKNOWN_CLIENT = r"""
    import socket, urllib.parse
    url = urllib.parse.urlsplit(URL)
    with socket.create_connection((url.hostname, url.port)) as connection:
        head = f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: 2\r\n\r\n"
        connection.sendall(head.encode() + b"{}")
        connection.recv(100)
"""


@pytest.mark.parametrize(
    "source, flags, why",
    [
        (READ, ["-I"], "the probe did not start: Python was run with -I"),
        (UNKNOWN_CLIENT, [], "1 call came from a client that the probe cannot see"),
    ],
    ids=["isolated", "socket"],
)
def test_what_cannot_be_watched_is_not_checked(tmp_path, source, flags, why):
    replayed = replay(tmp_path, source, flags=flags)
    assert [finding.rule for finding in replayed.findings] == ["not-checked"]
    assert replayed.result.lifecycle == Lifecycle(None, None, None)
    assert why in replayed.result.not_checked[0]
