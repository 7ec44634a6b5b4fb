"""Holding a program's output against the stream's value, and against its other runs."""

import re
from dataclasses import asdict
from typing import Literal

from streamdoctor.decoding.assembly import Assembly
from streamdoctor.decoding.merges import PrefixMerge
from streamdoctor.model.excerpt import line_diff, printable, shorten
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.recorded import Serving
from streamdoctor.subjects.program_run import Run

Expect = Literal["code", "text"]

# The legal variations that no program should be able to see. It can see `split-deltas`.
UNSEEN_VARIATIONS = {"reframe": "framing", "rechunk": "reads"}

# What a program may print between two values.
_SEPARATOR = r"\s*\W{0,8}\s*"


def corruption(output: str, servings: list[Serving], expect: Expect) -> Json | None:
    """An agent may print the values of all its turns, or only those of the last."""
    got = output.strip()
    right = [serving.reading.right for serving in servings]
    if _shows(got, right, expect):
        return None
    wanted = _values(right, expect)
    field = "code[0]" if expect == "code" and len(wanted) == 1 else expect
    fact = {"what": "corruption", "field": field, "right": "\n".join(wanted), "got": got}
    guessed = [Assembly(PrefixMerge).apply(serving.reading.updates) for serving in servings]
    if _shows(got, guessed, expect):
        wrong = (c for g, r in zip(guessed, right, strict=True) for c in g.corruptions(r))
        departure = next((c.departure for c in wrong if c.field.startswith(expect)), None)
        return fact | {"departure": departure and asdict(departure)}
    return fact


def deviation(clean: Run, varied: Run, kind: str) -> Json | None:
    if varied.exit_code is None or varied.result == clean.result or _echoes_wire(clean):
        return None
    evidence = line_diff(clean.output or "", varied.output or "")
    if varied.output == clean.output:
        evidence = []
    how = "gave other output"
    if error := varied.consumed.get("error"):
        how = f"raised {printable(error)}"
    elif varied.exit_code != clean.exit_code:
        how, evidence = f"exited {varied.exit_code}", [printable(shorten(varied.last_error, 100))]
    return {
        "what": "deviation",
        "varied": UNSEEN_VARIATIONS[kind],
        "how": how,
        "evidence": evidence,
    }


def _values(assemblies: list[Assembly], expect: Expect) -> list[str]:
    each = (a.code() if expect == "code" else (a.joined("text"),) for a in assemblies)
    return [value.strip() for values in each for value in values if value.strip()]


def _shows(output: str, assemblies: list[Assembly], expect: Expect) -> bool:
    every, last = _values(assemblies, expect), _values(assemblies[-1:], expect)
    choices = [every, last] if last else [every]
    return any(re.fullmatch(_SEPARATOR.join(map(re.escape, c)), output) for c in choices)


def _echoes_wire(run: Run) -> bool:
    """A relay prints the framing itself, so its output rightly follows it."""
    return "data:" in (run.output or "")
