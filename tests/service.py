"""A service on the standard library: `python service.py FORMAT [BUG...]`.

FORMAT is a key of FORMATS, or `proxy` for a gateway that passes a chat stream on.
"""

import json
import os
import re
import sys
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

FORMAT, *BUGS = sys.argv[1:]
FORMATS = {
    "sse": {
        "text": lambda text: f"event: token\ndata: {json.dumps({'text': text})}\n\n",
        "done": "event: done\ndata: {}\n\n",
        "error": "event: problem\ndata: {}\n\nevent: done\ndata: {}\n\n",
    },
    "ndjson": {
        "text": lambda text: json.dumps({"piece": text}) + "\n",
        "done": '{"ok": true}\n',
        "error": '{"ok": false}\n',
    },
    "text": {"text": str, "done": "", "error": "\n[Something went wrong]"},
}
writers = []
leaked = []
failures = []
history = []


def chunks(body):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    response = urlopen(Request(url, json.dumps(body).encode()), timeout=30)
    try:
        for line in response:
            if line.startswith(b"data: {"):
                yield json.loads(line[6:])
    finally:
        leaked.append(response) if "leaks" in BUGS else response.close()


def export_span(*, has_error):
    span = {
        "traceId": os.urandom(16).hex(),
        "spanId": os.urandom(8).hex(),
        "name": "chat m",
        "attributes": [{"key": "gen_ai.request.model", "value": {"stringValue": "m"}}],
        "status": {"code": 2 if has_error else 0},
    }
    export = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    url = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces"
    urlopen(Request(url, export, {"content-type": "application/json"}), timeout=30).close()


def own_frames(body):
    frames, finish = FORMATS[FORMAT], None
    request = {"model": "m", "stream": True, "messages": history + body["messages"]}
    pieces = []
    with suppress(OSError, LookupError, ValueError), closing(chunks(request)) as stream:
        for chunk in stream:
            for choice in chunk["choices"]:
                finish = choice.get("finish_reason") or finish
                text = choice["delta"].get("content") or ""
                pieces.append(text)
                if "halves-emoji" in BUGS:
                    units = re.findall(b"..", text.encode("utf-16-le", "surrogatepass"), re.DOTALL)
                    halves = (unit.decode("utf-16-le", "surrogatepass") for unit in units)
                    yield from map(frames["text"], halves)
                    continue
                yield frames["text"](text.strip() if "strips" in BUGS else text)
    if finish and "remembers" in BUGS:
        kept = "".join(map(str.strip, pieces) if "glues" in BUGS else pieces)
        history[:] = [*body["messages"], {"role": "assistant", "content": kept}]
    if not finish and "dies" in BUGS:
        print("giving up", flush=True)
        os._exit(3)
    if not finish:
        failures.append(body)
    if "exports" in BUGS:
        export_span(has_error=not finish and "hides" not in BUGS)
    yield frames["done" if finish or "swallows" in BUGS else "error"]


def proxied_frames(body):
    finish = None
    with closing(chunks(body)) as stream:
        for chunk in stream:
            for choice in chunk.get("choices", []):
                finish = choice.get("finish_reason") or finish
                if "drops-refusal" in BUGS:
                    choice["delta"].pop("refusal", None)
                if "drops-index" in BUGS:
                    for call in choice["delta"].get("tool_calls", []):
                        del call["index"]
            if "drops-usage" in BUGS:
                chunk.pop("usage", None)
            yield f"data: {json.dumps(chunk)}\n\n"
    if not finish and "swallows" in BUGS:
        yield 'data: {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}\n\n'
    if finish or "swallows" in BUGS:
        yield "data: [DONE]\n\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "is-told-its-provider" in BUGS:
            os.environ["OPENAI_BASE_URL"] = self.headers["x-portkey-host"]
        if "refuses" in BUGS or (failures and "cools-down" in BUGS):
            self.send_error(429)
            return
        self.send_response(200)
        self.end_headers()
        writers.append(self.wfile)
        with closing((proxied_frames if FORMAT == "proxy" else own_frames)(body)) as frames:
            for frame in list(frames) if "buffers" in BUGS else frames:
                (writers[-1] if "shares" in BUGS else self.wfile).write(frame.encode())


print("pid", os.getpid(), flush=True)
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
