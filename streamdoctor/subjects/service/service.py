"""One instance of a service, which is started once and then visited for many scenarios."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from streamdoctor.dialects.environment import allowed
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import Exchange, NextQuestion
from streamdoctor.model.facts import Opened, Unchecked
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.services import (
    PAGE_CUT,
    Died,
    HeldBack,
    Layout,
    Neighbour,
    PageSeen,
    ServiceOptions,
    ServiceResponse,
)
from streamdoctor.model.showing import letters
from streamdoctor.net.matching import Choice
from streamdoctor.net.server import Incoming
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.made_up.words import MARKER
from streamdoctor.scenarios.shapes.catalogue import varies_reads
from streamdoctor.storage import scratch
from streamdoctor.subjects import attaching, pauses, process, secrets, served
from streamdoctor.subjects.follow_up import follow_up, texts_of
from streamdoctor.subjects.pauses import PATIENCE_SECONDS
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider, Provider, ask_of
from streamdoctor.subjects.quiet import Quiet
from streamdoctor.subjects.service import uncalled
from streamdoctor.subjects.service.clients import ServiceClient, UserSession
from streamdoctor.subjects.service.host import Host, free_port
from streamdoctor.subjects.service.http import HttpClient
from streamdoctor.subjects.service.probed import ServiceProbe
from streamdoctor.subjects.service.visit import POLL_SECONDS, Visit

# How long a service that leaves its response open is given to say more, once it seems done.
_QUIET_SECONDS = 0.2
_RETRY_SECONDS = 0.25
# How long a service that exports spans is given to export those of a request.
_EXPORT_SECONDS = 1.0
# How long a response may be silent while no call is open, as between two attempts.
_IDLE_SECONDS = 10.0
_VISIT_MARKER = re.compile(rb"streamdoctor-\d+-\d+")
# A proxy gives these while what is behind it is still starting.
_NOT_READY = (None, 502, 503)


class Readers(NamedTuple):
    """What tells a service's user when to stop waiting."""

    text_in: Callable[[ServiceResponse, Layout], str]
    # The response has its usual ending, or tells of a failure.
    has_ended: Callable[[ServiceResponse, Layout], bool]
    is_all_closed: Callable[[Observation], bool]


