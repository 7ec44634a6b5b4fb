"""The shapes that `--fault` takes, as `NAME`, `NAME@N` or `NAME@last`.

They work on a recording's own bytes. Any other shape has to write its answer anew.
"""

from collections.abc import Iterable
from dataclasses import replace

from streamdoctor.model.errors import StreamdoctorError, unknown
from streamdoctor.scenarios.shapes import interruptions, variations
from streamdoctor.scenarios.shapes.shape import STOPS, Shape

# These raise in the engines' own pipeline, so no program can be given them.
_IN_HOOKS = ("hook-raises", "map-raises", "flat-map-raises")

FAULTS = {
    shape.name: shape
    for shape in (
        *(interruptions.cut, interruptions.eof, interruptions.error, interruptions.malformed),
        *(interruptions.stall, interruptions.runaway, interruptions.http_error),
        *(variations.rechunk, variations.reframe, variations.split_deltas),
        *(replace(interruptions.close, name=name, stop=name) for name in _IN_HOOKS),
        *(interruptions.close, interruptions.cancel, interruptions.timeout),
    )
}


def parse(spec: str) -> Shape:
    name, at, event = spec.strip().partition("@")
    if name not in FAULTS:
        raise unknown("fault", name, FAULTS)
    if not at:
        return FAULTS[name]
    if event == "last":
        return replace(FAULTS[name], event="last")
    if not (event.isascii() and event.isdigit() and len(event) < 16 and int(event)):
        raise StreamdoctorError(f"in `{spec}`, give an event number from 1, or `last`")
    return replace(FAULTS[name], event=int(event))


def fault_of(run: str | None) -> Shape | None:
    """Return the fault that a run of this name had, if it had one."""
    return FAULTS.get((run or "").partition("@")[0])


def expand(specs: Iterable[str], *, can_stop: bool = True) -> list[Shape | None]:
    """Return the runs that `--fault` options ask for. None is the clean run."""
    runs: dict[str, Shape | None] = {}
    for spec in (each.strip() for given in specs for each in given.split(",")):
        if spec == "all":
            runs.setdefault("", None)
            for name, fault in FAULTS.items():
                if can_stop or not fault.stop:
                    runs.setdefault(name, replace(fault, is_optional=True))
            continue
        fault = parse(spec)
        if fault.stop and not can_stop:
            raise StreamdoctorError(
                f"`{fault.name}` is a fault of the consumer, so it needs the engines or --target"
            )
        runs[str(fault)] = fault
    return list(runs.values()) or [None]


def for_programs(specs: Iterable[str], *, can_stop: bool) -> list[Shape | None]:
    """Return the runs to make of a program. `can_stop` says that streamdoctor is the consumer."""
    runs: list[Shape | None] = []
    for fault in expand(specs, can_stop=can_stop):
        if fault is None or fault.stop in (None, *STOPS):
            runs.append(fault)
        elif not fault.is_optional:
            raise StreamdoctorError(f"`{fault.name}` needs the engines: it raises in their hooks")
        if fault and fault.is_optional and fault.stop == "close":
            runs.append(replace(fault, event="last"))
    return list({str(fault): fault for fault in runs}.values())
