"""The lines that may have caused a finding, from a run in which the answer's values were followed.

Each kind of evidence is tried in turn, the strongest first. Weak evidence names no line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from streamdoctor.model.facts import Place, Uncaught
from streamdoctor.model.following import (
    FirstRaised,
    LastGiven,
    LineRan,
    LineSkipped,
    Value,
    ValueChanged,
    values_in,
)
from streamdoctor.model.identity import from_package
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding, Suspect
from streamdoctor.rules.exit import CRASH_RULES
from streamdoctor.rules.run import Run
from streamdoctor.rules.witness.shown import Mismatch

RULES_WITH_SUSPECTS = (
    "answer-corrupted",
    "merge-corrupts",
    "tool-call-corrupted",
    "usage-wrong",
    *CRASH_RULES,
)
_MOST = 3
# The start of a value, by which it is found in a place.
_OPENING = 8
_CHANGES = {
    "joins": "joined a piece that does not come next",
    "replaces": "replaced what had come with the next piece",
    "adds": "added one count to another",
    "departs": "first made the wrong value",
}

# The suspects that each kind of evidence gives.
_Evidence = Iterator[list[Suspect]]


def suspects_of(finding: Finding, run: Run, ordinary: Callable[[], Run]) -> tuple[Suspect, ...]:
    """`ordinary` makes a followed run on ordinary answers."""
    mismatches = run.comparison.mismatches if run.comparison else []
    mismatch = next((e for e in mismatches if finding.message == e.message), None)
    has_failed = run.downstream.failure if run.downstream else run.ran.has_failed
    if not (run.facts.all(LineRan) and (mismatch or has_failed)):
        return ()
    evidence = _of_wrong_value(mismatch, run.facts, ordinary) if mismatch else _of_crash(run.facts)
    by_line: dict[tuple[str, int], Suspect] = {}
    for suspect in next(filter(None, evidence), ()):
        by_line.setdefault((suspect.file, suspect.line), suspect)
    return tuple(by_line.values())[:_MOST]


def _of_wrong_value(
    mismatch: Mismatch, facts: Observation, ordinary: Callable[[], Run]
) -> _Evidence:
    every = values_in(facts)
    values = [each for each in every if _is_about(mismatch, each)]
    wholes = {each.whole for each in values}
    changes = [e for e in facts.all(ValueChanged) if e.value in wholes and _leads_to(e, mismatch)]
    yield _first_change((each for each in changes if each.how in ("replaces", "adds")), facts)
    if _is_overcount(mismatch):
        return
    lost = [Value(each.kind, tuple(_pieces_lost(each, mismatch.got))) for each in values]
    # Where a whole value is lost, the others of its kind are likely to be lost too.
    kinds = {each.kind for each in lost if each in values}
    lost += (each for each in every if each.kind in kinds)
    lost_pieces = {piece for each in lost for piece in each.pieces}
    unparsed = (each for each in facts.all(LastGiven) if not each.is_parsed)
    yield _last_given([each for each in unparsed if each.piece in lost_pieces])
    yield [*_skipping(facts, lost), *_first_change(changes, facts)]
    yield _run_only_when_failing(facts, ordinary())


def _of_crash(facts: Observation) -> _Evidence:
    every, crashes = values_in(facts), facts.all(Uncaught)[-1:]
    errors = [each.error for each in crashes]
    raised = next((each for each in facts.all(FirstRaised) if each.error in errors), None)
    if raised and raised.made_in:
        yield [_suspect(raised.made_in, "left out an attribute that its object needs")]
    of_calls = {each.whole for each in every if each.kind in ("call", "call id", "name")}
    changes = (each for each in facts.all(ValueChanged) if each.value in of_calls)
    yield _first_change((each for each in changes if each.how != "departs"), facts)
    # In a sound run, the answer's id goes on to other lines than its deltas do.
    telling = {each.pieces[0] for each in every if each.kind not in ("name", "call", "count")}
    given = [each for each in facts.all(LastGiven) if each.piece in telling]
    if len(given) > 2:
        yield _last_given(given)
    if raised:
        # The finding has the program's own line already.
        is_own = any(each.file == raised.place.file for each in crashes[0].stack)
        if not (is_own or raised.is_secondary):
            yield [_suspect(raised.place, f"raised the {raised.error}")]
        yield _skipping(facts, [each for each in every if each.kind == "call"])


def _last_given(given: list[LastGiven]) -> list[Suspect]:
    """Return the last lines that had these pieces, if all of them stopped at one."""
    if len({each.places[0] for each in given}) != 1:
        return []
    return [
        _suspect(place, "was among the last to have what was lost") for place in given[0].places
    ]


def _is_about(mismatch: Mismatch, value: Value) -> bool:
    if mismatch.topic == "usage":
        # The right count may be a sum.
        return value.kind == "count"
    return bool(value.whole.strip()) and value.whole.strip() in mismatch.sent


def _pieces_lost(value: Value, got: str) -> Iterator[str]:
    """Yield those that do not come in their turn. A short piece alone could be any text's."""
    if not any(piece in got for piece in value.pieces if len(piece) >= _OPENING):
        yield from () if value.whole in got else value.pieces
        return
    rest = got[max(got.find(value.pieces[0]), 0) :]
    for piece in value.pieces:
        if rest.startswith(piece):
            rest = rest.removeprefix(piece)
        else:
            yield piece