class Service:
    """Use it in a `with` block. Visits come one at a time, so each call belongs to the latest."""

    def __init__(
        self, program: Program, through: ServiceOptions, readers: Readers, running: process.Running
    ) -> None:
        self._readers, self._running = readers, running
        self.layout = Layout()
        self._program, self._through = program, through
        self._seconds = program.bounds.program_seconds
        self._markers = (f"streamdoctor-{int(time.time())}-{n}" for n in itertools.count())
        self._visits: list[Visit] = []
        # Those of the last run's users, and the first one's visit.
        self._sessions: list[UserSession] = []
        self._last_visit: Visit | None = None
        self._has_answered = False
        # Its first request shows whether it does.
        self._may_export_spans = True
        self._previous: str | None = None
        # Each way of asking that led to no call, with its visit.
        self._attempts: list[tuple[object, Visit]] = []
        # Why the first request failed, before the stand-in took the addresses that it tried.
        self._first_failure: StreamdoctorError | None = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(process.exiting_on_signals())
            workspace = self._workspace = stack.enter_context(self._program.workspace())
            self._server = StandIn(
                self._choose,
                self._program.bounds,
                self._program.speed,
                mark_calls=True,
                listener=workspace.listen("127.0.0.1", self._program.port),
                on_request=secrets.learn_from_request,
                on_slow_reader=lambda: None,  # The client leaves at any bound.
                holds=self._holds,
                takes_port=partial(self._program.takes_port, workspace),
            )
            stack.enter_context(self._server)
            port = free_port()
            self._http = HttpClient(self._through, port, self._server.url)
            self._host = self._new_host(str(port))
            if workspace.has_own_network:
                self._http.way_in = workspace.way_in(self._host.address)
            stack.callback(self._host.stop)
            self._loop = stack.enter_context(asyncio.Runner())
            self._client = self._new_client()
            stack.callback(lambda: self._loop.run(self._client.stop()))
            self._host.start(self._seconds if self._program.command else PATIENCE_SECONDS)
            self._loop.run(self._client.start())
            stack.callback(self._new_sessions)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, provider: Provider) -> Observation:
        """A service that died is started again. One that is cooling down is waited for."""
        earlier: list[Fact] = []
        began, has_restarted = time.monotonic(), False
        while True:
            (session,) = self._new_sessions(provider)
            printed = self._host.printed
            self._probe.begin()
            if self._has_answered:
                self._workspace.forget_refusals()
            visit, seen = self._loop.run(self._visit(provider, session))
            died = self._death(visit, printed)
            if any(call.script for call in visit.calls):
                break
            waited = time.monotonic() - began
            if not self._has_answered:
                self._prepare_first_again(visit, died, waited)
            elif waited > self._seconds or visit.calls or (died and earlier):
                raise self._not_called(visit, died)
            elif died:
                earlier.append(died.replace(after=self._previous))
                self._host.start(self._seconds)
            elif self._program.command and not has_restarted and self._is_quicker_anew(waited):
                has_restarted = True
                self._host.start(self._seconds)
            else:
                time.sleep(_RETRY_SECONDS)
        if self._first_failure and not self._server.also_called_at:
            raise self._first_failure  # The stand-in took the place of some other server.
        seen += [*earlier, *([died] if died else self._probed(visit))]
        observation = self._observed(visit, seen, printed)
        self._has_answered, self._previous = True, observation.ran.fault
        self._may_export_spans = bool(self._server.otlp)
        self._last_visit = None if died else visit
        self._attempts.clear()
        # What hangs may hold a lock, or make a late call, in the next scenario.
        if died or (
            observation.ran.hung and self._program.command and not observation.ran.is_whole
        ):
            self._last_visit = None
            self._host.start(self._seconds)
        return observation

    def ask_again(self, provider: Provider, *, follows_stop: bool) -> list[Fact]:
        """Have the last run's user ask a second question, and state what came of it."""
        if not (first := self._last_visit):
            return []
        # A service may still be cleaning up after a stop when the next question comes.
        for delay in (0, PATIENCE_SECONDS / 2) if follows_stop else (0,):
            time.sleep(delay)
            second = self._loop.run(self._second_visit(provider.again()))
            shown = self._text_out(second)
            fact = follow_up(first.marker, second.marker, first.calls_as_run(), second.calls, shown)
            if fact.was_answered:
                break
        if self._program.command and not fact.was_answered and (follows_stop or second.calls):
            self._host.start(self._seconds)
        facts: list[Fact] = [fact.replace(follows_stop=follows_stop)]
        asks = [ask for call in second.calls if (ask := ask_of(call.request)) and ask.history]
        if longest := max(asks, key=lambda ask: len(ask.history), default=None):
            facts.append(NextQuestion(ask=replace(longest, tools=(), echo={})))
        return facts

    def learn_from(self, other: "Service") -> None:
        """Take what another instance of the same service has shown."""
        self.layout = other.layout
        self._client.ways[:] = other._client.ways[:1]
        self._may_export_spans = other._may_export_spans

    def held_back(self, provider: Provider) -> HeldBack | None:
        """Whether a text comes out while the provider is sending it. None if that is not known."""
        return self._loop.run(self._hold_back(provider, *self._new_sessions(provider)))

    def run_together(self, one: Provider, other: Provider) -> Observation:
        """The run of `one`, with both clients half way through their answers at once."""
        self._new_sessions(one, other)
        printed = self._host.printed
        first, second = self._loop.run(self._visit_together(one, other))
        died = self._death(first, printed)
        seen: list[Fact] = [died] if died else []
        own, theirs = (_markers_in(self._observed(each, [], printed)) for each in (first, second))
        if own and theirs:
            seen.append(Neighbour(own_markers=own, markers=theirs, body=second.relayed().body))
        else:
            seen.append(Unchecked(why="clients: two requests at once did not make a call each"))
        observation = self._observed(first, seen, printed)
        if died:
            self._host.start(self._seconds)
        return observation

    def _new_client(self) -> ServiceClient:
        workspace, through = self._workspace, self._through
        if through.is_page:
            from streamdoctor.subjects.service.browser import chromium

            path = chromium.find()
            from streamdoctor.subjects.service.browser.client import BrowserClient

            return BrowserClient(path, self._http, self._program, workspace, self._running)
        if through.is_websocket:
            from streamdoctor.subjects.service.websocket import WebSocketClient

            return WebSocketClient(self._http, partial(workspace.connect, self._host.address))
        return self._http

    def _new_host(self, port: str) -> Host:
        program, url = self._program, self._server.url
        secrets.learn_from_command(program.command)
        command = [
            word.replace("{port}", port).replace("{upstream}", url) for word in program.command
        ]
        workspace = self._workspace
        self._probe = ServiceProbe(workspace.log, workspace.is_running)
        environ = program.environment(url, workspace, ()) | {"PORT": port, "PYTHONUNBUFFERED": "1"}
        # An exporter usually waits 5 s for more spans, and the service does not exit to flush them.
        environ |= allowed({"OTEL_BSP_SCHEDULE_DELAY": "50"}, environ)
        if command:
            command, environ = attaching.attached(command, environ, workspace.scratch)
        return Host(command, environ, self._http.url, workspace, self._running)

    def _new_sessions(self, *providers: Provider) -> list[UserSession]:
        """End the last run's sessions, and return one for each of these."""
        self._loop.run(self._end_sessions())
        self._last_visit = None
        names = (provider.scenario().name or "" for provider in providers)
        self._sessions = [self._client.session(splits_reads=varies_reads(name)) for name in names]
        return self._sessions

    async def _end_sessions(self) -> None:
        for session in self._sessions:
            await session.end()
        # What the service logs as a socket closes is no part of the next scenario.
        quiet = Quiet(self._workspace.is_busy)
        while self._sessions and self._client.stays_open and quiet.seconds < _QUIET_SECONDS / 8:
            await asyncio.sleep(POLL_SECONDS)
            quiet.tick()

    def _choose(self, request: Incoming) -> Choice:
        """A call that belongs to no visit, such as a late retry, gets a plain answer."""
        markers = [marker.decode() for marker in _VISIT_MARKER.findall(request.body)]
        visits = [each for each in self._visits if not markers or each.marker in markers]
        return visits[-1].choose(request) if visits else MadeUpProvider(Plan()).choose(request)

    def _pause_in_answer(self, choice: Choice) -> pauses.Pause | None:
        """Pause in the text that the service passes on, and not in a router's or a title's."""
        is_another = choice.key and self.layout.question not in (None, choice.key.question)
        return None if is_another else pauses.in_text(choice.script)

    def _holds(self, call: Call, chunk: int) -> bool:
        return any(visit.pausing.holds(call, chunk) for visit in self._visits)

    @contextlib.contextmanager
    def _begun(
        self, provider: Provider, session: UserSession, pause_in: pauses.PauseIn | None
    ) -> Iterator[Visit]:
        marker, is_busy = next(self._markers), self._workspace.is_busy
        visit = Visit(provider, self._server, session, marker, pause_in, is_busy)
        self._visits = [*self._visits, visit]
        try:
            yield visit
        finally:
            self._visits = [each for each in self._visits if each is not visit]

    async def _visit(self, provider: Provider, session: UserSession) -> tuple[Visit, list[Fact]]:
        cuts_page = provider.scenario().name == PAGE_CUT
        pause_in = pauses.for_cut if cuts_page else pauses.for_disconnect
        with self._begun(provider, session, pause_in) as visit:
            await self._read_to_pause(visit)
            if pause := visit.pausing.pause:
                await self._catch_up(visit, pause)
            if pause and cuts_page:
                await self._cut_page(visit)
            elif pause:
                await visit.leave("client-left")
                pause.drip()
            left_open = await self._left_open(visit)
        await self._wait_for_spans(visit)
        return visit, left_open

    async def _second_visit(self, provider: Provider) -> Visit:
        with self._begun(provider, self._sessions[0], None) as visit:
            await self._read_to_end(visit, is_second=True)
        await self._wait_for_spans(visit)
        return visit

    async def _catch_up(self, visit: Visit, pause: pauses.Pause) -> None:
        """Wait until the service waits for its provider. To leave sooner would be a race."""
        sent = letters(pause.sent)
        if await visit.patiently_until(lambda: self._has_come_out(visit), PATIENCE_SECONDS / 2):
            await visit.until(lambda: sent in letters(self._text_out(visit)), PATIENCE_SECONDS / 3)
            await asyncio.sleep(_QUIET_SECONDS)

    async def _cut_page(self, visit: Visit) -> None:
        self._client.cut()
        await asyncio.sleep(_QUIET_SECONDS)
        visit.pausing.resume()
        await self._read_to_end(visit)
        visit.facts = [
            fact.replace(was_cut=True) if isinstance(fact, PageSeen) else fact
            for fact in visit.facts
        ]

    async def _hold_back(self, provider: Provider, session: UserSession) -> HeldBack | None:
        with self._begun(provider, session, self._pause_in_answer) as visit:
            await self._read_to_pause(visit)
            has_come_out = partial(self._has_come_out, visit)
            came_out = await visit.patiently_until(has_come_out, PATIENCE_SECONDS)
            # A service whose own timeout ended the wait did not stream the text.
            came_out = came_out and bool(visit.open_calls)
            visit.pausing.resume()
            await self._read_to_end(visit)
        await self._wait_for_spans(visit)
        if not visit.pausing.pause or not has_come_out():
            return None
        return HeldBack(sent=visit.pausing.pause.sent, came_out=came_out, seconds=PATIENCE_SECONDS)

    async def _visit_together(self, one: Provider, other: Provider) -> tuple[Visit, Visit]:
        with self._begun(one, self._sessions[0], self._pause_in_answer) as first:
            await self._read_to_pause(first)
            await first.until(lambda: self._has_come_out(first), _QUIET_SECONDS)
            with self._begun(other, self._sessions[1], self._pause_in_answer) as second:
                await second.until(lambda: second.reply.is_asked, self._seconds)
                # A service may take one request at a time.
                await second.until(lambda: second.pausing.is_paused, PATIENCE_SECONDS / 3)
                await second.until(lambda: self._has_come_out(second), _QUIET_SECONDS)
                for visit in (first, second):
                    visit.pausing.resume()
                    await self._read_to_end(visit)
        await self._wait_for_spans(second)
        return first, second

    async def _wait_for_spans(self, visit: Visit) -> None:
        """Wait for the spans of this visit, which would otherwise count for the next."""
        if not (self._may_export_spans or self._server.otlp):
            return
        count = 0
        deadline = time.monotonic() + (_EXPORT_SECONDS if self._server.otlp else _QUIET_SECONDS)
        while time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            if len(visit.exports) > count:
                count, deadline = len(visit.exports), time.monotonic() + _QUIET_SECONDS / 2

    async def _read_to_pause(self, visit: Visit) -> None:
        """Or to the end, if no pause comes."""
        await visit.until(lambda: visit.pausing.is_paused or self._is_over(visit), self._seconds)
        if not visit.pausing.is_paused:
            await visit.leave("client-left" if visit.is_at_bound else "stalled")

    async def _read_to_end(self, visit: Visit, *, is_second: bool = False) -> None:
        await visit.until(lambda: self._is_over(visit, is_second=is_second), self._seconds)
        await visit.leave("client-left" if visit.is_at_bound else "stalled")

    def _is_over(self, visit: Visit, *, is_second: bool = False) -> bool:
        """Whether to wait no longer for a reply that is still open.

        The wait is short if all seems well, and long where leaving would give a finding.
        """
        idle = visit.seconds_idle()
        if visit.is_at_bound or idle < _QUIET_SECONDS:
            return visit.is_at_bound
        if not visit.calls:
            return (self._client.stays_open or is_second) and idle > 1.5 * PATIENCE_SECONDS
        if not (self._client.stays_open or self.layout.stays_open):
            return idle > _IDLE_SECONDS
        if self._readers.has_ended(visit.relayed(), self.layout):
            return True
        if self.layout.ending or self.layout.done_when:
            return idle > _IDLE_SECONDS
        return idle > PATIENCE_SECONDS or self._has_whole_text(visit)

    def _has_whole_text(self, visit: Visit) -> bool:
        if any(call.script and call.script.is_edited for call in visit.calls[-1:]):
            return False
        shown = letters(self._text_out(visit) or visit.relayed().body)
        return any(letters(text)[-8:] in shown for text in texts_of(visit.calls))

    async def _left_open(self, visit: Visit) -> list[Fact]:
        waited_for = visit.open_calls
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(not call.has_ended for call in waited_for) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        if visit.is_at_bound and visit.reply.ending == "client-left":
            return []
        return pauses.left_open(visit.calls, waited_for)

    def _has_come_out(self, visit: Visit) -> bool:
        opening = letters(visit.pausing.pause.sent)[:8] if visit.pausing.pause else ""
        return bool(opening) and opening in letters(self._text_out(visit))

    def _text_out(self, visit: Visit) -> str:
        return self._readers.text_in(visit.relayed(), self.layout)

    def _death(self, visit: Visit, printed: int) -> Died | None:
        """A process's sockets close a moment before its exit is known."""
        was_edited = any(call.script and call.script.is_edited for call in visit.calls)
        is_likely = was_edited or visit.reply.ending == "cut"
        if self._host.exit_code(0.03 if is_likely else 0.001) is None and self._host.is_listening():
            return None
        code = self._host.exit_code(1.0)
        return Died(code=code, last_output=self._host.output(printed if visit.calls else 0))

    def _probed(self, visit: Visit) -> list[Fact]:
        """The probe knows a call by the stand-in's number, and a run by its own."""
        numbers = {call.number: number for number, call in enumerate(visit.calls, 1)}
        return [
            fact.replace(call=numbers[fact.call]) if isinstance(fact, Opened) else fact
            for fact in self._probe.facts_for(numbers, self._readers.is_all_closed)
        ]

    def _is_quicker_anew(self, waited: float) -> bool:
        return waited > max(self._host.seconds_to_start, 2 * _RETRY_SECONDS)

    def _prepare_first_again(self, visit: Visit, died: Died | None, waited: float) -> None:
        """Raises StreamdoctorError if the first request cannot be expected to do better."""
        is_early = waited < min(self._seconds, 2 * PATIENCE_SECONDS)
        is_starting = visit.reply.status in _NOT_READY and is_early
        if is_starting and not died and not visit.calls:
            time.sleep(_RETRY_SECONDS)
            return
        if visit.calls:
            raise self._first_failure or self._not_called(visit, died)
        if visit.reply.obstacle or not self._take_next_way(visit):
            self._first_failure = self._first_failure or self._not_called(visit, died)
            if not (providers := self._workspace.refused()):
                raise self._first_failure
            # Its model may be at a fixed address on this machine, to which no probe leads.
            for address in providers:
                self._server.also_serve(self._workspace.listen(*address))
            self._client.ways[:] = [way for way, _ in self._attempts] or self._client.ways
            self._attempts.clear()
        if died:
            self._host.start(self._seconds)

    def _take_next_way(self, failed: Visit) -> bool:
        """Return False if there is none."""
        if not (self._attempts or self._first_failure):
            self._loop.run(self._client.find_more_ways())
        self._attempts.append((self._client.ways[0], failed))
        if len(self._client.ways) == 1:
            return False
        del self._client.ways[0]
        return True

    def _not_called(self, visit: Visit, died: Died | None) -> StreamdoctorError:
        if died:
            return self._host.error("the service died at a request, before it called the stand-in")
        upstream = None if self._program.command else self._server.url
        attempts = self._attempts if self._attempts and not visit.calls else [(None, visit)]
        return self._host.error(uncalled.why_not_called(attempts, upstream))

    def _observed(self, visit: Visit, seen: list[Fact], printed: int) -> Observation:
        log = served.Log(visit.calls_as_run(), visit.exports)
        visit.pausing.resume()
        for call in log.calls:
            # Only a client that was still there can have been kept waiting.
            call.reached_bound &= visit.reply.ending == "client-left"
        scenario = visit.provider.scenario()
        relayed = visit.relayed().replace(ask=self._http.ways[0].ask())
        is_hung = relayed.ending == "stalled" and not self._may_stay_open(relayed)
        ran = served.ran(log, scenario).replace(
            errors=self._host.output(printed),
            exit_code=next((fact.code for fact in seen if isinstance(fact, Died)), None),
            hung="its upstream had ended" if is_hung else None,
            rerun=self._program.rerun(visit.provider),
        )
        upstream = served.server_facts(log, scenario, self._program.bounds)
        scratch.check_room()
        contained = self._workspace.contained(self._probe.connections, ran.errors)
        stored = self._workspace.stored(scenario)
        return Observation([*upstream, relayed, *visit.facts, *seen, *stored, contained, ran])

    def _may_stay_open(self, relayed: ServiceResponse) -> bool:
        """A client that is never sent the usual ending, nor an error, waits for ever."""
        if not (self._client.stays_open or self.layout.stays_open):
            return False
        has_ending = self.layout.ending or self.layout.done_when
        return not has_ending or self._readers.has_ended(relayed, self.layout)


def _markers_in(seen: Observation) -> tuple[str, ...]:
    answers = (each.answer for each in seen.all(Exchange) if each.answer)
    said = " ".join(part.value for answer in answers for part in answer.parts)
    return tuple(re.findall(MARKER, said.lower()))
