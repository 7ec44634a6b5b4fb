"""Running a subject against the stored bodies."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import OFFLINE
from benchmarks.survey.confirm.server import serving
from benchmarks.survey.subjects import Subject

TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class Run:
    exit_code: int
    output: str
    errors: str
    # What the server was sent.
    requests: list[dict]


def run(subject: Subject, bodies: str, scenario: str) -> Run:
    with serving(bodies, scenario) as provider, tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            subject.command(Path(folder)),
            cwd=folder,
            env=environment(provider.url, folder),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    return Run(done.returncode, done.stdout, done.stderr, provider.requests)


def environment(url: str, home: str) -> dict[str, str]:
    """None of the caller's own keys are passed on."""
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
    return {
        **OFFLINE,
        **dict.fromkeys(keys, "made-up"),
        "PATH": os.environ["PATH"],
        "HOME": home,
        "TMPDIR": home,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        # A library that ignores those asks this server for a tunnel, and is refused.
        "HTTPS_PROXY": url,
        "NODE_USE_ENV_PROXY": "1",
        "NO_PROXY": "127.0.0.1",
    }
