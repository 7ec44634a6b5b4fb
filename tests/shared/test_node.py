"""Node programs on published packages: those in ../shared/node, and others on each HTTP client.

A seeded sample of the cases is run, or all with `make test-wide`.
"""

import csv
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.environments import node_modules_with
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.runner.programs import replay_into
from streamdoctor.subjects.program import Program
from tests.probes.test_node import PRELUDE
from tests.programs import Replayed
from tests.shared.parts import SHARED
from tests.shared.test_programs import CLI, SEED

PROGRAMS = SHARED / "node"
TESTS = Path(__file__).resolve().parents[1]
PACKAGES = (
    "@ai-sdk/openai@3.0.141 @anthropic-ai/sdk@1.25.0 ai@6.0.347 openai@6.49.0 zod@4.6.7 "
    "axios@1.23.0 node-fetch@3.3.2 undici@6.29.2 tsx@4.23.16"
)
NEWEST_LTS = "node@26.15.1"
LEAK = "response-unclosed"

with (PROGRAMS / "observed.tsv").open() as file:
    OBSERVED = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def sample(cases, size):
    return cases if os.environ.get("ALL_OBSERVED") else random.Random(SEED).sample(cases, size)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "node_modules").symlink_to(node_modules_with(PACKAGES))
    return tmp_path


def replay(path, command, stream="chat.ok.sse", faults=()):
    body = held(Chunks([(PROGRAMS / "streams" / stream).read_bytes()]), End())
    program = Program(command=command, bounds=Bounds(stall_seconds=2, runaway_bytes=2_000_000))
    traces = [Trace(body=body, source=stream, name=stream)]
    return Replayed(list(replay_into(traces, list(faults), program, Settings())), path.read_text())


@pytest.mark.parametrize(
    "row",
    sample(OBSERVED, 6),
    ids=lambda row: " ".join([f"seed={SEED}", row["program"], row["stream"], row["argument"]]),
)
def test_each_verdict_agrees_with_what_was_observed_without_the_probe(row, project):
    name, (api, kind, _) = row["program"], row["stream"].split(".")
    path = Path(shutil.copy(PROGRAMS / name, project))
    # A file cannot say how its connection ends, or where its reads part.
    stream, faults = row["stream"], []
    if kind in ("cut", "stall", "runaway"):
        stream, faults = f"{api}.ok.sse", [kind]
    elif kind == "split":
        faults = ["rechunk"]
    replayed = replay(path, ("node", name, row["argument"]), stream, faults)
    rules, raises = replayed.rules, row["program_sees"].startswith("raises")

    assert ("raised: " in replayed.result.output) == raises
    assert ("consumer-read-boundary" in rules) == ("\ufffd" in row["program_sees"])
    assert "consumer-unbounded" not in rules
    assert ("failure-ignored" in rules) == (kind in ("cut", "eof", "error") and not raises)
    # A short body is taken in whole, so a leaky program's socket may close though it stops early.
    is_leaky = "leaky" in name or name == "ai_plain.mjs"
    may_leak = is_leaky and (raises or row["argument"] == "break") and kind != "cut"
    if row["socket_closed"] == "never":
        assert LEAK in rules
    elif not may_leak:
        assert LEAK not in rules
    if LEAK in rules:
        assert replayed.line(LEAK).endswith("// opens")
        assert "AbortController" in replayed.finding(LEAK).help


