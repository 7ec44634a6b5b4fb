"""The lines that may have caused a finding, from a run in which the answer's values were followed.

Each kind of evidence is tried in turn, the strongest first. Weak evidence names no line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from streamdoctor.model.facts import Place, Uncaught
from streamdoctor.model.following import (
    FirstRaised,
    LineRan,
    LineSkipped,
    Value,
    ValueChanged,
    values_in,
)
from streamdoctor.model.identity import from_package
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding, Suspect
from streamdoctor.probes.python.values import UNPARSED
from streamdoctor.rules.run import Run
from streamdoctor.rules.witness.shown import Mismatch

RULES_WITH_SUSPECTS = (
    "answer-corrupted",
    "merge-corrupts",
    "tool-call-corrupted",
    "usage-wrong",
    "program-failed",
    "consumer-shape-assumed",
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
    mismatch = next((e for e in mismatches if finding.message == f"{e.place} {e.how}"), None)
    if not (run.facts.all(LineRan) and (mismatch or run.ran.has_failed)):
        return ()
    evidence = _of_wrong_value(mismatch, run.facts) if mismatch else _of_crash(run.facts)
    found = next(filter(None, evidence), None)
    if not found and mismatch:
        found = _run_only_when_failing(run.facts, ordinary())
    by_line: dict[str, Suspect] = {}
    for suspect in found or ():
        by_line.setdefault(f"{suspect.file}:{suspect.line}", suspect)
    return tuple(by_line.values())[:_MOST]


def _of_wrong_value(mismatch: Mismatch, facts: Observation) -> _Evidence:
    every = values_in(facts)
    values = [each for each in every if _is_about(mismatch, each)]
    wholes = {each.whole for each in values}
    changes = [e for e in facts.all(ValueChanged) if e.value in wholes and _leads_to(e, mismatch)]
    yield _first_change((each for each in changes if each.how in ("replaces", "adds")), facts)
    lost = [Value(each.kind, tuple(_pieces_lost(each, mismatch.got))) for each in values]
    # Where a whole value is lost, the others of its kind are likely to be lost too.
    kinds = {each.kind for each in lost if each in values}
    lost += (each for each in every if each.kind in kinds)
    yield [*_skipping(facts, lost), *_first_change(changes, facts)]


def _of_crash(facts: Observation) -> _Evidence:
    every, crashes = values_in(facts), facts.all(Uncaught)[-1:]
    errors = [each.error for each in crashes]
    raised = next((each for each in facts.all(FirstRaised) if each.error in errors), None)
    if raised and raised.made_in:
        yield [_suspect(raised.made_in, "left out an attribute that its object needs")]
    of_calls = [each for each in every if each.kind in ("call", "call id", "name")]
    wholes = {each.whole for each in of_calls}
    changes = (each for each in facts.all(ValueChanged) if each.value in wholes)
    yield _first_change((each for each in changes if each.how != "departs"), facts)
    if _were_events_left_unparsed(facts, every):
        # The crash is only where the lack of every event came to light.
        yield _skipping(facts, every)
    elif raised and _is_telling(raised, crashes[0]):
        yield [_suspect(raised.place, f"raised the {raised.error}")]
    elif raised:
        yield _skipping(facts, [each for each in every if each.kind == "call"])


def _is_telling(raised: FirstRaised, crash: Uncaught) -> bool:
    """The finding has the program's own line. A parser or an assertion fails after the cause."""
    is_own = any(each.file == raised.place.file for each in crash.stack)
    return not (is_own or raised.is_callees or raised.error == "AssertionError")


def _were_events_left_unparsed(facts: Observation, values: list[Value]) -> bool:
    """A tool's name or a key of its arguments shows nothing, since the request has them too."""
    telling = {each.pieces[0] for each in values if each.kind not in ("name", "call")}
    skipped = [item for each in facts.all(LineSkipped) for item in each.depths.items()]
    unparsed = {piece for piece, depth in skipped if depth == UNPARSED}
    parsed = {piece for piece, depth in skipped if depth < UNPARSED}
    parsed.update(piece for each in facts.all(LineRan) for piece in each.reads)
    # The first event alone has the answer's id.
    return len(telling & unparsed) > 1 and telling.isdisjoint(parsed)


def _is_about(mismatch: Mismatch, value: Value) -> bool:
    if mismatch.topic == "usage":
        # The right count may be a sum.
        return value.kind == "count"
    return bool(value.whole.strip()) and value.whole.strip() in mismatch.sent


def _pieces_lost(value: Value, got: str) -> Iterator[str]:
    """`got` may be only a part of the place, so nothing counts beyond its end."""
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
        return _largest_number_in(mismatch.got) > _largest_number_in(mismatch.sent)
    if change.how == "replaces":
        return change.value[: change.kept] not in mismatch.got
    if change.how == "joins":
        return True
    # It has to part from the value just where the wrong one does.
    right, so_far = change.value, change.value[: change.kept]
    is_telling = _OPENING <= change.kept < len(right)
    return is_telling and so_far in mismatch.got and right[: change.kept + 1] not in mismatch.got


def _largest_number_in(text: str) -> int:
    return max(map(int, re.findall(r"\d{1,18}", text)), default=0)


def _first_change(changes: Iterable[ValueChanged], facts: Observation) -> list[Suspect]:
    """A line that joins the pieces is not at fault if a condition kept one of them from it."""
    change = next(iter(changes), None)
    if change is None:
        return []
    suspects = [
        _skipper(skip)
        for skip in facts.all(LineSkipped)
        if (skip.place.file, skip.line) == (change.place.file, change.place.line)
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
        if any(2 * len(missed & {*each.pieces}) > len({*each.pieces}) for each in lost):
            by_depth[depth].append(_skipper(skip))
    nearest = by_depth[min(by_depth, default=0)]
    # An event's text is rightly passed over in many places, so those must agree.
    is_scattered = min(by_depth) == UNPARSED and len({each.function for each in nearest}) > 1
    return [] if is_scattered else nearest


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
