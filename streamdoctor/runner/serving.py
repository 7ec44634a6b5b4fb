"""The stand-in as a server of its own, which runs until it is stopped."""

import asyncio
import os
from collections.abc import Callable, Iterable
from functools import partial

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects import environment
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.model.settings import Bounds, Match
from streamdoctor.model.trace import Script, Trace
from streamdoctor.net import signals
from streamdoctor.net.matching import Choice
from streamdoctor.net.notices import say
from streamdoctor.net.server import Incoming, bind
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.scenarios import reshaped
from streamdoctor.scenarios.faults import expand
from streamdoctor.scenarios.made_up.given import given_answers
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.recorded import Recorded
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.catalogue import checked_name
from streamdoctor.scenarios.shapes.shape import Shape
from streamdoctor.subjects.conversations import Conversations


def scripts_for(traces: list[Trace], spec: str | None, scenario: str | None = None) -> list[Script]:
    """The shape and then the fault go into every stream that they apply to, and must fit one."""
    fault = _only_fault(spec)
    recordings = [Recorded(Reading(trace)) for trace in traces]
    turns = [_named(each, lambda recorded: recorded.clean) for each in recordings]
    if scenario:
        name = _only_scenario(scenario)
        turns = _changed(turns, recordings, name, lambda each: reshaped.turn_in(each, name)[0])
    if fault and scenario:
        recordings = [Recorded(turn.reading) for turn in turns]
    if fault:
        turns = _changed(turns, recordings, str(fault), lambda each: each.turn(fault))
    return [turn.script for turn in turns]


def made_up(
    scenario: str | None,
    seed: int,
    spec: str | None,
    tools: AllowedTools,
    answers: Iterable[str] = (),
) -> Callable[[Incoming], Choice]:
    plan = Plan(
        name=_only_scenario(scenario or "plain"),
        seed=seed,
        tools=tools,
        answers=given_answers(answers),
    )
    return Conversations(plan, _only_fault(spec)).choose


def _only_fault(spec: str | None) -> Shape | None:
    fault, *others = expand([spec] if spec else [], can_stop=False)
    if others:
        raise StreamdoctorError("a server has one --fault; `replay --fault all` tries each in turn")
    return fault


def _only_scenario(name: str) -> str:
    if name == "all":
        raise StreamdoctorError("a server has one --scenario; `check` tries each in turn")
    if reshaped.stop_in(checked_name(name)):
        raise StreamdoctorError(f"in `{name}` the consumer stops, which a server cannot make it do")
    return name


def _changed(
    turns: list[Turn], recordings: list[Recorded], name: str, change: Callable[[Recorded], Turn]
) -> list[Turn]:
    changed, spared = list(turns), []
    streams = [(at, each) for at, each in enumerate(recordings) if each.trace.streamed]
    for at, recorded in streams:
        try:
            changed[at] = _named(recorded, change)
        except DoesNotApply as error:
            spared.append(str(error))
    if len(spared) == len(streams):
        raise StreamdoctorError(spared[0] if spared else f"`{name}` needs a streamed recording")
    for cause in spared:
        say(f"warning: {cause}; it is served as recorded")
    return changed


def _named(recorded: Recorded, make: Callable[[Recorded], Turn]) -> Turn:
    """An error names the file."""
    try:
        return make(recorded)
    except StreamdoctorError as error:
        raise type(error)(f"{recorded.trace.source}: {error}") from None


def serve(
    answers: list[Script] | Callable[[Incoming], Choice],
    bounds: Bounds,
    speed: float | None,
    host: str,
    port: int,
    match: Match,
) -> None:
    scripts = answers if isinstance(answers, list) else []
    if speed and all(time is None for script in scripts for time, _ in script.chunks):
        say("warning: --speed has no effect, since these streams have no recorded times")
    what = plural(len(scripts), "recording") if scripts else "made-up answers"
    log = partial(_log, bounds)
    listener = bind(host, port)
    with StandIn(
        answers, bounds, speed, listener=listener, on_call=log, match=match, keeps_calls=False
    ) as server:
        asyncio.run(signals.stopped(lambda: _announce(server.url, what)))


def _announce(url: str, what: str) -> None:
    say(f"listening on {url} with {what}; Ctrl-C stops")
    line = '$env:{}="{}"' if os.name == "nt" else "export {}={}"
    variables = environment.base_urls(url, os.environ)
    variables |= environment.api_type(variables, os.environ)
    print("\n".join(line.format(*item) for item in variables.items()), flush=True)


def _log(bounds: Bounds, call: Call) -> None:
    title = f"call {call.number}, {call.method} {call.path}"
    if call.script is None:
        say(f"warning: {title}: {call.miss}")
        return
    trace, status = call.script.trace, call.script.response.status
    source = trace.source + (f" #{trace.index}" if trace.index else "")
    left = ", then the client closed" if call.client_left else ""
    say(f"{title}: {source}, status {status}, {plural(call.bytes_sent, 'byte')}{left}")
    if call.changed:
        changes = "; ".join(call.changed.changes)
        say(f"warning[request-changed]: call {call.number} is not the one recorded: {changes}")
    if call.reached_bound and call.script.then == "stall":
        say(
            f"warning: the client of call {call.number} was still waiting after "
            f"{bounds.stall_seconds:g} s (--stall-seconds); give it a read timeout"
        )
    elif call.reached_bound:
        say(
            f"warning: the client of call {call.number} was still reading after "
            f"{bounds.runaway_bytes:,} bytes (--runaway-bytes); give it a limit on output"
        )
