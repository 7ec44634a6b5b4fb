"""A whole `check`, forked and on all cores, beside one fresh process at a time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.environments import OFFLINE, python_with
from benchmarks.figures import heading, state
from benchmarks.scale import peak_of

_OPENAI = """
from openai import OpenAI

messages = [{"role": "user", "content": "Hello"}]
with OpenAI().chat.completions.stream(model="gpt-4o", messages=messages) as stream:
    print(stream.get_final_completion().choices[0].message.content)
"""
_SMALL = """
import os, urllib.request

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(len(urllib.request.urlopen(url, b'{"stream": true}').read()))
"""
_LANGCHAIN = '''
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

def forecast(city: str) -> str:
    """Tomorrow's weather."""
    return "rain"

agent = create_agent(ChatOpenAI(model="gpt-4o", streaming=True), [forecast])
print(agent.invoke({"messages": [("user", "Hello")]})["messages"][-1].text)
'''
# The packages, and the program.
_PROGRAMS = {
    "openai": ("openai==3.76.1", _OPENAI),
    "LangChain": (
        "langchain==1.7.1 langchain-openai==1.8.11 langchain-core==1.9.6 openai==3.76.1",
        _LANGCHAIN,
    ),
}


class Timed(NamedTuple):
    seconds: float
    # Each scenario's name, with its findings.
    verdicts: list[tuple[str, object]]

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s"


def timed(*arguments: object) -> Timed:
    command = [sys.executable, "-m", "streamdoctor", "check", "--json", *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | OFFLINE, stdout=subprocess.PIPE, check=False)
    results = [r for r in map(json.loads, done.stdout.splitlines()) if r["type"] == "result"]
    verdicts = [(result["fault"], result["findings"]) for result in results]
    return Timed(time.perf_counter() - began, verdicts)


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
        f"On a small program, all the scenarios take {long / short:.1f} times as long as a tenth "
        f"of them, and streamdoctor's peak memory goes from {low:.0f} MB to {high:.0f} MB."
    )


def main() -> None:
    heading("A whole check")
    growth()
    for name, (pins, source) in _PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "program.py")
            program.write_text(source)
            command = ["--", python_with(pins), program]
            quick, slow = timed(*command), timed("--fresh", "--jobs", 1, *command)
        if not quick.verdicts or quick.verdicts != slow.verdicts:
            sys.exit(f"on {name}, the two checks gave no results, or different findings")
        state(
            f"Checking a program on {name} in {len(quick.verdicts)} scenarios takes {quick}. With "
            f"`--fresh --jobs 1` it takes {slow}, or {slow.seconds / quick.seconds:.1f} times as "
            "long."
        )


if __name__ == "__main__":
    main()
