"""What a provider requires of a request's history, and saying where a request breaks that.

Each dialect's `history.py` lists its provider's requirements, each with its evidence.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from streamdoctor.dialects.asking import list_at
from streamdoctor.model import jsonio
from streamdoctor.model.ask import Violation
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.jsonio import Json

GITHUB = "https://github.com"
Path = tuple[str | int, ...]
_LONGEST_STRING = 32
_LONGEST_EXCERPT = 300
_DEEPEST = 6


class Requirement(NamedTuple):
    # The gist of the provider's error.
    reason: str
    # A public report of that error, or else the SDK's type that forbids it.
    source: str
    # None if only a type forbids it.
    status: int | None = 400
    # As in `Violation`.
    topic: str | None = None

    def broken_at(self, *path: str | int) -> "Breach":
        return Breach(self, path)


class Breach(NamedTuple):
    requirement: Requirement
    path: Path

    def in_doubt(self) -> "Breach":
        """For a model of another maker, whose server may let it pass."""
        return Breach(self.requirement._replace(status=None), self.path)


def typed(reason: str, sdk_type: str, topic: str | None = None) -> Requirement:
    return Requirement(reason, f"the type {sdk_type}", None, topic)


def numbered(owner: Any, key: str) -> list[tuple[int, Json]]:
    """Return each object of a list, with its place there."""
    return [(at, item) for at, item in enumerate(list_at(owner, key)) if isinstance(item, dict)]


def violations_of(breaches: Iterable[Breach], body: Json) -> Iterator[Violation]:
    """Yield the first breach of each requirement."""
    firsts: dict[Requirement, Path] = {}
    for requirement, path in breaches:
        firsts.setdefault(requirement, path)
    for (reason, source, status, topic), path in firsts.items():
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        field = shorten("".join(steps).removeprefix("."), _LONGEST_EXCERPT)
        excerpt = shorten(jsonio.dumps(_abridged(_around(body, path))).decode(), _LONGEST_EXCERPT)
        yield Violation(
            field=field, reason=reason, source=source, status=status, excerpt=excerpt, topic=topic
        )


def _around(body: Json, path: Path) -> Any:
    """Return the innermost item of a list on the path, such as a message or one of its blocks."""
    value: Any = body
    around = {path[0]: body.get(str(path[0]))}
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
        around = value if isinstance(step, int) else around
    return around


def _abridged(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict | list) and depth == _DEEPEST:
        return "…"
    if isinstance(value, dict):
        return {key: _abridged(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_abridged(each, depth + 1) for each in value]
    return shorten(value, _LONGEST_STRING) if isinstance(value, str) else value
