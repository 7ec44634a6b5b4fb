"""`streamdoctor.replay` and `streamdoctor.check`: the commands' results and findings as objects."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from streamdoctor.model.errors import StreamdoctorError, unknown
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import (
    EngineChoice,
    Finding,
    Problem,
    ProgramResult,
    Result,
)
from streamdoctor.model.services import ServiceOptions
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.rules.catalogue import rule_named
from streamdoctor.runner.engines import Replay
from streamdoctor.runner.fan_out import guarded
from streamdoctor.storage.sources import find
from streamdoctor.subjects.commands import words_of
from streamdoctor.subjects.engine.fixes import Fix


@dataclass(frozen=True)
class Report:
    """For each stream and fault in turn, the reference engine's result comes first."""

    results: tuple[Result, ...]
    findings: tuple[Finding, ...]
    # The runs of a program that the files hold, from `record -- COMMAND` or `replay -o`.
    program_results: tuple[ProgramResult, ...]


@dataclass(frozen=True)
class CheckReport:
    """One result for each run. The scenario's name is in `fault`, as it is in a finding."""

    results: tuple[ProgramResult, ...]
    findings: tuple[Finding, ...]


def replay(
    path: str | os.PathLike[str],
    *,
    engine: EngineChoice = "both",
    fixes: Iterable[str] = (),
    faults: Iterable[str] = (),
    scenarios: Iterable[str] = (),
    ignore: Iterable[str] = (),
) -> Report:
    """Replay a file or a folder, as `streamdoctor replay` does with the options of these names.

    Raises StreamdoctorError where the command would exit 2.
    """
    job = Replay.of(engine, map(_fix, _names(fixes)), _names(faults), _names(scenarios))
    job = replace(job, settings=_settings(ignore))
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


def check(
    command: str | Sequence[str | os.PathLike[str]] = (),
    *,
    target: str | None = None,
    python: str | os.PathLike[str] | None = None,
    typed: Iterable[str] = (),
    through: str | None = None,
    browser: str | None = None,
    input: str | None = None,
    before: Iterable[str] = (),
    data: str | None = None,
    headers: Iterable[str] = (),
    scenarios: Iterable[str] = (),
    seed: int = 0,
    tools: Mapping[str, Json | None] | None = None,
    answers: Iterable[str] = (),
    expect: Iterable[str] = (),
    unstreamed: str | Sequence[str | os.PathLike[str]] = (),
    ignore: Iterable[str] = (),
    timeout: float = Bounds.program_seconds,
    stall_seconds: float = Bounds.stall_seconds,
    reach: Iterable[str] = (),
    writable: Iterable[str | os.PathLike[str]] = (),
    allow_network: bool = False,
    no_sandbox: bool = False,
    jobs: int | None = None,
) -> CheckReport:
    """Check a command, a target or a service, as `streamdoctor check` does with these options.

    A command in one string is split into words, and no shell runs it. Raises StreamdoctorError
    where the command would exit 2.
    """
    from streamdoctor.runner.checking import Check
    from streamdoctor.runner.pool import Pace
    from streamdoctor.scenarios.made_up.given import given_answers
    from streamdoctor.subjects.access import Access
    from streamdoctor.subjects.program import Program

    if bool(command) == bool(target):
        raise StreamdoctorError("give either a command or a target")
    if python and command:
        raise StreamdoctorError("`python` is for a target; name the interpreter in the command")
    address, typed = through or browser, tuple(_names(typed))
    if address and target:
        raise StreamdoctorError("`through` is for a service; give its command, and no target")
    if (data or headers or before) and not address:
        raise StreamdoctorError("`data`, `headers` and `before` are for a service; give `through`")
    if (input and not browser) or (browser and (through or data)):
        raise StreamdoctorError("`browser` goes with `input`, and not with `through` or `data`")
    if typed and (address or target):
        raise StreamdoctorError("`typed` is for a command, and not a service or a target")
    service = ServiceOptions(
        address=address or "",
        is_page=bool(browser),
        input=input,
        before=tuple(_names(before)),
        data=data,
        body=None if data is None else data.encode(),
        headers=tuple(_names(headers)),
    )
    program = Program(
        through=service if address else None,
        typed=typed,
        command=_words(command),
        demands=tuple(_names(expect)),
        unstreamed=_words(unstreamed),
        target=target,
        python=os.fspath(python) if python else None,
        bounds=Bounds(stall_seconds=stall_seconds, program_seconds=timeout),
        access=Access(
            no_sandbox=no_sandbox,
            allow_network=allow_network,
            reach=tuple(_names(reach)),
            writable=_paths(writable),
        ),
    )
    job = Check(
        program=program,
        scenarios=tuple(_names(scenarios)),
        seed=seed,
        tools=dict(tools or {}),
        answers=given_answers(_names(answers)),
        settings=_settings(ignore),
        pace=Pace(jobs=jobs),
    )
    records = []
    for record in job.records():
        if isinstance(record, Problem):
            raise StreamdoctorError(record.message)
        records.append(record)
    return CheckReport(
        tuple(record for record in records if isinstance(record, ProgramResult)),
        tuple(record for record in records if isinstance(record, Finding)),
    )


def _words(command: str | Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    if not isinstance(command, str):
        return tuple(os.fspath(word) for word in command)
    return words_of(command)


def _settings(ignore: Iterable[str]) -> Settings:
    return Settings(ignore=frozenset(rule_named(name).name for name in _names(ignore)))


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _paths(given: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(path) for path in paths)


def _fix(name: str) -> Fix:
    try:
        return Fix(name)
    except ValueError:
        raise unknown("fix", name, map(str, Fix)) from None
