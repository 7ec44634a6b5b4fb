"""Recording one stream, from a request or from standard input, and echoing it as it arrives."""

import asyncio
import codecs
import os
import re
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.excerpt import printable
from streamdoctor.model.trace import Ending
from streamdoctor.net import signals
from streamdoctor.net.notices import say
from streamdoctor.net.recorder import Recording, public_request
from streamdoctor.net.server import Headers
from streamdoctor.net.upstream import Broken, Caller, Unreachable
from streamdoctor.storage.redact import scrub
from streamdoctor.version import __version__

T = TypeVar("T")

_READ_BYTES = limits.MIB
_CURL_HEAD = re.compile(rb"HTTP/[\d.]+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")
_CURL_NOTES = re.compile(rb"\* |> [A-Z]+ |Note: |\s*% Total|\d\d:\d\d:\d\d\.\d+ ")


@dataclass(frozen=True, kw_only=True)
class Capture:
    """Each way to record returns the exit code."""

    path: Path
    overwrite: bool

    async def request(
        self, url: httpx.URL, headers: Headers, body: bytes | None, *, keep_body: bool
    ) -> int:
        method = "GET" if body is None else "POST"
        defaults = {"user-agent": f"streamdoctor/{__version__}", "accept": "*/*"}
        if body is not None:
            defaults["content-type"] = "application/json"
        headers = headers + [item for item in defaults.items() if item[0] not in dict(headers)]
        public, secrets = public_request(
            method, str(url), headers, body or b"", keep_body=keep_body
        )

        async def copy(recording: Recording, echo: _Echo) -> None:
            async with caller.call(method, url, headers, body or b"") as reply:
                recording.response(reply.status, reply.headers)
                await reply.copy(partial(_pass_on, recording, echo))

        async with Caller() as caller:
            recording = Recording(self.path, public, _report)
            recording.open(secrets, overwrite=self.overwrite)
            return await _record(recording, secrets, copy)

    async def standard_input(self) -> int:
        if sys.stdin is None or sys.stdin.isatty():
            raise StreamdoctorError("nothing is piped to standard input; try `curl -N URL | ...`")
        recording = Recording(self.path, None, _report)
        try:
            recording.open(frozenset(), overwrite=self.overwrite)
        except StreamdoctorError as error:
            # The stream is already under way, so it goes on as it would through `tee`.
            _report(error)
        return await _record(recording, frozenset(), _copy_standard_input)


def _report(error: StreamdoctorError) -> None:
    say(f"error: {error}")


async def _record(
    recording: Recording,
    secrets: frozenset[str],
    copy: Callable[[Recording, "_Echo"], Awaitable[None]],
) -> int:
    copying = asyncio.ensure_future(copy(recording, _Echo()))
    code = 0

    def interrupt(number: int) -> None:
        nonlocal code
        code = signals.KILLED_BY + number
        copying.cancel()

    how: Ending = "complete"
    detail = None
    with signals.on_stop(interrupt):
        try:
            await copying
        except asyncio.CancelledError:
            how = "interrupted"
        except Broken as error:
            how, detail = "cut", scrub(str(error), secrets)
            say(f"warning: {detail}")
        except BrokenPipeError:
            how = "client-left"
        except OSError as error:
            how, code = "interrupted", 2
            say(f"error: cannot pass the stream on: {reason(error)}")
        except (Unreachable, _Unsafe):
            recording.discard()
            raise
        recording.end(how, detail)
        recording.close_if_better(how)
    if not recording.is_sound:
        return code or 2
    say(recording.summary(how))
    return code


class _Unsafe(StreamdoctorError):
    """Recording the input could put a credential on disk."""


class _Echo:
    """Standard output gets the exact bytes, unless it is a terminal that they could act on."""

    def __init__(self) -> None:
        self._descriptor = sys.stdout.fileno()
        self._is_terminal = os.isatty(self._descriptor)
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    async def write(self, data: bytes) -> None:
        if self._is_terminal:
            lines = self._decoder.decode(data).replace("\r\n", "\n").split("\n")
            text = "\n".join(map(printable, lines))
            data = text.encode(sys.stdout.encoding, "backslashreplace")
        while data:
            written = await _blocking(os.write, self._descriptor, data)
            data = data[written:]


async def _pass_on(recording: Recording, echo: _Echo, data: bytes) -> None:
    recording.chunk(data)
    await echo.write(data)


async def _copy_standard_input(recording: Recording, echo: _Echo) -> None:
    data = await _read()
    if _CURL_NOTES.match(data):
        raise _Unsafe("the input has curl's notes, which may hold credentials; leave out 2>&1")
    data = await _past_curl_heads(data, recording, echo)
    while data:
        await _pass_on(recording, echo, data)
        data = await _read()


async def _past_curl_heads(data: bytes, recording: Recording, echo: _Echo) -> bytes:
    """`curl -i` starts with headers. As part of the body they would escape the allow-list."""
    last = None
    while data.startswith(b"HTTP/"):
        if head := _CURL_HEAD.match(data):
            last = head
            await echo.write(head[0])
            data = data[head.end() :] or await _read()
        elif len(data) <= limits.REQUEST_HEAD_BYTES and (more := await _read()):
            data += more
        else:
            raise _Unsafe("the input starts with HTTP headers that never end")
    if last:
        fields = (line.partition(":") for line in last[2].decode("latin-1").split("\n"))
        recording.response(int(last[1]), [(name, value.strip()) for name, _, value in fields])
    return data


async def _read() -> bytes:
    return await _blocking(os.read, sys.stdin.fileno(), _READ_BYTES)


async def _blocking(function: Callable[..., T], *arguments: object) -> T:
    """Like `asyncio.to_thread`, but a call that never returns does not hold up the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except OSError as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
