"""The file of accepted findings: a line with its version, then one line for each finding."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.identity import Identity
from streamdoctor.model.records import Severity
from streamdoctor.storage.results import documents, write_lines
from streamdoctor.storage.sources import find

VERSION = 1


@dataclass(frozen=True)
class Accepted:
    identity: Identity
    severity: Severity
    count: int


class _Line(BaseModel):
    rule: str
    file: str | None = None
    function: str | None = None
    name: str
    index: int = 0
    fault: str | None = None
    subject: Literal["stream", "legacy", "reference", "program"] = "program"
    severity: Severity = "error"
    count: PositiveInt = 1


def read_accepted(path: Path) -> list[Accepted]:
    if not path.is_file():
        raise StreamdoctorError(f"{path} is not a file; --update writes the accepted findings")
    try:
        return _entries(list(documents(next(find([path])))))
    except StreamdoctorError as error:
        raise StreamdoctorError(f"{path}: {error}") from None


def write_accepted(path: Path, entries: Iterable[Accepted]) -> None:
    """Sorted, so that a change to the file is small in a review."""
    lines = [
        vars(each.identity) | {"severity": each.severity, "count": each.count} for each in entries
    ]
    write_lines(path, [{"type": "accepted", "version": VERSION}, *sorted(lines, key=jsonio.dumps)])


def _entries(lines: list[tuple[int, jsonio.Json]]) -> list[Accepted]:
    if not lines:
        return []
    header = lines[0][1]
    if header.get("type") != "accepted":
        raise StreamdoctorError("it is not a file of accepted findings")
    if header.get("version") != VERSION:
        raise StreamdoctorError("it is of a newer version; upgrade streamdoctor")
    entries = []
    for number, document in lines[1:]:
        try:
            line = _Line.model_validate(document)
        except ValidationError as error:
            field = error.errors()[0]["loc"][0]
            raise StreamdoctorError(f"line {number} has no valid `{field}`") from None
        identity = Identity(**line.model_dump(exclude={"severity", "count"}))
        entries.append(Accepted(identity, line.severity, line.count))
    return entries