def _leads_to(change: ValueChanged, mismatch: Mismatch) -> bool:
    """A program also makes harmless changes: it adds up its calls' counts, or draws a cursor."""
    if change.how == "adds":
        return _is_overcount(mismatch)
    if change.how == "replaces":
        return change.value[: change.kept] not in mismatch.got
    if change.how == "joins":
        return True
    # It has to part from the value just where the wrong one does.
    right, so_far = change.value, change.value[: change.kept]
    is_telling = _OPENING <= change.kept < len(right)
    return is_telling and so_far in mismatch.got and right[: change.kept + 1] not in mismatch.got


def _is_overcount(mismatch: Mismatch) -> bool:
    sent, got = (re.findall(r"\d{1,18}", text) for text in (mismatch.sent, mismatch.got))
    is_more = max(map(int, got), default=0) > max(map(int, sent), default=0)
    return mismatch.topic == "usage" and not mismatch.is_loss and is_more


def _first_change(changes: Iterable[ValueChanged], facts: Observation) -> list[Suspect]:
    """A line that joins the pieces is not at fault if a condition kept one of them from it."""
    change = next(iter(changes), None)
    if change is None:
        return []
    suspects = [
        _skipper(skip)
        for skip in facts.all(LineSkipped)
        if (skip.place.file, skip.line) == (change.place.file, change.place.line)
        and change.how in ("joins", "departs")
        and any(_is_at_change(piece, change) for piece in skip.depths)
    ]
    suspects.append(_suspect(change.place, _CHANGES[change.how]))
    if change.how == "joins" and change.caller:
        suspects.append(_suspect(change.caller, "passed it the piece, and what to join that to"))
    return suspects


def _is_at_change(piece: str, change: ValueChanged) -> bool:
    """The piece that took its place may start with the same characters."""
    return piece in change.value[max(change.kept - len(piece) + 1, 0) : change.kept + len(piece)]


def _skipping(facts: Observation, lost: Collection[Value]) -> list[Suspect]:
    """Return the conditions that kept the lost pieces, and no others, from a line's reading."""
    lost = [each for each in lost if each.pieces and each.kind != "name"]
    lost_pieces = {piece for each in lost for piece in each.pieces}
    taken_in: dict[tuple[str, str], set[str]] = defaultdict(set)
    for line in facts.all(LineRan):
        taken_in[line.place.file, line.place.function].update(line.reads)
    kept = set[str]().union(*taken_in.values()) - lost_pieces
    by_depth: dict[int, list[Suspect]] = defaultdict(list)
    for skip in facts.all(LineSkipped):
        missed = (lost_pieces & skip.depths.keys()) - taken_in[skip.place.file, skip.place.function]
        depth = min((skip.depths[piece] for piece in missed), default=None)
        if depth is None or any(skip.depths.get(piece, depth + 1) <= depth for piece in kept):
            continue
        if any(2 * len(skip.depths.keys() & each.pieces) > len({*each.pieces}) for each in lost):
            by_depth[depth].append(_skipper(skip))
    return by_depth[min(by_depth, default=0)]


def _run_only_when_failing(facts: Observation, passing: Run) -> list[Suspect]:
    """Return the first line of each branch that a passing run does not take, if there are few."""
    if passing.ran.has_failed or (passing.comparison and passing.comparison.mismatches):
        return []
    usual = {(each.place.file, each.place.line) for each in passing.facts.all(LineRan)}
    branches = [
        _suspect(each.place, "ran, and does not on an ordinary answer")
        for each in facts.all(LineRan)
        if (each.place.file, each.after) in usual
        and (each.place.file, each.place.line) not in usual
    ]
    return branches if len(branches) <= _MOST else []


def _skipper(skip: LineSkipped) -> Suspect:
    return _suspect(skip.place, f"skipped line {skip.line}, which reads what was lost")


def _suspect(place: Place, why: str) -> Suspect:
    return Suspect(from_package(place.file), place.line, place.function, place.source.strip(), why)
