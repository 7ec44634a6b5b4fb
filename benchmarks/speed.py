"""Replay, with both engines and all rules, beside the official SDKs' accumulators and the floor.

Everything reads the same stream of 50,000 events, and must give the same text.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import anthropic
import httpx2
import openai
import orjson

import streamdoctor
from benchmarks import streams
from benchmarks.environments import ROOT
from benchmarks.figures import best_seconds, heading, rounded, state

EVENTS = 50_000
_READ_BYTES = 65_536
_NODE_SDK = "openai@7.79.0"


def rate(seconds: float) -> str:
    return rounded(EVENTS / seconds)


def floor(dialect: str, path: Path) -> str:
    """Split, parse and append: what any reader in Python has to do."""
    lines = path.read_bytes().split(b"\n")
    values = (orjson.loads(line[6:]) for line in lines if line.startswith(b"data: {"))
    if dialect == "openai-chat":
        return "".join([c["delta"].get("content", "") for v in values for c in v["choices"]])
    if dialect == "anthropic":
        return "".join([v["delta"]["text"] for v in values if v["type"] == "content_block_delta"])
    return "".join([v["delta"] for v in values if v["type"] == "response.output_text.delta"])


def python_sdk(dialect: str, path: Path) -> str:
    body = path.read_bytes()
    reads = (body[at : at + _READ_BYTES] for at in range(0, len(body), _READ_BYTES))
    reply = httpx2.Response(200, content=reads, headers={"content-type": "text/event-stream"})
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: reply))
    options = {"base_url": "http://127.0.0.1:9", "api_key": "none", "http_client": http}
    if dialect == "anthropic":
        messages = anthropic.Anthropic(**options).messages
        with messages.stream(model="m", messages=[], max_tokens=1) as stream:
            return stream.get_final_text()
    client = openai.OpenAI(**options)
    if dialect == "openai-chat":
        with client.chat.completions.stream(model="m", messages=[]) as stream:
            return stream.get_final_completion().choices[0].message.content
    with client.responses.stream(model="m", input="") as stream:
        return stream.get_final_response().output_text


def node_seconds(dialect: str, path: Path, text: str) -> float:
    folder = ROOT / "node-bench"
    if not (folder / "node_modules").exists():
        quiet = ["--silent", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", "--prefix", folder, *quiet, _NODE_SDK], check=True)
    script = Path(__file__).with_name("accumulate.mjs")
    seconds, length = subprocess.check_output(["node", script, folder, dialect, path]).split()
    assert int(length) == len(text)
    return float(seconds)


def replay(path: Path) -> str:
    return streamdoctor.replay(path).results[0].text


def measure(dialect: str, folder: Path) -> None:
    chunks = list(streams.events(dialect, EVENTS))
    body = streams.save_body(folder / "body.sse", chunks)
    recorded = streams.save_recording(folder / "recording.jsonl", chunks)
    text = floor(dialect, body)
    assert text == replay(body) == replay(recorded) == python_sdk(dialect, body)

    jobs = (partial(floor, dialect, body), partial(replay, body), partial(replay, recorded))
    parsing, of_body, of_recording = best_seconds(*jobs, rounds=9)
    peers = {"the Python SDK": best_seconds(partial(python_sdk, dialect, body), rounds=2)[0]}
    if dialect != "anthropic":
        peers["the Node SDK"] = node_seconds(dialect, body, text)

    rates = " and ".join(f"{peer} reads {rate(seconds)}" for peer, seconds in peers.items())
    state(
        f"In `{dialect}`, streamdoctor replays {rate(of_body)} events a second from a raw "
        f"body, and {rate(of_recording)} from a recording. In a second, {rates}. "
        f"Replaying the raw body takes {rounded(of_body / parsing)} times as long as "
        "parsing its JSON, "
        f"and the recording takes {rounded(of_recording / parsing)} times as long."
    )


def main() -> None:
    heading("Replay speed")
    with tempfile.TemporaryDirectory() as scratch:
        for dialect in ("openai-chat", "openai-responses", "anthropic"):
            measure(dialect, Path(scratch))


if __name__ == "__main__":
    main()
