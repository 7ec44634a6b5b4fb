"""The programs in ../shared/programs, on the published packages that they were observed with.

A fourteenth of the rows of observed.tsv is checked, or all with `make test-wide`. The source
seeds the sample. Each test's id shows the seed, and OBSERVED_SEED=... draws that sample again.
Most of the time goes in waiting, so `pytest -n 3` helps even on two cores.
"""

import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from benchmarks.environments import OFFLINE, ROOT, python_with
from streamdoctor.model.spans import span_trees
from tests.shared.parts import SHARED

PROGRAMS = SHARED / "programs"
STREAMS = PROGRAMS / "streams"
CLI = [sys.executable, "-c", "from streamdoctor.cli.app import main; main()"]

with (PROGRAMS / "observed.tsv").open() as file:
    OBSERVED = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


# The sample is the same for every change. `make test-wide` runs every case.
SEED = os.environ.get("OBSERVED_SEED", "0")
SAMPLE = random.Random(SEED).sample(OBSERVED, len(OBSERVED) // 14 + 1)

HIDES = "span-hides-failure"
SDKS = "openai==3.76.1 anthropic==2.25.0 httpx==0.29.0 httpx2==2.18.2"
AGENTS_BAD, AGENTS_GOOD = (f"openai-agents=={v} openai==2.54.0" for v in ("0.19.2", "0.19.3"))


def framework(core, client):
    own = f"agent-framework-core=={core} agent-framework-openai=={client}"
    return f"{own} openai==3.76.1 opentelemetry-sdk==1.46.2"


FRAMEWORK_BAD = framework("1.19.0", "1.14.4")


def replay(stream, *arguments, cwd=None):
    """The results and the findings of a replay in which everything was watched."""
    command = [*CLI, "replay", str(STREAMS / stream), "--json", *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | OFFLINE, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stderr
    records = [json.loads(line) for line in done.stdout.splitlines()]
    results = [record for record in records if record["type"] == "result"]
    assert results and not any(result["not_checked"] for result in results)
    return results, [record for record in records if record["type"] == "finding"]


def run(program, pins, stream, *options, argument="all"):
    return replay(stream, *options, "--", python_with(pins), PROGRAMS / program, argument)


def rules(replayed):
    return {finding["rule"] for finding in replayed[1]}


@pytest.mark.parametrize(
    "stream, options",
    [("responses.code.sse", []), ("responses.code_lines.sse", ["--fault=split-deltas"])],
)
def test_the_prefix_merge_of_agent_framework_corrupts_code(stream, options):
    _, (finding,) = run("af_code.py", FRAMEWORK_BAD, stream, "--expect=code", *options)
    assert finding["rule"] == "merge-corrupts" and "prefix merge" in finding["message"]
    mended = framework("1.22.0", "1.17.0")
    assert rules(run("af_code.py", mended, stream, "--expect=code", *options)) == set()


def test_a_raising_hook_in_agent_framework_skips_cleanup():
    _, findings = run("af_hook.py", FRAMEWORK_BAD, "chat.ok.sse", "--fault=runaway")
    expected = dict.fromkeys(("cleanup-skipped", "response-unclosed", HIDES), "agent_framework")
    assert {finding["rule"]: finding["blame"] for finding in findings} == expected
    mended = framework("1.20.0", "1.15.0")
    assert rules(run("af_hook.py", mended, "chat.ok.sse", "--fault=runaway")) == set()


@pytest.mark.parametrize(
    "program, stream, options",
    [
        ("agents_chat.py", "chat.ok.sse", ["--fault=cut"]),
        ("agents_chat.py", "chat.ok.sse", ["--fault=error"]),
        ("agents_aclose.py", "responses.failed.sse", []),
    ],
)
def test_a_span_of_openai_agents_hides_a_failure(program, stream, options):
    assert rules(run(program, AGENTS_BAD, stream, *options)) & {HIDES}
    assert rules(run(program, AGENTS_GOOD, stream, *options)) == set()


@pytest.mark.parametrize("argument", ["break", "raise"])
@pytest.mark.parametrize(
    "program", sorted(p.name for p in PROGRAMS.glob("*.py") if re.search("leaky|held", p.name))
)
def test_a_leaky_program_is_flagged_at_the_line_that_opens(program, argument):
    _, findings = run(program, SDKS, "chat.ok.sse", argument=argument)
    (leak,) = (finding for finding in findings if finding["rule"] == "response-unclosed")
    path, _, line = leak["location"].rpartition(":")
    assert "stream=True" in (PROGRAMS / program).read_text().splitlines()[int(line) - 1]
    assert (Path(path).name, leak["blame"]) == (program, "program")


@pytest.mark.parametrize("program", sorted(path.name for path in PROGRAMS.glob("*_clean.py")))
def test_a_clean_program_gets_just_the_warnings_that_it_earns(program):
    stream = "responses.ok.sse" if "responses" in program else "chat.ok.sse"
    results, findings = run(program, SDKS, stream, "--fault=all", "--stall-seconds=1")
    assert len(results) == 11
    # These programs close what they open, but wait out a short stall and need no terminal event.
    earned = [("eof", "failure-ignored"), ("stall", "consumer-unbounded")]
    if program == "httpx_async_clean.py":
        # With no SDK, nothing looks at the status or at an error event either.
        earned += [("error", "failure-ignored"), ("http-error", "failure-ignored")]
    assert sorted((finding["fault"], finding["rule"]) for finding in findings) == sorted(earned)


@pytest.mark.parametrize(
    "row",
    OBSERVED if os.environ.get("ALL_OBSERVED") else SAMPLE,
    ids=lambda row: " ".join(
        [f"seed={SEED}", row["program"], *row["pins"].split()[:2], row["stream"], row["argument"]]
    ),
)
def test_no_verdict_contradicts_what_was_observed_without_the_probe(row):
    api, kind, _ = row["stream"].split(".")
    # A file cannot say how its connection ends, so these are made from the sound stream.
    is_fault = kind in ("cut", "stall", "runaway")
    stream, fault = (f"{api}.ok.sse", [f"--fault={kind}"]) if is_fault else (row["stream"], [])
    options = [*fault, "--stall-seconds=60", "--runaway-bytes=1000000000", "--timeout=180"]
    (result,), findings = run(
        row["program"], row["pins"], stream, *options, argument=row["argument"]
    )
    errors = {finding["rule"] for finding in findings if finding["severity"] == "error"}

    assert ("raised: " in result["output"]) == row["program_sees"].startswith("raises")
    if row["program_sees"].startswith("raises"):
        assert "failure-ignored" not in {finding["rule"] for finding in findings}
    # `next-ticks` can be an explicit close that takes a moment, as well as a finalizer's.
    if row["socket_closed"] != "next-ticks":
        assert ("response-unclosed" in errors) == (row["socket_closed"] != "prompt")
    if row["cleanup_hook"] != "-":
        assert ("cleanup-skipped" in errors) == (row["cleanup_hook"] != "prompt")
    if row["model_span"].startswith("ERROR") or row["scenario"] == "clean end":
        assert HIDES not in errors
    elif row["model_span"].startswith(("UNSET", "no-error")):
        has_failed = kind in ("cut", "error", "malformed", "failed", "finish_error")
        assert HIDES in errors or not (has_failed or "ended: gc" in row["model_span"])


def test_a_target_closed_at_response_failed_hides_it_in_openai_agents(tmp_path):
    source = """
        import agents, openai
        def events():
            model = agents.OpenAIResponsesModel("gpt-4o", openai.AsyncOpenAI())
            settings, tracing = agents.ModelSettings(), agents.ModelTracing.ENABLED
            return model.stream_response(None, "hi", settings, [], None, [], tracing)
    """
    (tmp_path / "wrapper.py").write_text(textwrap.dedent(source))
    options = ["responses.failed.sse", "--fault=close@last", "--target=wrapper:events", "--python"]
    assert rules(replay(*options, python_with(AGENTS_BAD), cwd=tmp_path)) == {HIDES}
    assert rules(replay(*options, python_with(AGENTS_GOOD), cwd=tmp_path)) == set()


@pytest.mark.parametrize("block, leaks", [("if", {"response-unclosed"}), ("async with", set())])
def test_a_target_around_the_openai_sdk_needs_its_async_with(tmp_path, block, leaks):
    source = f"""
        import openai
        async def chunks():
            create = openai.AsyncOpenAI().chat.completions.create
            {block} (stream := await create(model="gpt-4o", messages=[], stream=True)):
                async for chunk in stream:
                    yield chunk
    """
    (tmp_path / "wrapper.py").write_text(textwrap.dedent(source))
    options = ["--fault=close", "--target=wrapper:chunks", "--python", python_with(SDKS)]
    assert rules(replay("chat.ok.sse", *options, cwd=tmp_path)) == leaks


def test_a_node_program_on_the_official_sdk_runs_against_serve_and_is_probed():
    folder = ROOT / "node-openai-7.79.0"
    if not (folder / "node_modules" / "openai").exists():
        install = ["install", "--silent", "--no-audit", "--prefix", folder, "openai@7.79.0"]
        subprocess.run([shutil.which("npm"), *install], check=True)
    source = """
        import OpenAI from "openai";
        const request = { model: "gpt-4o", messages: [], stream: true };
        for await (const chunk of await new OpenAI().chat.completions.create(request))
            process.stdout.write(chunk.choices[0]?.delta.content ?? "");
    """
    (folder / "app.mjs").write_text(source)
    node, stream = ["node", folder / "app.mjs"], STREAMS / "chat.ok.sse"

    serve = [*CLI, "serve", stream, "--port=0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://[\d.:]+\d", server.stderr.readline())[0]
            environ = os.environ | {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
            assert subprocess.check_output(node, env=environ) == b"Hello from the loopback server."
        finally:
            server.terminate()

    printed = subprocess.check_output(
        [*CLI, "replay", stream, "--json", "--expect=text", "--", *node]
    )
    result = json.loads(printed.splitlines()[0])
    assert not result["not_checked"] and set(result["lifecycle"].values()) == {True}


@pytest.mark.parametrize("path", sorted((SHARED / "spans").glob("*.json")), ids=lambda p: p.name)
def test_real_span_exports_are_read_without_their_ports(path):
    trees = span_trees(json.loads(path.read_text()))
    assert trees and "127.0.0.1" not in repr(trees)
