"""The facts of a run that the stand-in and the scenario give, whatever the subject is."""

import hashlib
import json
from collections.abc import Iterator
from typing import NamedTuple, get_args

from streamdoctor.model import spans
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.facts import (
    Bound,
    Exported,
    Missed,
    RequestChanged,
    Served,
    Unchecked,
)
from streamdoctor.model.observation import Fact, Ran
from streamdoctor.model.settings import Bounds
from streamdoctor.model.trace import Delivery
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.probes.python import masking
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.subjects.exchanges import exchanges, was_retried


class Log(NamedTuple):
    """One run's share of a stand-in that serves many."""

    calls: list[Call]
    otlp: tuple[tuple[str, bytes], ...] = ()


def ran(server: StandIn | Log, scenario: Scenario, *, was_stopped: bool = False) -> Ran:
    turn, shaped = scenario.turn, scenario.shaped
    return Ran(
        name=turn.script.trace.name,
        index=shaped.index if shaped and shaped.seed is not None else turn.script.trace.index,
        fault=scenario.name,
        event=scenario.event,
        outcome=turn.outcome_if_stopped if was_stopped else turn.outcome,
        delivery=_delivery(server, scenario),
        was_stopped=was_stopped,
    )


def _answered(server: StandIn | Log, scenario: Scenario) -> list[tuple[Call, Turn]]:
    by_script = {id(turn.script): turn for turn in scenario.turns}
    return [(call, by_script[id(call.script)]) for call in server.calls if call.script]


def _delivery(server: StandIn | Log, scenario: Scenario) -> Delivery:
    """Return the worst among the answers, but for a failure that the program got past."""
    answered = _answered(server, scenario)
    counted: list[Delivery] = ["whole"]
    for call, turn in answered:
        is_recorded_refusal = turn.script.response.status >= 400 and not turn.fault
        has_gone_on = is_recorded_refusal and call is not answered[-1][0]
        if not (has_gone_on or was_retried(call, turn, server.calls)):
            counted.append(turn.delivery)
    return max(counted, key=get_args(Delivery).index)


def server_facts(server: StandIn | Log, scenario: Scenario, bounds: Bounds) -> Iterator[Fact]:
    for call in server.calls:
        if call.miss and not call.changed:
            yield Missed(method=call.method, path=call.path, why=call.miss)
        for number, turn in enumerate(scenario.turns):
            if call.script is turn.script:
                yield _served(call, number, turn, bounds)
            if call.changed and call.changed.script is turn.script:
                yield RequestChanged(
                    call=call.number,
                    recording=number,
                    name=turn.script.trace.name,
                    changes=call.changed.changes,
                    was_refused=call.script is None,
                    digest=_digest_of(call),
                )
    yield from exchanges(_answered(server, scenario), server.calls)
    if scenario.shaped:
        yield scenario.shaped
    for content_type, body in server.otlp:
        try:
            for linked in spans.read_export(content_type, body):
                yield Exported(id=linked.id, parent=linked.parent, span=linked.span)
        except StreamdoctorError as error:
            yield Unchecked(why=f"spans: {error}")


def _digest_of(call: Call) -> str:
    """Key order, spacing and credentials make no difference to it."""
    body = json.dumps(masking.masked(call.request.json), sort_keys=True)
    return hashlib.sha256(f"{call.path} {body}".encode()).hexdigest()[:16]


def _served(call: Call, number: int, turn: Turn, bounds: Bounds) -> Served:
    script = turn.script
    is_broken = script.response.status >= 400 or turn.error_end is not None or script.then == "cut"
    bound = Bound("runaway", f"{bounds.runaway_bytes:,} bytes")
    if call.was_slow:
        bound = Bound("runaway", f"{bounds.runaway_seconds:g} s", was_slow=True)
    elif script.then == "stall":
        bound = Bound("stall", f"{bounds.stall_seconds:g} s")
    return Served(
        call=call.number,
        recording=number,
        error_end=turn.error_end,
        finish_end=turn.finish_end,
        is_truncated=turn.is_broken and turn.outcome == "truncated" and script.then == "end",
        has_failed=call.reached_bound or (is_broken and not call.client_left),
        bound=bound if call.reached_bound else None,
    )