@pytest.mark.parametrize("name, passes", [("fetch_decoder_corrupt", False), ("fetch_clean", True)])
def test_check_finds_a_decoder_that_corrupts_a_split_character(name, passes):
    command = [
        *CLI,
        "check",
        "--scenario=character-across-reads",
        "--",
        "node",
        PROGRAMS / f"{name}.mjs",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == (0 if passes else 1), done.stdout + done.stderr


FIRST_CHUNK = "await new Promise((resolve) => body.once('data', resolve)); body.pause();"
# Each opens the call, and awaits its first chunk. Then comes the line that closes it.
CLIENTS = {
    "undici.request": (
        "const { body } = await undici.request(ADDRESS, POST); // opens\n"
        "await body[Symbol.asyncIterator]().next();",
        "body.on('error', () => {}).destroy();",
    ),
    "undici.request, readline": (
        "const { body } = await undici.request(ADDRESS, { ...POST, signal }); // opens\n"
        "const lines = readline.createInterface({ input: body }).on('error', () => {});\n"
        "for await (const line of lines) break;\nlines.close(); body.on('error', () => {});",
        "controller.abort();",
    ),
    "undici.stream": (
        "const body = new stream.PassThrough();\n"
        "undici.stream(ADDRESS, { ...POST, signal }, () => body).catch(() => {}); // opens\n"
        + FIRST_CHUNK,
        "controller.abort();",
    ),
    "undici.pipeline": (
        "const body = undici.pipeline(ADDRESS, POST, (reply) => reply.body).end(BODY); // opens\n"
        "body.on('error', () => {});" + FIRST_CHUNK,
        "body.destroy();",
    ),
    "undici.fetch": (
        "const reader = (await undici.fetch(ADDRESS, POST)).body.getReader(); // opens\n"
        "await reader.read();",
        "await reader.cancel();",
    ),
    "axios": (
        "const { data: body } = await axios.post(ADDRESS, BODY, STREAM); // opens\n" + FIRST_CHUNK,
        "body.destroy();",
    ),
    "axios, signal": (
        "const { data: body } = await axios.post(ADDRESS, BODY, { ...STREAM, signal }); // opens\n"
        "await new Promise((resolve) => body.on('data', resolve).on('error', () => {}));",
        "controller.abort();",
    ),
    "axios, fetch": (
        "const reply = await axios.post(ADDRESS, BODY, { ...STREAM, adapter: 'fetch' }); // opens\n"
        "const reader = reply.data.getReader(); await reader.read();",
        "await reader.cancel();",
    ),
    "node-fetch": (
        "const { body } = await nodeFetch(ADDRESS, POST); // opens\n" + FIRST_CHUNK,
        "body.destroy();",
    ),
    "node-fetch, signal": (
        "const { body } = await nodeFetch(ADDRESS, { ...POST, signal }); // opens\n"
        "await body[Symbol.asyncIterator]().next();",
        "controller.abort();",
    ),
    "pipeThrough": (
        "const { body } = await fetch(ADDRESS, POST); // opens\n"
        "const text = body.pipeThrough(new TextDecoderStream());\n"
        "const reader = text.pipeThrough(new parser.EventSourceParserStream()).getReader();\n"
        "await reader.read();",
        "await reader.cancel();",
    ),
    "fromWeb": (
        "const body = stream.Readable.fromWeb((await fetch(ADDRESS, POST)).body); // opens\n"
        + FIRST_CHUNK,
        "body.destroy();",
    ),
}
MODULES = {
    "undici.": ("undici", "undici"),
    "axios.": ("axios", "axios"),
    "nodeFetch(": ("nodeFetch", "node-fetch"),
    "parser.": ("* as parser", "eventsource-parser/stream"),
    "readline.": ("readline", "node:readline"),
    "stream.": ("stream", "node:stream"),
}
CHILD = "require('child_process').execFileSync(process.execPath, ['app.mjs'])"
STARTS = {
    "esm": ("app.mjs", ("node", "app.mjs")),
    "commonjs": ("app.cjs", ("node", "app.cjs")),
    "child": ("app.mjs", ("node", "-e", CHILD)),
    "npm-tsx": ("app.ts", ("npm", "run", "--silent", "--no-update-notifier", "ask")),
}
CASES = [(client, start) for client in CLIENTS for start in STARTS]


def source_of(work, is_commonjs):
    imports = []
    for use, (name, module) in MODULES.items():
        if use not in work:
            continue
        if not is_commonjs:
            imports.append(f"import {name} from '{module}';")
        elif module == "node-fetch":  # It is ESM alone.
            work = f"const {name} = (await import('{module}')).default;\n{work}"
        else:
            imports.append(f"const {name.split()[-1]} = require('{module}');")
    setup = "const controller = new AbortController(), { signal } = controller;"
    setup += "const STREAM = { responseType: 'stream' };"
    return "\n".join([*imports, PRELUDE, setup, "async function ask() {", work, "}", "ask();"])


@pytest.mark.parametrize("client, start", sample(CASES, 2))
def test_a_client_leaks_at_its_line_unless_it_is_closed(client, start, project):
    (project / "package.json").write_text('{"scripts": {"ask": "tsx app.ts"}}')
    (opening, closing), (name, command) = CLIENTS[client], STARTS[start]
    path = project / name

    path.write_text(source_of(opening, start == "commonjs"))
    # A pending `catch` looks like a program that still waits, unless its Writable fills up.
    leaky = replay(path, command, faults=["runaway" if client == "undici.stream" else "stall"])
    assert leaky.rules == [LEAK]
    assert leaky.finding(LEAK).location.startswith(name)
    assert leaky.line(LEAK).endswith("// opens")
    assert leaky.finding(LEAK).blame == "program"

    path.write_text(source_of(f"{opening}\n{closing}", start == "commonjs"))
    assert replay(path, command, faults=["stall"]).rules == []
    assert replay(path, command).rules == []


def test_the_probe_passes_its_own_tests_on_the_newest_lts():
    path = f"{node_modules_with(NEWEST_LTS) / '.bin'}{os.pathsep}{os.environ['PATH']}"
    core = "" if os.environ.get("ALL_OBSERVED") else "leak or closed or rechunk or source_map"
    command = [sys.executable, "-m", "pytest", "-q", "-k", core, TESTS / "probes/test_node.py"]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
