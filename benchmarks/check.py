"""A whole `check`, forked and on all cores, beside one fresh process at a time."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.environments import OFFLINE, python_with
from benchmarks.scale import peak_of
from benchmarks.table import row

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
# The packages, the program, and how many times quicker the default has to be.
_PROGRAMS = {
    "openai": ("openai==3.76.1", _OPENAI, 8),
    "LangChain": (
        "langchain==1.7.1 langchain-openai==1.8.11 langchain-core==1.9.6 openai==3.76.1",
        _LANGCHAIN,
        12,
    ),
}


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    # Each scenario's name, with its findings.
    verdicts: list[tuple[str, object]]

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s ({self.cpu_seconds:.0f} s of CPU)"


def timed(*arguments: object) -> Timed:
    command = [sys.executable, "-m", "streamdoctor", "check", "--json", *map(str, arguments)]
    began, cpu = time.perf_counter(), _cpu_seconds()
    done = subprocess.run(command, env=os.environ | OFFLINE, stdout=subprocess.PIPE, check=False)
    results = [r for r in map(json.loads, done.stdout.splitlines()) if r["type"] == "result"]
    verdicts = [(result["fault"], result["findings"]) for result in results]
    return Timed(time.perf_counter() - began, _cpu_seconds() - cpu, verdicts)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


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
    measured = f"{long / short:.1f} times as long; {low:.0f} MB and {high:.0f} MB"
    row("`check` with ten times the scenarios", measured, "at most 12 times", long <= 12 * short)


def main() -> None:
    growth()
    for name, (pins, source, target) in _PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "program.py")
            program.write_text(source)
            command = ["--", python_with(pins), program]
            quick, slow = timed(*command), timed("--fresh", "--jobs", 1, *command)
        times = slow.seconds / quick.seconds
        row(
            f"`check` on {name}, {len(quick.verdicts)} scenarios, beside `--fresh --jobs 1`",
            f"{quick} beside {slow}: {times:.1f} times quicker",
            f"{target} times, with the same findings",
            times >= target and bool(quick.verdicts) and quick.verdicts == slow.verdicts,
        )


if __name__ == "__main__":
    main()
