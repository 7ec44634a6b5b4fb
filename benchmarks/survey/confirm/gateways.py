"""A gateway between the stored bodies and a plain client of Chat Completions."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, IncompleteRead
from itertools import pairwise
from pathlib import Path

from benchmarks.survey.confirm.comparisons import Comparison
from benchmarks.survey.confirm.running import TIMEOUT_SECONDS, environment
from benchmarks.survey.confirm.server import serving
from benchmarks.survey.subjects import Subject

_CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
_REQUEST = {
    "model": "gpt-4o",
    "messages": [{"role": "user", "content": "What is the weather?"}],
    "tools": [{"type": "function", "function": {"name": "get_weather", "parameters": _CITY}}],
    "stream": True,
    "stream_options": {"include_usage": True},
}
_CALLS = [("call_1", '{"city":"Perth"}'), ("call_2", '{"city":"Troon"}')]
# The system hands out none of these by itself, so one stays free while the gateway starts.
_PORTS = range(19000, 19100)


@dataclass
class ServiceResponse:
    """What the client got, merged as the API's reference says."""

    text: str = ""
    # The id and the arguments of each call, by its index.
    calls: dict[int | None, tuple[str, str]] = field(default_factory=dict)
    finish_reasons: list[str] = field(default_factory=list)
    is_done: bool = False
    error: str | None = None

    @property
    def ending(self) -> str:
        if self.error:
            return f"ends with {self.error}"
        reasons = " and then ".join(self.finish_reasons) or "no finish reason"
        return f"ends with {reasons}, and {'[DONE]' if self.is_done else 'no [DONE]'}"

    def read(self, body: bytes) -> None:
        for line in body.splitlines():
            if line.startswith(b"data:"):
                self._add(line.removeprefix(b"data:").strip().decode())

    def _add(self, data: str) -> None:
        if data == "[DONE]":
            self.is_done = True
            return
        chunk = json.loads(data)
        if "error" in chunk:
            self.error = "an error event"
        for choice in chunk.get("choices", []):
            if choice.get("finish_reason"):
                self.finish_reasons.append(choice["finish_reason"])
            delta = choice.get("delta") or {}
            self.text += delta.get("content") or ""
            for piece in delta.get("tool_calls") or []:
                id, arguments = self.calls.get(piece.get("index"), (piece.get("id"), ""))
                arguments += piece["function"].get("arguments") or ""
                self.calls[piece.get("index")] = id, arguments


def ends_once(relayed: ServiceResponse) -> Comparison:
    is_whole = len(relayed.finish_reasons) == 1 and relayed.is_done and not relayed.error
    return Comparison("a whole answer", relayed.ending, is_whole)


def calls_passed_on(relayed: ServiceResponse) -> Comparison:
    calls = list(relayed.calls.values())
    listed = " and ".join(f"{id} with {arguments or 'nothing'}" for id, arguments in calls)
    sent = "two calls: call_1 for Perth, and call_2 for Troon"
    return Comparison(sent, f"passes on {listed or 'no call'}", calls == _CALLS)


def failure_passed_on(relayed: ServiceResponse) -> Comparison:
    looks_whole = bool(relayed.finish_reasons) and not relayed.error
    got = f"passes on {relayed.text!r}, and {relayed.ending}"
    return Comparison("half an answer", got, not looks_whole)


OF_WHOLE_ANSWERS: dict[str, Callable[[ServiceResponse], Comparison]] = {
    "program-failed": ends_once,
    "terminal-event-repeated": ends_once,
    "tool-call-corrupted": calls_passed_on,
    "tool-arguments-invalid": calls_passed_on,
}
BY_RULE = OF_WHOLE_ANSWERS | {"failure-ignored": failure_passed_on}


@contextmanager
def started(subject: Subject, dialect: str) -> Iterator[Callable[[str], ServiceResponse]]:
    """Gives a function that sends one scenario through the gateway."""
    port = _free_port()
    with serving(dialect, "plain") as provider, tempfile.TemporaryDirectory() as folder:
        options = list(pairwise(subject.check_options))
        path = dict(options)["--through"]
        lines = [value.replace("{upstream}", provider.url) for key, value in options if key == "-H"]
        headers = dict(line.split(": ", 1) for line in lines)

        def relay(scenario: str) -> ServiceResponse:
            provider.scenario = scenario
            provider.requests.clear()
            return _request(port, path, headers)

        with subprocess.Popen(
            subject.command(Path(folder)),
            cwd=folder,
            env=environment(provider.url, folder) | {"PORT": str(port)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as gateway:
            try:
                _wait_until_listening(gateway, port)
                yield relay
            finally:
                gateway.kill()


def _request(port: int, path: str, headers: dict[str, str]) -> ServiceResponse:
    client, relayed = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS), ServiceResponse()
    client.request(
        "POST", path, json.dumps(_REQUEST), headers | {"Content-Type": "application/json"}
    )
    with client.getresponse() as response:
        if response.status != 200:
            return ServiceResponse(error=f"HTTP {response.status}")
        try:
            body = response.read()
        except IncompleteRead as cut:
            body, relayed.error = cut.partial, "a dropped connection"
    relayed.read(body)
    return relayed


def _free_port() -> int:
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"every port in {_PORTS} is taken")


def _wait_until_listening(gateway: subprocess.Popen, port: int) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while gateway.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise OSError(f"{' '.join(gateway.args)} did not listen on port {port}")
