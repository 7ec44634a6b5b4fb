"""The probe in a process that does not exit."""

import itertools
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from streamdoctor.model.observation import Observation
from streamdoctor.rules import lifecycle, spans
from streamdoctor.rules.probed.resources import is_all_closed
from streamdoctor.rules.run import Run
from streamdoctor.storage import facts
from streamdoctor.subjects.process import probe_environment
from streamdoctor.subjects.service.probed import ServiceProbe

# Each line of its input is a request, which names the handler.
SERVICE = """
import asyncio, sys, httpx
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())
tracer, client, kept = trace.get_tracer("app"), httpx.AsyncClient(trust_env=False), []

async def call():
    response = await client.send(client.build_request("GET", sys.argv[1]), stream=True)  # opens
    kept.append(chunks := response.aiter_raw())
    await anext(chunks)
    return response

async def correct():
    with tracer.start_as_current_span("request"):
        await (await call()).aclose()

async def closes_late():
    response = await call()
    asyncio.get_running_loop().call_later(0.05, asyncio.create_task, response.aclose())

async def leaks():
    await call()

async def open_span():
    kept.append(tracer.start_span("chat"))  # starts
    await (await call()).aclose()

async def pieces():
    response = await call()
    try:
        yield
    finally:
        await response.aclose()  # cleans

async def suspends():
    kept.append(generator := pieces())
    await anext(generator)

async def reads_on():
    await call()
    kept.append(asyncio.ensure_future(anext(kept[-1])))

async def main():
    with tracer.start_as_current_span("lifetime"):
        print(flush=True)
        while name := (await asyncio.to_thread(input)):
            await globals()[name]()
            print(flush=True)

asyncio.run(main())
"""


class Provider(BaseHTTPRequestHandler):
    numbers = itertools.count(1)

    def do_GET(self):
        self.server.latest = next(self.numbers)
        self.send_response(200)
        self.send_header("x-streamdoctor-call", str(self.server.latest))
        self.end_headers()
        self.wfile.write(b"data: {}\n\n")
        self.rfile.read()


@pytest.fixture(scope="module")
def request_to(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "app.py").write_text(SERVICE)
    probe = ServiceProbe(folder / "facts.jsonl", psutil.pid_exists, grace_seconds=0.5)
    environ = os.environ | probe_environment(
        folder / "facts.jsonl", allow_network=False, content=True
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        command = [sys.executable, "app.py", f"http://127.0.0.1:{provider.server_port}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=environ, **pipes) as service:

            def request(handler):
                probe.begin()
                print(handler, file=service.stdin, flush=True)
                service.stdout.readline()
                return Run(Observation(probe.facts_for([provider.latest], is_all_closed)))

            service.stdout.readline()
            yield request
            service.kill()
        provider.shutdown()


def findings(run):
    """Each rule that fires, with the comment on its line."""
    rules = [lifecycle.response_unclosed, lifecycle.cleanup_skipped, spans.span_never_ended]
    return {
        each.name: hit.evidence[0].rpartition("# ")[2] for each in rules for hit in each.check(run)
    }


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        ("closes_late", {}),
        ("leaks", {"response-unclosed": "opens"}),
        ("open_span", {"span-never-ended": "starts"}),
        ("suspends", {"response-unclosed": "opens", "cleanup-skipped": "cleans"}),
    ],
)
def test_what_is_left_open_belongs_to_its_request_alone(request_to, handler, expected):
    first, second = request_to(handler), request_to("correct")
    assert (findings(first), first.not_checked) == (expected, ())
    assert (findings(second), second.not_checked) == ({}, ())


def test_a_response_that_is_still_being_read_is_no_leak_and_no_pass(request_to):
    run = request_to("reads_on")
    assert findings(run) == {}
    assert "still reading" in run.not_checked[0]


@pytest.mark.parametrize(
    ("attributes", "owner", "stands_for_the_call"),
    [
        ({"http.route": "/chat"}, "opentelemetry", False),
        ({"http.route": "/chat"}, "program", True),
        ({}, "opentelemetry", True),
    ],
)
def test_a_librarys_span_of_the_request_is_not_that_of_the_call(
    attributes, owner, stands_for_the_call
):
    data = {"name": "POST /chat", "attributes": attributes, "status": {"status_code": "UNSET"}}
    stated = [
        {"what": "span-start", "id": "s", "form": "otel", "data": data, "owner": owner},
        {"what": "open", "id": "r", "call": 1, "status": 500, "is_async": True, "is_traced": True},
        {"what": "span-end", "id": "s", "cause": "explicit", "data": data},
        {"what": "bye"},
    ]
    run = Run(Observation(facts.parse(fact | {"pid": 1, "t": 0} for fact in stated)))
    assert bool(list(spans.span_hides_failure.check(run))) == stands_for_the_call


def test_a_leak_is_not_blamed_on_the_server_that_ran_the_handler():
    response = {"id": "r", "libraries": ["uvicorn", "lfx", "openai", "httpx"]}
    stated = [
        {"what": "open", "call": 1, "status": 200, "is_async": True, "is_traced": True, **response},
        {"what": "read", "is_one_call": True, **response},
        {"what": "bye"},
    ]
    run = Run(Observation(facts.parse(fact | {"pid": 1, "t": 0} for fact in stated)))
    assert [hit.blame for hit in lifecycle.response_unclosed.check(run)] == ["lfx"]
