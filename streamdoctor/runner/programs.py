"""Replaying recordings into the user's own program, once for each fault."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath

from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Problem, Record, Skipped
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.model.trace import End, Trace, held
from streamdoctor.probes.python.masking import masked_text
from streamdoctor.rules import output as program_output
from streamdoctor.runner.program_verdicts import judge
from streamdoctor.scenarios.faults.fault import Fault
from streamdoctor.scenarios.recorded import Serving, faults_for
from streamdoctor.storage import recording
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.program_run import Run, run_fact, run_once

_BOUND_OPTIONS = {
    "--stall-seconds": "stall_seconds",
    "--runaway-bytes": "runaway_bytes",
    "--timeout": "program_seconds",
}


def replay_into(
    traces: list[Trace], faults: list[str], program: Program, settings: Settings
) -> Iterator[Record]:
    """Each run's ProgramResult, followed by its findings.

    The recordings are served together, as an agent's turns, and a fault strikes one at a time.
    Those that the program leaves unused are served again by themselves.
    """
    if program.target and not all(program.target.partition(":")):
        raise StreamdoctorError(f"give the target as MODULE:FUNCTION, not `{program.target}`")
    runs = faults_for(faults, can_stop=bool(program.target))
    servings = []
    for trace in traces:
        try:
            servings.append(Serving.of(trace))
        except StreamdoctorError as error:
            yield Problem(source=trace.source, message=str(error))
    streams = [serving for serving in servings if serving.script.trace.streamed] or servings
    others = [serving for serving in servings if serving not in streams]
    waiting = streams
    while waiting:
        session = _Session([s for s in servings if s in waiting or s in others], program, settings)
        used = waiting if len(streams) == 1 else [s for s in waiting if session.clean.used(s)]
        if not used:
            yield from _unused(waiting, session.clean, is_first=waiting is streams)
            return
        yield from session.records(used, runs)
        waiting = [serving for serving in waiting if serving not in used]


class _Session:
    """Recordings that are served together."""

    def __init__(self, servings: list[Serving], program: Program, settings: Settings) -> None:
        self._servings = servings
        self._program = program
        self._settings = settings

    @cached_property
    def clean(self) -> Run:
        return run_once(self._servings, self._program)

    def records(self, used: list[Serving], faults: list[Fault | None]) -> Iterator[Record]:
        for fault in faults:
            for serving in used if fault else used[:1]:
                try:
                    yield from self._records_of_run(serving, fault)
                except DoesNotApply as error:
                    if not (fault and fault.optional):
                        yield Problem(source=serving.script.trace.source, message=str(error))
                except _NotCalled as error:
                    yield Problem(source=serving.script.trace.source, message=str(error))
                    return

    def _records_of_run(self, original: Serving, fault: Fault | None) -> Iterator[Record]:
        trace = original.script.trace
        if fault and fault.kind in ("cancel", "timeout") and self._is_sync():
            raise DoesNotApply(f"`{fault}` does not apply: the target's iterator is not async")
        struck = Serving.of(trace, fault) if fault else original
        servings = [struck if each is original else each for each in self._servings]
        run = run_once(servings, self._program) if fault else self.clean
        if not any(call.script for call in run.calls):
            raise _NotCalled(_why_not_called(run))
        if self._program.target and run.exit_code and not run.consumed:
            raise _NotCalled(f"the target could not be consumed: {_last_words(run)}")
        facts = [*run.facts, self._run_fact(struck, run), *self._compared(servings, struck, run)]
        if self._program.save_to:
            _save(struck, facts, self._program.save_to)
        yield from judge(struck.reading, facts, self._settings)

    def _is_sync(self) -> bool:
        return self.clean.consumed.get("is_async") is False

    def _run_fact(self, struck: Serving, run: Run) -> Json:
        seconds = self._program.bounds.program_seconds
        return run_fact(struck, run.consumed) | {
            "output": run.output,
            "exit_code": run.exit_code,
            "hung": f"{seconds:g} s" if run.exit_code is None else None,
            "rerun": _rerun(struck, self._program),
        }

    def _compared(self, servings: list[Serving], struck: Serving, run: Run) -> Iterator[Json]:
        answered = (s for call in run.calls for s in servings if s.script is call.script)
        streams = [serving for serving in dict.fromkeys(answered) if serving.reading.is_stream]
        is_broken = struck.fault and struck.fault.group != "legal"
        is_whole = streams and all(serving.is_healthy for serving in streams)
        if is_broken or not is_whole or run.exit_code is None:
            return
        if expect := self._program.expect:
            if corruption := program_output.corruption(run.output or "", streams, expect):
                yield corruption
        elif struck.fault and struck.fault.kind in program_output.UNSEEN_VARIATIONS:
            deviation = program_output.deviation(self.clean, run, struck.fault.kind)
            if deviation and self._is_repeatable(servings, run):
                yield deviation

    def _is_repeatable(self, servings: list[Serving], varied: Run) -> bool:
        """A program that prints a time or a random id differs from itself."""
        pairs = ((self._servings, self.clean), (servings, varied))
        return all(run_once(each, self._program).result == run.result for each, run in pairs)


class _NotCalled(StreamdoctorError):
    """Further runs of the program would tell nothing."""


def _unused(servings: list[Serving], run: Run, *, is_first: bool) -> Iterator[Record]:
    sources = [serving.script.trace.source for serving in servings]
    if is_first:
        yield Problem(source=sources[0], message=_why_not_called(run))
    else:
        for source in dict.fromkeys(sources):
            yield Skipped(source=source, message="the program makes no call that it answers")


def _why_not_called(run: Run) -> str:
    if miss := next((call.miss for call in run.calls if call.miss), None):
        return f"the program's call was not answered: {printable(miss)}"
    if host := next((fact["host"] for fact in run.facts if fact["what"] == "refused"), None):
        why = f"it tried {printable(host)}, so it does not read a variable like OPENAI_BASE_URL"
    elif run.exit_code is None:
        why = "it was still running when its time was up"
    elif run.exit_code or run.consumed.get("error"):
        why = _last_words(run)
    else:
        why = "it must take its address from a variable like OPENAI_BASE_URL"
    return f"the program never called the server: {why}"


def _last_words(run: Run) -> str:
    return printable(shorten(run.last_error, 200)) or f"it exited {run.exit_code}"


def _rerun(struck: Serving, program: Program) -> str:
    words = ["streamdoctor", "replay", *(program.paths or [struck.script.trace.source])]
    options = {
        "--fault": struck.fault,
        "--expect": program.expect,
        "--target": program.target,
        "--python": program.python,
        "--speed": program.speed,
    }
    for name, field in _BOUND_OPTIONS.items():
        if getattr(program.bounds, field) != getattr(Bounds, field):
            options[name] = getattr(program.bounds, field)
    words += (word for name, value in options.items() if value for word in (name, str(value)))
    words += ["--allow-network"] if program.allow_network else []
    return masked_text(shlex.join([*words, "--", *program.command] if program.command else words))


def _save(struck: Serving, facts: list[Json], folder: Path) -> None:
    trace, sent = struck.script.trace, struck.reading.trace
    items = (replace(i, facts=tuple(facts)) if isinstance(i, End) else i for i in sent.body())
    name = PurePath(trace.name or "stream")
    inside = [part for part in name.parent.parts if part not in (name.anchor, "..")]
    file = f"{name.name}.{trace.index}.{struck.fault or 'clean'}.run.jsonl"
    saved = replace(sent, body=held(*items), is_run=True)
    recording.save(saved, folder.joinpath(*inside, file), overwrite=True)
