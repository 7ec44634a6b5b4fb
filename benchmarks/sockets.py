"""What the proxy's benchmarks share: its process, and plain HTTP on asyncio."""

import asyncio
import contextlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple

HOST = "127.0.0.1"
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"

_CLI = [sys.executable, "-m", "streamdoctor"]
_EVENT = (
    b'data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"m",'
    b'"choices":[{"index":0,"delta":{"content":"%b"},"finish_reason":null}]}\n\n'
)


class Proxy(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int
    folder: Path

    def megabytes(self) -> float:
        return (
            int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024
        )


def event(text: str) -> bytes:
    return _EVENT % text.encode()


def framed(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def request(body: bytes) -> bytes:
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: %b\r\ncontent-length: %d\r\n\r\n"
    return head % (HOST.encode(), len(body)) + body


@contextlib.contextmanager
def recording_proxy(upstream_port: int) -> Iterator[Proxy]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, log = Path(scratch, "calls"), Path(scratch, "log")
        upstream = f"http://{HOST}:{upstream_port}"
        command = [*_CLI, "record", "-o", str(folder), "--upstream", upstream, "--listen", "0"]
        with log.open("wb") as errors, subprocess.Popen(command, stderr=errors) as process:
            try:
                while not (address := re.search(r"listening on \S+:(\d+),", log.read_text())):
                    if process.poll() is not None:
                        sys.exit(f"the proxy did not start: {log.read_text()}")
                    time.sleep(0.01)
                yield Proxy(process, int(address[1]), folder)
            finally:
                process.kill()


def recorded(folder: Path) -> dict[str, tuple[list[bytes], str]]:
    """The chunks and the ending of each recording, by its request's body."""
    from streamdoctor.model.trace import Chunks, End
    from streamdoctor.storage.load import load
    from streamdoctor.storage.sources import find

    found = {}
    for source in find([folder]):
        [trace] = load(source)
        *batches, end = trace.body()
        assert trace.request and isinstance(end, End)
        chunks = [data for batch in batches if isinstance(batch, Chunks) for data in batch.data]
        found[trace.request.body or ""] = chunks, end.how
    return found


@contextlib.asynccontextmanager
async def provider(
    answer: Callable[[str, asyncio.StreamWriter], Awaitable[None]],
) -> AsyncIterator[int]:
    """`answer` gets a request's body, and writes the chunks. Yields the port."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Python 3.11 prints a traceback for each connection whose task ends cancelled.
        ended = OSError, EOFError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                size = int(re.findall(rb"(?i)content-length: (\d+)", head)[0])
                body = await reader.readexactly(size)
                writer.write(HEAD)
                await answer(body.decode(), writer)
                writer.write(END)

    async with await asyncio.start_server(serve, HOST, 0, backlog=2048) as server:
        yield server.sockets[0].getsockname()[1]


async def call(port: int, body: str) -> AsyncIterator[bytes]:
    """Each HTTP chunk of the answer. Raises EOFError or OSError at a cut."""
    reader, writer = await asyncio.open_connection(HOST, port)
    with contextlib.closing(writer):
        writer.write(request(body.encode()))
        await reader.readuntil(b"\r\n\r\n")
        while size := int(await reader.readuntil(b"\r\n"), 16):
            yield (await reader.readexactly(size + 2))[:-2]
