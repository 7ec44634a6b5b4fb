"""The two sides of a `diff`, and the baseline that one of them may be."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from streamdoctor.diff.coverage import Coverage
from streamdoctor.diff.pairing import differences, have_a_pair, name_of
from streamdoctor.diff.selection import Selection
from streamdoctor.model import jsonio
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import (
    Difference,
    EngineChoice,
    Finding,
    Problem,
    ProgramResult,
    Record,
    Skipped,
)
from streamdoctor.probes.python import masking
from streamdoctor.rules.catalogue import RunId, unchecked
from streamdoctor.runner.comparing import OneSide
from streamdoctor.runner.engines import Replay
from streamdoctor.runner.fan_out import Job
from streamdoctor.storage import upgrade
from streamdoctor.storage.results import is_output, results_in, write_lines
from streamdoctor.storage.sources import Source, find

# Runs a job over files, as `fan_out` does.
FanOut = Callable[[Job[Any], list[Source]], Iterable[Any]]
# These fields of a run differ from one machine to another, so a baseline leaves them out.
_OF_THE_MACHINE = ("containment", "written", "removed")


@dataclass
class Side:
    """Results as plain JSON, with what was found and what could not be read on the way."""

    # It is one file, so its name need not be that of the other side.
    is_file: bool = True
    results: list[Json] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unread: list[Problem | Skipped] = field(default_factory=list)

    @property
    def has_problem(self) -> bool:
        return any(isinstance(each, Problem) for each in self.unread)

    @property
    def unchecked(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_gap]

    def without_rules(self, ignored: frozenset[str]) -> Self:
        """Drop these rules from each result, since a baseline may date from before the setting."""
        for result in self.results:
            if isinstance(result.get("findings"), list):
                found = result["findings"]
                result["findings"] = [each for each in found if each.get("rule") not in ignored]
        return self

    def take(self, items: Iterable[Json | Record]) -> Self:
        for item in items:
            if isinstance(item, dict):
                self.results.append(item)
            elif isinstance(item, ProgramResult):
                fields = jsonio.plain(item).items()
                self.results.append({k: v for k, v in fields if k not in _OF_THE_MACHINE})
            elif isinstance(item, Finding):
                self.findings.append(item)
            elif isinstance(item, Problem | Skipped):
                self.unread.append(item)
        return self


class Input:
    """A path that `diff` was given. If it is saved output, that is read here, once."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.sources = list(find([path]))
        self.is_file = all(source.named for source in self.sources)
        self.saved: Side | None = None
        if self.is_file and self.sources:
            try:
                if is_output(self.sources[0]):
                    self.saved = Side(results=list(results_in(self.sources[0])))
            except StreamdoctorError as error:
                self.saved = Side(unread=[Problem(source=path, message=str(error))])

    def side(self, replay: Replay, fan_out: FanOut) -> Side:
        side = self.saved or Side(self.is_file).take(fan_out(OneSide(replay), self.sources))
        if not side.results and not side.has_problem:
            side.take([Problem(source=self.path, message="it holds no stream or result")])
        return side

    def baseline_of_program(self, replay: Replay, fan_out: FanOut) -> Side:
        if self.sources and (error := self.sources[0].error):
            raise StreamdoctorError(f"{self.path}: {error}; --update writes a baseline")
        side = self.side(replay, fan_out)
        runs = [result for result in side.results if result["subject"] == "program"]
        if side.results and not runs:
            raise StreamdoctorError(f"{self.path} holds no run of a program; --update writes one")
        return replace(side, results=runs)


def engines_saved(*inputs: Input) -> EngineChoice:
    """Streams are replayed through the engines that the saved side was."""
    subjects = {result["subject"] for each in inputs if each.saved for result in each.saved.results}
    if "legacy" not in subjects:
        return "reference"
    return "both" if "reference" in subjects else "legacy"


def compare(old: Side, new: Side, selection: Selection) -> Iterator[Difference | Finding | Problem]:
    """The differences, and then the findings of the runs that changed, which say why."""
    are_single = all(len(set(map(name_of, side.results))) == 1 for side in (old, new))
    by_name = not (old.is_file and new.is_file and are_single)
    if not selection.keeps("result") and not have_a_pair(old.results, new.results, by_name=by_name):
        why = "no result has a partner on the other side, so nothing was compared"
        yield Problem(source=new.results[0]["source"], message=why)
    changed, changed_fields = set(), set()
    before, after = ([_masked(result) for result in side.results] for side in (old, new))
    for difference in differences(before, after, selection, by_name=by_name):
        changed.add((difference.source, difference.index, difference.fault))
        changed_fields.add(difference.field)
        yield difference
    if any(upgrade.is_outdated(result, changed_fields) for result in old.results):
        why = "the baseline is of an earlier version, which may state spans and lifecycles "
        why += "in other terms; if nothing else has changed, run --update"
        yield unchecked(why, RunId(new.results[0]["source"], 0, None, "stream"))
    unshown = []
    for finding in new.findings:
        if finding.is_gap:
            continue
        if (finding.source, finding.index, finding.fault) in changed:
            yield finding
        else:
            unshown.append(finding)
    yield from _not_compared(unshown, old, selection)


def _not_compared(findings: list[Finding], old: Side, selection: Selection) -> Iterator[Finding]:
    """Findings that pass although the baseline was not seen to hold them."""
    runs = [result for result in old.results if result["subject"] == "program"]
    if selection.keeps("findings") and any("findings" not in run for run in runs):
        cause = "the baseline holds none until --update is run"
    elif not (selection.keeps("findings") and selection.keeps("result")):
        findings = [finding for finding in findings if finding.rule == "program-failed"]
        cause = "the chosen fields leave some out"
    else:
        return
    if findings:
        rules = ", ".join(sorted({finding.rule for finding in findings}))
        first = findings[0]
        run_id = RunId(first.source, first.index, first.fault, "program")
        yield unchecked(f"findings: {cause}, and the program has {rules}", run_id)


def gaps_in(coverage: Coverage, source: str) -> Iterator[Problem | Finding]:
    if why := coverage.why_nothing():
        yield Problem(source=source, message=why)
    for selector in coverage.empty_selectors():
        why = f"`{selector}` is empty in every result, so nothing in it was compared"
        yield unchecked(why, RunId(source, 0, None, "stream"))


def _masked(result: Json) -> Json:
    """A baseline may hold a credential that the release which wrote it did not know for one."""
    if result["subject"] != "program":
        return result
    return result | {name: masking.masked(result.get(name)) for name in ("output", "spans")}


class Baseline:
    """The file that `--update` writes. One that is damaged is simply replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        is_there = path.is_file() and path.stat().st_size
        self.old = [Input(str(path))] if is_there else []
        if path.is_dir() or any(old.saved is None for old in self.old):
            raise StreamdoctorError(f"--update would replace {path}, which is no baseline")

    def update(self, new: Side) -> str:
        """Gives a sentence that says what was done."""
        if new.has_problem or not new.results:
            return f"{self._path} was not written"
        write_lines(self._path, new.results)
        said = f"wrote {plural(len(new.results), 'result')} to {self._path}"
        if old := [result for each in self.old if each.saved for result in each.saved.results]:
            changes = sum(1 for _ in differences(old, new.results, Selection(), by_name=True))
            said += f", accepting {plural(changes, 'difference')}"
        if rules := sorted({finding.rule for finding in new.findings if not finding.is_gap}):
            said += f"; the gate will let these pass: {', '.join(rules)}"
        return said
