"""Saving a run: what was sent, with the facts of what the program did."""

from dataclasses import replace
from pathlib import Path, PurePath

from streamdoctor.model.observation import Observation
from streamdoctor.model.trace import End, held
from streamdoctor.probes.python import masking
from streamdoctor.scenarios.scenario import Scenario
from streamdoctor.storage import facts, recording


def save_run(scenario: Scenario, seen: Observation, folder: Path) -> None:
    sent, stated = scenario.stream.trace, tuple(masking.masked(facts.dump(seen)))
    items = (replace(item, facts=stated) if isinstance(item, End) else item for item in sent.body())
    name = PurePath(sent.name or "stream")
    inside = [part for part in name.parent.parts if part not in (name.anchor, "..")]
    file = f"{name.name}.{sent.index}.{scenario.name or 'clean'}.run.jsonl"
    if scenario.shaped and scenario.shaped.seed is not None:
        file = f"{scenario.name}.run.jsonl"
    saved = replace(sent, body=held(*items), is_run=True)
    recording.save(saved, folder.joinpath(*inside, file), overwrite=True)
