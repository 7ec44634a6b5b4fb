"""Saving a run: what was sent, with the facts of what the program did."""

from dataclasses import replace
from pathlib import Path, PurePath

from streamdoctor.model.trace import End, Trace, held
from streamdoctor.probes.python import masking
from streamdoctor.runner.subject import Tried
from streamdoctor.storage import facts, recording


def as_saved(tried: Tried) -> Trace:
    """Return what was sent, with the run's facts, in which credentials are masked."""
    sent = tried.provider.scenario().stream.trace
    stated = tuple(masking.masked(facts.dump(tried.seen)))
    items = (replace(item, facts=stated) if isinstance(item, End) else item for item in sent.body())
    return replace(sent, body=held(*items), is_run=True)


def save_run(tried: Tried, folder: Path) -> None:
    scenario, sent = tried.provider.scenario(), as_saved(tried)
    name = PurePath(sent.name or "stream")
    inside = [part for part in name.parent.parts if part not in (name.anchor, "..")]
    file = f"{name.name}.{sent.index}.{scenario.name or 'clean'}.run.jsonl"
    if scenario.shaped and scenario.shaped.seed is not None:
        index = f".{scenario.shaped.index}" if scenario.shaped.index else ""
        file = f"{scenario.name}{index}.run.jsonl"
    recording.save(sent, folder.joinpath(*inside, file), overwrite=True)
