"""Running `streamdoctor check` on a subject, and keeping what it found."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.environments import OFFLINE
from benchmarks.survey.scenarios import SCENARIOS
from benchmarks.survey.subjects import Subject

RESULTS = Path(__file__).resolve().parent / "results"

# So long that a busy machine does not pass for a hung program.
_TIMEOUT_SECONDS = 180

# The survey is about answers, requests and spans, and these change none of them.
UNCOUNTED_RULES = ("not-checked", "response-unclosed", "iterator-unclosed", "cleanup-skipped")
# Beside another finding, these only tell of it again.
_CONSEQUENCES = ("error-logged", "request-invalid")


class CheckFailed(Exception):
    """`check` could not run the subject, so there is no result."""


@dataclass(frozen=True)
class Finding:
    scenario: str
    rule: str
    severity: str
    message: str
    # What the subject did in the confirmation.
    confirmed: str | None = None


@dataclass(frozen=True)
class Result:
    pins: str
    dialect: str
    # Those that applied to the subject.
    scenarios: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def failures(self) -> list[Finding]:
        counted = [each for each in self.findings if each.rule not in UNCOUNTED_RULES]
        with_cause = {each.scenario for each in counted if each.rule not in _CONSEQUENCES}
        return [e for e in counted if e.rule not in _CONSEQUENCES or e.scenario not in with_cause]


def check(subject: Subject) -> Result:
    options = ["--json", "--jobs=1", f"--timeout={_TIMEOUT_SECONDS}", *subject.check_options]
    options += [f"--scenario={name}" for name in SCENARIOS]
    with tempfile.TemporaryDirectory() as folder:
        program = subject.command(Path(folder))
        done = subprocess.run(
            [sys.executable, "-m", "streamdoctor", "check", *options, "--", *program],
            cwd=folder,
            env=os.environ | OFFLINE | {"HOME": folder},
            capture_output=True,
            text=True,
        )
    records = [json.loads(line) for line in done.stdout.split("\n") if line]
    runs = [record for record in records if record["type"] == "result"]
    if not runs:
        raise CheckFailed(f"{subject.name} could not be checked:\n{done.stderr}")
    findings = [
        Finding(record["fault"] or "plain", record["rule"], record["severity"], record["message"])
        for record in records
        if record["type"] == "finding"
    ]
    # A failure is tried once on each kind of call.
    scenarios = tuple(dict.fromkeys(run["fault"] or "plain" for run in runs))
    return Result(subject.pins, runs[0]["dialect"], scenarios, tuple(dict.fromkeys(findings)))


def save(subject: Subject, result: Result) -> None:
    """JSON lines: what was run, and then each finding."""
    head = asdict(result)
    findings = head.pop("findings")
    lines = [json.dumps(line) + "\n" for line in (head, *findings)]
    _path(subject).write_text("".join(lines), "utf-8")


def load(subject: Subject) -> Result | None:
    if not _path(subject).exists():
        return None
    head, *lines = map(json.loads, _path(subject).read_text("utf-8").splitlines())
    findings = tuple(Finding(**line) for line in lines)
    return Result(head["pins"], head["dialect"], tuple(head["scenarios"]), findings)


def _path(subject: Subject) -> Path:
    return RESULTS / f"{subject.name}.jsonl"
