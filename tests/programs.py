"""Small programs, run for real against the stand-in with the probe attached."""

import json
import os
import sys
import textwrap
from dataclasses import dataclass

from streamdoctor.model.records import Finding, Problem, ProgramResult
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.runner.programs import replay_into
from streamdoctor.subjects.program import Program

# Set this to try the probe in another interpreter, with the dev group's HTTP clients installed.
PYTHON = os.environ.get("PROBED_PYTHON", sys.executable)
BOUNDS = Bounds(stall_seconds=0.2, runaway_bytes=50_000)

PRELUDE = """\
import contextlib, json, os, sys
sys.modules["httpx._main"] = None  # Its command line takes most of its time to import.
URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
BODY = {"model": "m", "stream": True}
def piece(line):
    choices = json.loads(line[5:]).get("choices") if line.startswith("data") and "{" in line else []
    return choices[0]["delta"].get("content", "") if choices else ""
"""


def chat_body(*pieces):
    def event(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n"

    deltas = [event({"content": piece}) for piece in pieces or ("One", " two", " three", " four")]
    return "".join([*deltas, event({}, "stop"), "data: [DONE]\n\n"]).encode()


def chat(*pieces, name="chat.sse"):
    return Trace(body=held(Chunks([chat_body(*pieces)]), End()), source=name, name=name)


@dataclass
class Replayed:
    records: list
    source: str = ""

    def _of(self, kind):
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def results(self):
        return self._of(ProgramResult)

    @property
    def result(self):
        (result,) = self.results
        return result

    @property
    def findings(self):
        return self._of(Finding)

    @property
    def problems(self):
        return [problem.message for problem in self._of(Problem)]

    @property
    def rules(self):
        """The rules that fired, in runs that were all watched in full."""
        assert self.results and not self.problems, self.problems
        assert [result.not_checked for result in self.results] == [()] * len(self.results)
        return sorted({finding.rule for finding in self.findings})

    def finding(self, rule):
        (finding,) = (finding for finding in self.findings if finding.rule == rule)
        return finding

    def line(self, rule):
        """The source line that a finding points at."""
        number = int(self.finding(rule).location.rpartition(":")[2])
        return self.source.splitlines()[number - 1]


def write(folder, *parts, name="app.py"):
    path = folder / name
    path.write_text(PRELUDE + "".join(map(textwrap.dedent, parts)))
    return path


def replay(folder, *parts, faults=(), traces=None, flags=(), **options):
    """Run the program whose source is the parts, or its function `target`."""
    path = write(folder, *parts)
    how = {"python": PYTHON} if "target" in options else {"command": (PYTHON, *flags, str(path))}
    program = Program(**{"bounds": BOUNDS, **how, **options})
    records = replay_into(traces or [chat()], list(faults), program, Settings())
    return Replayed(list(records), path.read_text())
