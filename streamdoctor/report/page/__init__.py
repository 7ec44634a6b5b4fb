"""One HTML page that holds its style, scripts and data, and may load nothing else."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from string import Template

from streamdoctor.model import jsonio, limits
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Problem, Skipped
from streamdoctor.report.checklist import problem_text

# They become one module, in this order, so each sees the names of those before it.
_SCRIPTS = ("dom.js", "values.js", "parts.js", "timeline.js", "panels.js", "stepper.js", "app.js")
_SIGNATURE = b'<meta name="generator" content="streamdoctor">'
# From this size on, streams are added without their raw events.
_FULL_BYTES = 64 * limits.MIB


class Page:
    """Each stream is a JSON block of its own, which the browser parses only when it is opened."""

    def __init__(self) -> None:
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
            self._listing.append(_listed(item))

    def blocks(self) -> Iterator[bytes]:
        style, script = _read("page.css"), "\n".join(map(_read, _SCRIPTS))
        policy = (
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )
        top, _, bottom = _read("page.html").partition("$data\n")
        yield Template(top).substitute(policy=policy, style=style).encode()
        yield _data_block("listing", {"streams": self._listing, "problems": self.problems})
        yield from self._blocks
        yield Template(bottom).substitute(script=script).encode()


def is_page(path: Path) -> bool:
    """An earlier page may be replaced without asking."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _SIGNATURE in file.read(256)
    return False


def _listed(entry: Json) -> Json:
    severities = {each["severity"] for each in entry["findings"] if each["rule"] != "not-checked"}
    is_blind = entry["program"] and entry["program"]["not_checked"]
    is_blind = is_blind or (not entry["dialect"] and entry["outcome"] in ("unknown", "aborted"))
    worst = next((each for each in ("error", "warning") if each in severities), None)
    return {
        **{key: entry[key] for key in ("name", "fault", "dialect", "outcome")},
        "verdict": worst or ("unknown" if is_blind else "ok"),
        "rules": list(dict.fromkeys(finding["rule"] for finding in entry["findings"])),
    }


def _data_block(id: str, value: Json) -> bytes:
    # Only `<` can end a script element, or open a comment in one.
    data = jsonio.dumps(value).replace(b"<", b"\\u003c")
    return b'<script type="application/json" id="%b">%b</script>\n' % (id.encode(), data)


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
