"""A whole `check` of published applications, as a multiple of one ordinary run of each.

Name some of them to measure only those.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.environments import OFFLINE, python_with
from benchmarks.figures import best_seconds, heading, rounded, state
from benchmarks.scale import peak_of
from streamdoctor.runner.checking import first_plan
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider

_SMALL = """
import os, urllib.request

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(len(urllib.request.urlopen(url, b'{"stream": true}').read()))
"""
_HAYSTACK = '''
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.components.generators.utils import print_streaming_chunk
from haystack.dataclasses import ChatMessage
from haystack.tools import tool

@tool
def forecast(city: str) -> str:
    """Tomorrow's weather."""
    return "rain"

agent = Agent(chat_generator=OpenAIChatGenerator(model="gpt-4o"), tools=[forecast])
agent.run(messages=[ChatMessage.from_user("Hello")], streaming_callback=print_streaming_chunk)
'''
_CALLS = """
import os, time, urllib.request

def call():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(url, b'{"stream": true}') as response:
        for line in response:
            pass

call()
began = time.process_time()
for _ in range(100):
    call()
print(time.process_time() - began)
"""
_SERVICE_PINS = "fastapi==0.168.4 uvicorn==0.58.0 openai==3.76.1"
_SERVICE = """
import json, os, sys, uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI

app, client = FastAPI(), AsyncOpenAI(max_retries=0, timeout=5)

async def events(prompt):
    messages = [{"role": "user", "content": prompt}]
    stream = await client.chat.completions.create(model="gpt-4o", messages=messages, stream=True)
    async with stream:
        async for chunk in stream:
            for choice in chunk.choices:
                yield f"data: {json.dumps({'text': choice.delta.content or ''})}\\n\\n"

@app.post("/chat")
async def chat(body: dict):
    return StreamingResponse(events(body["prompt"]), media_type="text/event-stream")

if "PORT" in os.environ:
    uvicorn.run(app, port=int(os.environ["PORT"]))
"""
_QUESTION = "What is the capital of France?"
_AIDER_ALONE = "--no-git --yes-always --no-analytics --no-check-update --no-show-release-notes"
_GPTME_TOOLS = "--tool-format tool -t read"
_LLM = "llm==0.36 llm-anthropic==0.30"
_TOOL = "def forecast(city: str) -> str:\n    'The weather.'\n    return 'rain'"
# Each package, and the command, whose first word is in the same folder as its Python.
_PROGRAMS = {
    _LLM: ["llm", "-m", "gpt-4o-mini", "--functions", _TOOL, "-u", _QUESTION],
    "shell-gpt==1.5.1 click==8.5.1": ["sgpt", _QUESTION],
    "aider-chat==0.86.2": ["aider", "--model", "gpt-4o", *_AIDER_ALONE.split(), "-m", _QUESTION],
    "gptme==0.35.1": ["gptme", "-n", "-m", "openai/gpt-4o", *_GPTME_TOOLS.split(), _QUESTION],
    "haystack-ai==3.4.1": ["python", "-c", _HAYSTACK],
}
_QUIET = {"OPENAI_API_KEY": "made-up", "GPTME_TELEMETRY_ENABLED": "false", "BROWSER": "true"}
_SAMPLE = 5


class Timed(NamedTuple):
    seconds: float
    to_first_result: float
    # The findings of each run, by its scenario and its index.
    verdicts: dict[tuple[str, int], list[dict[str, object]]]


def timed(*arguments: object, home: str | None = None) -> Timed:
    command = [sys.executable, "-m", "streamdoctor", "check", "--json", *map(str, arguments)]
    environ = os.environ | OFFLINE | _QUIET | ({"HOME": home} if home else {})
    began, moments, verdicts = time.perf_counter(), [], {}
    with subprocess.Popen(command, env=environ, cwd=home, stdout=subprocess.PIPE) as checking:
        for record in map(json.loads, checking.stdout):
            if record["type"] == "result":
                moments.append(time.perf_counter() - began)
                verdicts[record["fault"], record["index"]] = record["findings"]
    return Timed(time.perf_counter() - began, min(moments, default=0), verdicts)


def ordinary_seconds(command: list[str], home: str) -> float:
    """Return the best of three runs. Each has a sandbox and a stand-in, and no probe."""
    program = Program(command=("env", "-u", "PYTHONPATH", *command))

    def run() -> None:
        ran = program.run(MadeUpProvider(first_plan(program, 0, {}))).ran
        if not ran.has_succeeded:
            sys.exit(ran.errors)

    with chdir(home), patch.dict(os.environ, OFFLINE | _QUIET | {"HOME": home}):
        return best_seconds(run, rounds=3)[0]


def measure(pin: str, words: list[str], home: str) -> None:
    command = [str(Path(python_with(pin)).with_name(words[0])), *words[1:]]
    ordinary, whole = ordinary_seconds(command, home), timed("--", *command, home=home)
    if not whole.verdicts:
        sys.exit(f"the check of {pin} gave no results")
    state(
        f"{pin.split()[0].replace('==', ' ')} runs in {rounded(ordinary)} s. "
        f"A check of {len(whole.verdicts)} runs takes {rounded(whole.seconds / ordinary)} times as "
        f"long, and its first result {rounded(whole.to_first_result / ordinary)} times."
    )
    names = sorted({name for name, _ in whole.verdicts})
    failing = {
        name
        for (name, _), findings in whole.verdicts.items()
        if any(finding["severity"] == "error" for finding in findings)
    }
    chosen = ",".join(sorted({*failing, *random.Random(0).sample(names, _SAMPLE)}))
    fresh = timed("--fresh", "--jobs", 1, "--scenario", chosen, "--", *command, home=home).verdicts
    if not fresh:
        sys.exit(f"on {pin}, `--fresh --jobs 1` gave no results")
    if differing := [run for run in fresh if fresh[run] != whole.verdicts[run]]:
        sys.exit(f"on {pin}, `--fresh --jobs 1` gives other findings in {differing}")


def service() -> None:
    """With no port to listen on, the service exits as soon as it has started."""
    command = [python_with(_SERVICE_PINS), "-c", _SERVICE]
    start = partial(subprocess.run, command, env=_QUIET, check=True)
    (start_up,), whole = best_seconds(start, rounds=3), timed("--through=/chat", "--", *command)
    if not whole.verdicts:
        sys.exit("the check of the service gave no results")
    state(
        f"A FastAPI service with a timeout of 5 s starts and exits in "
        f"{rounded(start_up)} s. A check of "
        f"{len(whole.verdicts)} runs takes {rounded(whole.seconds / start_up)} times as long."
    )


def probe_cost() -> None:
    def cpu_seconds(*prefix: str) -> float:
        program = Program(command=(*prefix, sys.executable, "-c", _CALLS))
        runs = (program.run(MadeUpProvider(first_plan(program, 0, {}))) for _ in range(5))
        return min(float(run.ran.output) for run in runs)

    ratio = cpu_seconds() / cpu_seconds("env", "-u", "PYTHONPATH")
    state(
        f"With the probe, a call on urllib takes {rounded(ratio)} times as much of the "
        "program's CPU."
    )


def growth() -> None:
    """A shard has a tenth of the scenarios. The program is small, so that the peak is our own."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.py")
        program.write_text(_SMALL)
        figures = []
        for shard in ("1/10", "1/1"):
            began = time.perf_counter()
            options = ["--shard", shard, "--stall-seconds", 0.2]
            _, peak = peak_of("check", *options, "--", sys.executable, program)
            figures.append((time.perf_counter() - began, peak))
    (short, low), (long, high) = figures
    state(
        f"On a small program, all the scenarios take {rounded(long / short)} times as "
        "long as a tenth "
        f"of them, and streamdoctor's peak memory goes from {rounded(low)} MB to "
        f"{rounded(high)} MB."
    )


def main() -> None:
    heading("A whole check")
    chosen = sys.argv[1:]
    if not chosen:
        growth()
        probe_cost()
        service()
    for pin, words in _PROGRAMS.items():
        if not chosen or pin.partition("==")[0] in chosen:
            with tempfile.TemporaryDirectory() as home:
                measure(pin, words, home)


if __name__ == "__main__":
    main()
