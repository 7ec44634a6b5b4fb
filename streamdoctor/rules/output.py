"""Holding a program's output against the stream's value, and against its other runs."""

import re
from typing import Literal

from streamdoctor.decoding.assembly import Assembly
from streamdoctor.decoding.merges import PrefixMerge
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.excerpt import line_diff, printable, shorten
from streamdoctor.model.facts import Deviation
from streamdoctor.model.observation import Corruption, Ran

Expect = Literal["code", "text"]

# The legal variations that no program should be able to see. It can see `split-deltas`.
UNSEEN_VARIATIONS: dict[str, Literal["framing", "reads"]] = {
    "reframe": "framing",
    "rechunk": "reads",
}

# What a program may print between two values.
_SEPARATOR = r"\s*\W{0,8}\s*"


def corruption_in(output: str, streams: list[Reading], expect: Expect) -> Corruption | None:
    """An agent may print the values of all its turns, or only those of the last."""
    got = output.strip()
    right = [stream.right for stream in streams]
    if _shows(got, right, expect):
        return None
    wanted = _values(right, expect)
    field = "code[0]" if expect == "code" and len(wanted) == 1 else expect
    guessed = [Assembly(PrefixMerge).apply(stream.updates) for stream in streams]
    departure = None
    if _shows(got, guessed, expect):
        wrong = (each for g, r in zip(guessed, right, strict=True) for each in g.corruptions(r))
        departure = next((each.departure for each in wrong if each.field.startswith(expect)), None)
    return Corruption(field=field, right="\n".join(wanted), got=got, departure=departure)


def deviation_of(varied: Ran, clean: Ran, kind: str) -> Deviation | None:
    if varied.exit_code is None or is_same_result(varied, clean) or _echoes_wire(clean):
        return None
    evidence = line_diff(clean.output or "", varied.output or "")
    if varied.output == clean.output:
        evidence = []
    how = "gave other output"
    if varied.error:
        how = f"raised {printable(varied.error)}"
    elif varied.exit_code != clean.exit_code:
        how, evidence = f"exited {varied.exit_code}", [printable(shorten(varied.last_error, 100))]
    return Deviation(varied=UNSEEN_VARIATIONS[kind], how=how, evidence=tuple(evidence))


def is_same_result(one: Ran, other: Ran) -> bool:
    return (one.output, one.exit_code, one.error) == (other.output, other.exit_code, other.error)


def _values(assemblies: list[Assembly], expect: Expect) -> list[str]:
    each = (a.code() if expect == "code" else (a.joined("text"),) for a in assemblies)
    return [value.strip() for values in each for value in values if value.strip()]


def _shows(output: str, assemblies: list[Assembly], expect: Expect) -> bool:
    every, last = _values(assemblies, expect), _values(assemblies[-1:], expect)
    choices = [every, last] if last else [every]
    return any(re.fullmatch(_SEPARATOR.join(map(re.escape, c)), output) for c in choices)


def _echoes_wire(ran: Ran) -> bool:
    """A relay prints the framing itself, so its output rightly follows it."""
    return "data:" in (ran.output or "")
