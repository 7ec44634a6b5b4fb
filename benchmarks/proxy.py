"""The delay that the recording proxy adds to a chunk, beside mitmproxy in streaming mode.

A provider stamps each chunk as it sends it, and the client notes when it arrives. The routes take
turns, and the added delay is a route's median less that of a direct call.
"""

import asyncio
import contextlib
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.environments import python_with
from benchmarks.figures import heading, rounded, state
from benchmarks.sockets import HOST, call, event, framed, provider, recorded, recording_proxy

ROUNDS = 60
CHUNKS = 50
GAP_SECONDS = 0.003

_STREAMING_ADDON = "def responseheaders(flow):\n    flow.response.stream = True\n"


def find_mitmdump() -> str:
    return str(Path(python_with("mitmproxy")).with_name("mitmdump"))


@contextlib.contextmanager
def mitmproxy(upstream_port: int) -> Iterator[int]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        addon = Path(scratch, "stream.py")
        addon.write_text(_STREAMING_ADDON)
        command = [
            *(find_mitmdump(), "--quiet", "--scripts", str(addon)),
            *("--mode", f"reverse:http://{HOST}:{upstream_port}@{HOST}:{port}"),
            *("--set", f"confdir={scratch}", "--set", "onboarding=false"),
        ]
        with subprocess.Popen(command) as process:
            try:
                while not is_listening(port):
                    if process.poll() is not None:
                        sys.exit("mitmproxy did not start")
                    time.sleep(0.05)
                yield port
            finally:
                process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as attempt:
        return attempt.connect_ex((HOST, port)) == 0


async def measure() -> bool:
    sent: dict[str, list[bytes]] = {}

    async def answer(body: str, writer: asyncio.StreamWriter) -> None:
        chunks = sent[body] = []
        for _ in range(CHUNKS):
            await asyncio.sleep(GAP_SECONDS)
            chunks.append(event(f"<{time.perf_counter()}>"))
            writer.write(framed(chunks[-1]))

    delays: dict[str, list[float]] = {"direct": [], "ours": [], "mitmproxy": []}
    async with provider(answer) as direct:
        with recording_proxy(direct) as ours, mitmproxy(direct) as theirs:
            for turn in range(ROUNDS):
                for route, port in zip(delays, (direct, ours.port, theirs), strict=True):
                    async for chunk in call(port, f"{route} {turn}"):
                        now = time.perf_counter()
                        delays[route] += (now - float(t) for t in re.findall(rb"<(.*?)>", chunk))
            kept = recorded(ours.folder)

    added = {route: (median(delays[route]) - median(delays["direct"])) * 1000 for route in delays}
    state(
        f"The proxy delays a chunk by {rounded(added['ours'])} ms at the median. "
        "mitmproxy delays it "
        f"by {rounded(added['mitmproxy'])} ms."
    )
    return kept == {body: (sent[body], "complete") for body in sent if body.startswith("ours")}


if __name__ == "__main__":
    heading("The recording proxy")
    if not asyncio.run(measure()):
        sys.exit("a recording is not what the provider sent")
