"""Regenerates the table in docs/frameworks.md: python -m benchmarks.frameworks"""

import os
import re
import sys
from pathlib import Path

from benchmarks.environments import OFFLINE, python_with
from streamdoctor.model.records import Finding, Problem, ProgramResult
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.runner.programs import replay_into
from streamdoctor.storage.load import load
from streamdoctor.storage.sources import find
from streamdoctor.subjects.program import Program

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "samples" / "programs"
PAGE = ROOT / "docs" / "frameworks.md"

RELEASES = {
    "openai": "openai==3.76.1",
    "agent-framework": "agent-framework-core==1.26.0 agent-framework-openai==1.18.2 "
    "openai==3.76.1 opentelemetry-sdk==1.46.2",
    "openai-agents": "openai-agents==0.28.0 openai==3.76.1",
    "pydantic-ai": "pydantic-ai-slim[openai]==2.82.0 openai==3.76.1",
    "litellm": "litellm==1.114.2 openai==3.76.1",
    "xaibo": "xaibo[openai]==0.3.0 openai==3.76.1",
}


def column(framework: str) -> dict[str, str]:
    """What the program saw under each fault, and the rules that fired."""
    print(framework, file=sys.stderr)
    traces = [trace for source in find([str(SAMPLES / "chat.sse")]) for trace in load(source)]
    program = Program(
        command=(python_with(RELEASES[framework]), str(SAMPLES / "frameworks.py"), framework),
        expect="text",
        # The program's own limits come first.
        bounds=Bounds(stall_seconds=60, program_seconds=120),
    )
    cells: dict[str, str] = {}
    for record in replay_into(traces, ["all"], program, Settings()):
        if isinstance(record, Problem):
            sys.exit(record.message)
        elif isinstance(record, ProgramResult):
            cells[record.fault or "none"] = seen(record)
        elif isinstance(record, Finding):
            cells[record.fault or "none"] += f"; **{record.rule}**"
    return cells


def seen(result: ProgramResult) -> str:
    output = (result.output or "").strip()
    what = output if output.startswith("raises") else "returns"
    return what + "; not checked" * bool(result.not_checked)


def table() -> str:
    columns = {framework: column(framework) for framework in RELEASES}
    titles = [f"{name} {pins.split()[0].partition('==')[2]}" for name, pins in RELEASES.items()]
    rows = [["Fault", *titles], ["---"] * (len(titles) + 1)]
    rows += ([f"`{f}`", *(cells[f] for cells in columns.values())] for f in columns["openai"])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    os.environ.update(OFFLINE)
    rows = table()
    page = re.sub(r"(?m)(?:^\|.*\n)+", lambda _: rows, PAGE.read_text("utf-8"), count=1)
    PAGE.write_text(page, "utf-8")
