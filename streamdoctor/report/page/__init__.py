"""One HTML page that holds its style, scripts and data, and may load nothing else."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from string import Template

from streamdoctor.model import jsonio, limits
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Finding, Problem, Severity, Skipped
from streamdoctor.model.verdict import verdict_of
from streamdoctor.report.checklist import problem_text
from streamdoctor.report.page.check import overview_of

# They become one module, in this order, so each sees the names of those before it.
_SCRIPTS = (
    "dom.js",
    "values.js",
    "parts.js",
    "timeline.js",
    "panels.js",
    "stepper.js",
    "check.js",
    "list.js",
    "theme.js",
    "app.js",
)
_SIGNATURE = b'<meta name="generator" content="streamdoctor">'
# From this size on, streams are added without their raw events.
_FULL_BYTES = 64 * limits.MIB


class Page:
    """Each stream is a JSON block of its own, which the browser parses only when it is opened."""

    def __init__(self, *, fail_on: Severity = "error", checks: str | None = None) -> None:
        """`checks` is the program, if the page gets every scenario of its `check`."""
        self._fail_on, self._checks = fail_on, checks
        self._scenario_findings: list[Finding] = []
        self.problems: list[str] = []
        self._listing: list[Json] = []
        self._blocks: list[bytes] = []
        self._size = 0

    @property
    def streams(self) -> int:
        return len(self._listing)

    def add(self, item: Json | Problem | Skipped) -> None:
        if isinstance(item, Problem):
            self.problems.append(problem_text(item))
        elif isinstance(item, dict):
            entry = item if self._size < _FULL_BYTES else {**item, "raw": []}
            self._blocks.append(_data_block(f"stream-{self.streams}", entry))
            self._size += len(self._blocks[-1])
            self._listing.append(_listed(item, self._fail_on))
            if item["scenario"]:
                self._scenario_findings += (Finding(**each) for each in item["findings"])

    def blocks(self) -> Iterator[bytes]:
        style, script = _read("page.css") + _read("check.css"), "\n".join(map(_read, _SCRIPTS))
        policy = (
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )
        top, _, bottom = _read("page.html").partition("$data\n")
        yield Template(top).substitute(policy=policy, style=style).encode()
        yield _data_block(
            "listing",
            {"streams": self._listing, "problems": self.problems, "check": self._overview()},
        )
        yield from self._blocks
        yield Template(bottom).substitute(script=script).encode()

    def _overview(self) -> Json | None:
        """None unless it is one check: where a scenario comes twice, there are several."""
        names = [
            (listed["fault"], listed["name"]) for listed in self._listing if listed["scenario"]
        ]
        if not (names or self._checks) or len(set(names)) < len(names):
            return None
        # A check that cannot be done leaves an earlier page in place.
        written = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        overview = overview_of(self._scenario_findings, self._fail_on)
        return {"title": self._checks, "written": written, **overview}


def is_page(path: Path) -> bool:
    """An earlier page may be replaced without asking."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _SIGNATURE in file.read(256)
    return False


def _listed(entry: Json, fail_on: Severity) -> Json:
    scenario = entry["scenario"]
    calls = (part for part in entry["parts"] if part["field"].startswith("tool_calls"))
    return {
        **{key: entry[key] for key in ("name", "fault", "dialect", "outcome")},
        "verdict": _verdict(entry, fail_on),
        "rules": list(dict.fromkeys(finding["rule"] for finding in entry["findings"])),
        "calls": [call["name"] for call in calls],
        "scenario": scenario and {key: scenario[key] for key in ("sentence", "sent_by")},
    }


def _verdict(entry: Json, fail_on: Severity) -> str:
    is_unread = not entry["dialect"] and entry["outcome"] in ("unknown", "aborted")
    has_gaps = bool(entry["program"] and entry["program"]["not_checked"])
    # As in the terminal, `--ignore not-checked` lets a scenario pass.
    is_partial = (is_unread or has_gaps) and not entry["scenario"]
    findings = (Finding(**each) for each in entry["findings"])
    return verdict_of(findings, fail_on, is_partial=is_partial)


def _data_block(id: str, value: Json) -> bytes:
    # Only `<` can end a script element, or open a comment in one.
    data = jsonio.dumps(value).replace(b"<", b"\\u003c")
    return b'<script type="application/json" id="%b">%b</script>\n' % (id.encode(), data)


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
