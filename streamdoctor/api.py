"""`streamdoctor.replay`: the command's results and findings as objects."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from streamdoctor.model.errors import StreamdoctorError, unknown
from streamdoctor.model.records import (
    EngineChoice,
    EngineName,
    Finding,
    Problem,
    ProgramResult,
    Result,
)
from streamdoctor.model.settings import Settings
from streamdoctor.rules.catalogue import rule_named
from streamdoctor.runner.engines import Replay
from streamdoctor.runner.fan_out import guarded
from streamdoctor.scenarios.faults.fault import expand
from streamdoctor.storage.sources import find
from streamdoctor.subjects.engine.fixes import Fix

_ENGINES: dict[str, tuple[EngineName, ...]] = {
    "reference": ("reference",),
    "legacy": ("legacy",),
    "both": ("reference", "legacy"),
}


@dataclass(frozen=True)
class Report:
    """For each stream and fault in turn, the reference engine's result comes first."""

    results: tuple[Result, ...]
    findings: tuple[Finding, ...]
    # The runs of a program that the files hold, from `record -- COMMAND` or `replay -o`.
    program_results: tuple[ProgramResult, ...]


def replay(
    path: str | os.PathLike[str],
    *,
    engine: EngineChoice = "both",
    fixes: Iterable[str] = (),
    faults: Iterable[str] = (),
    ignore: Iterable[str] = (),
) -> Report:
    """Replay a file or a folder, as `streamdoctor replay` does with the options of these names.

    Raises StreamdoctorError where the command would exit 2.
    """
    if engine not in _ENGINES:
        raise unknown("engine", engine, _ENGINES)
    job = Replay(
        engines=_ENGINES[engine],
        fixes=frozenset(map(_fix, _names(fixes))),
        faults=tuple(expand(_names(faults))),
        settings=Settings(ignore=frozenset(rule_named(name).name for name in _names(ignore))),
    )
    records = [record for source in find([path]) for record in guarded(job, source)]
    for record in records:
        if isinstance(record, Problem):
            raise StreamdoctorError(f"{record.source}: {record.message}")
    report = Report(
        tuple(record for record in records if isinstance(record, Result)),
        tuple(record for record in records if isinstance(record, Finding)),
        tuple(record for record in records if isinstance(record, ProgramResult)),
    )
    if not report.results and not report.program_results:
        raise StreamdoctorError(f"{os.fspath(path)}: no stream was found")
    return report


def _names(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def _fix(name: str) -> Fix:
    try:
        return Fix(name)
    except ValueError:
        raise unknown("fix", name, map(str, Fix)) from None
