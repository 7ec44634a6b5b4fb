"""A provider that sends stored bodies, and keeps the requests that it gets."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BODIES = Path(__file__).resolve().parent / "bodies"
# OpenAI sends this chunk only if it is asked to.
_COUNTS_ALONE = re.compile(rb'data: .*"choices":\[\],"usage".*\n\n')


def bodies_for(subject_name: str, dialect: str) -> str:
    """The folder of its bodies. A subject that asks for an object of its own has its own."""
    return subject_name if (BODIES / subject_name).is_dir() else dialect


def body_path(folder: str, scenario: str) -> Path:
    return BODIES / folder / f"{scenario}.sse"


class Provider(ThreadingHTTPServer):
    def __init__(self, folder: str, scenario: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.scenario = scenario
        self.requests: list[dict] = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def next_body(self) -> str:
        has_own_bodies = not self.folder.startswith(("openai-", "anthropic"))
        if self.scenario == "plain" and not (self.requests[0].get("tools") or has_own_bodies):
            return "text"
        if len(self.requests) == 1:
            return self.scenario
        later = f"{self.scenario}.later"
        return later if body_path(self.folder, later).exists() else "text"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Provider

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(json.loads(request))
        name = self.server.next_body()
        body = body_path(self.server.folder, name).read_bytes()
        if b'"get_weather"' not in request:
            body = body.replace(b'"get_weather"', b'"weather"')  # The tool's other name.
        if b'"include_usage"' not in request and not name.startswith("usage"):
            body = _COUNTS_ALONE.sub(b"", body)

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(body), body))
        if name != "cut":
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def serving(folder: str, scenario: str) -> Iterator[Provider]:
    with Provider(folder, scenario) as provider:
        threading.Thread(target=provider.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
