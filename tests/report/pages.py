"""Small recordings, and the page that `view` makes of them."""

import json
import re
import subprocess
import sys

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.observation import Observation, Ran
from streamdoctor.model.services import Layout, ServiceResponse
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.runner.saving import save_run
from streamdoctor.runner.subject import Tried
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.subjects.providers import RecordedProvider
from tests import builders

SECOND_IMPORT = ("import", " os", "\n", "import", " sys")

# It stops at the first line, and leaves the response and its span to others.
LEAKY_PROGRAM = """\
import os, httpx
from opentelemetry.sdk.trace import TracerProvider

tracer = TracerProvider().get_tracer("app")
with tracer.start_as_current_span("chat m", attributes={"gen_ai.prompt": "a private " + "prompt"}):
    client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])
    request = client.build_request("POST", "/responses", json={"model": "m", "stream": True})
    response = client.send(request, stream=True)
    lines = response.iter_lines()
    print(next(lines)[:5])
"""


def code_events(*pieces):
    """Event 3 is the first delta, and a snapshot follows the last."""
    item = {"type": "code_interpreter_call", "id": "ci"}
    place, kind = {"item_id": "ci", "output_index": 0}, "response.code_interpreter_call_code"
    code = "".join(pieces)
    done = {**item, "code": code}
    return [
        {"type": "response.created", "response": {"id": "r", "model": "m"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        *({"type": f"{kind}.delta", **place, "delta": piece} for piece in pieces),
        {"type": f"{kind}.done", **place, "code": code},
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {"type": "response.completed", "response": {"id": "r", "output": [done]}},
    ]


def record(path, events, times=None):
    """The request and the headers hold the word `private`."""
    request = {"method": "POST", "url": "http://127.0.0.1/v1/responses?q=private"}
    request |= {"headers": {"x-team": "private"}, "body": '{"input":"private","stream":true}'}
    headers = {"content-type": "text/event-stream", "x-request-id": "private"}
    times = times or [number / 100 for number in range(1, len(events) + 1)]
    texts = [event if isinstance(event, str) else json.dumps(event) for event in events]
    lines = [
        {"kind": "recording", "version": 1},
        {"kind": "request", **request},
        {"kind": "response", "t": 0.001, "status": 200, "headers": headers},
        *(
            {"kind": "chunk", "t": time, "text": f"data: {data}\n\n"}
            for time, data in zip(times, texts, strict=True)
        ),
        {"kind": "end", "t": times[-1], "how": "complete", "chunks": len(events)},
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def streamdoctor(folder, *arguments):
    command = [sys.executable, "-m", "streamdoctor", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def view(path):
    done = streamdoctor(path.parent, "view", path.name, "-o", "page.html")
    assert done.returncode == 0, done.stderr
    return path.parent / "page.html"


def saved_runs(folder):
    (folder / "app.py").write_text(LEAKY_PROGRAM)
    record(folder / "a.jsonl", code_events(*SECOND_IMPORT))
    done = streamdoctor(folder, "replay", "a.jsonl", "-o", "runs", "--", sys.executable, "app.py")
    assert "response-unclosed" in done.stdout, done.stderr
    return folder / "runs"


def data_in(page):
    """The listing, and then each stream."""
    blocks = re.findall(
        r'<script type="application/json"[^>]*>(.*)</script>', page.read_text("utf-8")
    )
    return [json.loads(block) for block in blocks]


def saved_service_run(folder, text, finish="stop", is_broken=False):
    """The provider said "Hello" in Chat Completions, and the service `text` in Vercel's stream."""
    events = [
        {"type": "text-start", "id": "1"},
        {"type": "text-delta", "id": "1", "delta": text},
        {"type": "text-end", "id": "1"},
        {"type": "finish", "finishReason": finish},
    ]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    answer = Answer((Part("text", "Hello"),), finish=None if is_broken else "stop")
    seen = [
        Exchange(call=1, answer=answer, is_broken=is_broken),
        ServiceResponse(status=200, content_type="text/event-stream", body=body),
        Layout(framing="sse", dialect="vercel-ui"),
        Ran(delivery="broken" if is_broken else "whole"),
    ]
    sent = Trace(body=held(Chunks([builders.chat("Hello")]), End("complete")))
    save_run(Tried(RecordedProvider(Scenario(Reading(sent))), Observation(seen)), folder)
    return next(folder.glob("*.run.jsonl"))
