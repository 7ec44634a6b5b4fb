"""One `check` on a dask cluster: a shard for each machine, which uses all its cores."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from streamdoctor.model.records import Problem, ProgramResult, Record
from streamdoctor.runner import cluster
from streamdoctor.runner.checking import Check
from streamdoctor.runner.pool import keep_quiet


class _Part(NamedTuple):
    notes: list[str]
    problems: list[Problem]
    # The records of each scenario.
    scenarios: list[list[Record]]


def check_on_cluster(check: Check, scheduler: str) -> Iterator[Record]:
    """The same records as `check.records()`, in the same order."""
    portable = replace(check, pace=replace(check.pace, notify=keep_quiet))
    with cluster.hosts(scheduler) as hosts:
        shards = check.shard.divided(len(hosts))
        futures = [
            submit(_run, replace(portable, shard=shard))
            for submit, shard in zip(hosts, shards, strict=True)
        ]
        parts: list[_Part] = [future.result() for future in futures]
    for note in dict.fromkeys(note for part in parts for note in part.notes):
        check.pace.notify(note)
    yield from dict.fromkeys(problem for part in parts for problem in part.problems)
    for in_turn in zip_longest(*(part.scenarios for part in parts)):
        for records in filter(None, in_turn):
            yield from records


def _run(check: Check) -> _Part:
    part = _Part([], [], [])
    for record in replace(check, pace=replace(check.pace, notify=part.notes.append)).records():
        if isinstance(record, Problem):
            part.problems.append(record)
        elif isinstance(record, ProgramResult):
            part.scenarios.append([record])
        else:
            part.scenarios[-1].append(record)
    return part
