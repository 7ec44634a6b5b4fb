"""The stand-in as a server of its own, which runs until it is stopped."""

import asyncio
import os
from functools import partial

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects import environment
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.model.settings import Bounds, Match
from streamdoctor.model.trace import Script, Trace
from streamdoctor.net import signals
from streamdoctor.net.notices import say
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.scenarios.faults.fault import Fault, expand
from streamdoctor.scenarios.recorded import Recorded


def scripts_for(traces: list[Trace], spec: str | None) -> list[Script]:
    """The fault strikes every stream that it applies to, and it must apply to one."""
    fault, *others = expand([spec] if spec else [], ("wire", "legal"))
    if others:
        raise StreamdoctorError("a server has one --fault; `replay --fault all` tries each in turn")
    scripts, spared = [], []
    for trace in traces:
        try:
            scripts.append(_script(trace, fault if trace.streamed else None))
        except DoesNotApply as error:
            scripts.append(_script(trace, None))
            spared.append(str(error))
    if fault and len(spared) == sum(trace.streamed for trace in traces):
        raise StreamdoctorError(spared[0] if spared else f"`{fault}` needs a streamed recording")
    for cause in spared:
        say(f"warning: {cause}; it is served as recorded")
    return scripts


def _script(trace: Trace, fault: Fault | None) -> Script:
    try:
        return Recorded(Reading(trace)).turn(fault).script
    except StreamdoctorError as error:
        raise type(error)(f"{trace.source}: {error}") from None


def serve(
    scripts: list[Script], bounds: Bounds, speed: float | None, host: str, port: int, match: Match
) -> None:
    if speed and all(time is None for script in scripts for time, _ in script.chunks):
        say("warning: --speed has no effect, since these streams have no recorded times")
    log = partial(_log, bounds)
    with StandIn(scripts, bounds, speed, host=host, port=port, on_call=log, match=match) as server:
        asyncio.run(signals.stopped(lambda: _announce(server.url, len(scripts))))


def _announce(url: str, count: int) -> None:
    say(f"listening on {url} with {plural(count, 'recording')}; Ctrl-C stops")
    line = '$env:{}="{}"' if os.name == "nt" else "export {}={}"
    print("\n".join(line.format(*item) for item in environment.base_urls(url).items()), flush=True)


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
