"""One instance of a service, which is started once and then visited for many scenarios."""

import asyncio
import contextlib
import re
import time
from dataclasses import replace
from functools import partial
from typing import Self

from streamdoctor.dialects.environment import allowed
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import Exchange, NextQuestion
from streamdoctor.model.facts import Opened, Unchecked
from streamdoctor.model.following import Followed
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.services import (
    Died,
    HeldBack,
    Layout,
    Neighbour,
    ServiceOptions,
)
from streamdoctor.net.standin import StandIn
from streamdoctor.scenarios.made_up.words import MARKER
from streamdoctor.storage import scratch
from streamdoctor.subjects import attaching, process, secrets, served
from streamdoctor.subjects.exchanges import violations_in
from streamdoctor.subjects.follow_up import follow_up
from streamdoctor.subjects.pauses import PATIENCE_SECONDS
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import Provider, ask_of
from streamdoctor.subjects.service import uncalled
from streamdoctor.subjects.service.clients import ServiceClient
from streamdoctor.subjects.service.host import Host, free_port
from streamdoctor.subjects.service.http import HttpClient
from streamdoctor.subjects.service.probed import ServiceProbe
from streamdoctor.subjects.service.requests import ServiceRequest
from streamdoctor.subjects.service.users import Readers, Users
from streamdoctor.subjects.service.visit import Visit

_RETRY_SECONDS = 0.25
# A proxy gives these while what is behind it is still starting.
_NOT_READY = (None, 502, 503)


class Service:
    """Use it in a `with` block."""

    def __init__(
        self,
        program: Program,
        through: ServiceOptions,
        readers: Readers,
        running: process.Running,
        follows: Followed | None = None,
    ) -> None:
        self._readers, self._running, self._follows = readers, running, follows
        self._program, self._through = program, through
        self._seconds = program.bounds.program_seconds
        # The last run's, if its user can ask again.
        self._last_visit: Visit | None = None
        self._has_answered = False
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
                lambda request: self._users.choose(request),
                self._program.bounds,
                self._program.speed,
                mark_calls=True,
                listener=workspace.listen("127.0.0.1", self._program.port),
                on_request=secrets.learn_from_request,
                on_slow_reader=lambda: None,  # The client leaves at any bound.
                holds=lambda call, chunk: self._users.holds(call, chunk),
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
            self._users = Users(
                self._client, self._server, self._readers, workspace.is_busy, self._seconds
            )
            stack.callback(lambda: self._loop.run(self._client.stop()))
            self._host.start(self._seconds if self._program.command else PATIENCE_SECONDS)
            self._loop.run(self._client.start())
            stack.callback(self._new_sessions)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def request(self) -> ServiceRequest:
        return self._http.ways[0]

    @property
    def layout(self) -> Layout:
        return self._users.layout

    @layout.setter
    def layout(self, layout: Layout) -> None:
        self._users.layout = layout

    def run(self, provider: Provider) -> Observation:
        """A service that died is started again. One that is cooling down is waited for."""
        earlier: list[Fact] = []
        began, has_restarted = time.monotonic(), False
        while True:
            self._new_sessions(provider)
            printed = self._host.printed
            self._probe.begin()
            if self._has_answered:
                self._workspace.forget_refusals()
            visit, seen = self._loop.run(self._users.ask(provider))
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
        self._users.may_export_spans = bool(self._server.otlp)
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
            second = self._loop.run(self._users.ask_again(provider.again()))
            shown = self._users.text_out(second)
            fact = follow_up(first.marker, second.marker, first.calls_as_run(), second.calls, shown)
            if fact.was_answered:
                break
        if self._program.command and follows_stop and not fact.was_answered:
            self._host.start(self._seconds)
        facts: list[Fact] = [fact.replace(follows_stop=follows_stop)]
        asks = [
            (call, ask) for call in second.calls if (ask := ask_of(call.request)) and ask.history
        ]
        if asks:
            call, longest = max(asks, key=lambda each: len(each[1].history))
            brief = replace(longest, tools=(), echo={})
            facts.append(NextQuestion(ask=brief, violations=violations_in(call, longest)))
        return facts

    def learn_from(self, other: "Service") -> None:
        """Take what another instance of the same service has shown."""
        self.layout = other.layout
        self._client.ways[:] = other._client.ways[:1]
        self._users.may_export_spans = other._users.may_export_spans

    def held_back(self, provider: Provider) -> HeldBack | None:
        """Whether a text comes out while the provider is sending it. None if that is not known."""
        self._new_sessions(provider)
        return self._loop.run(self._users.ask_with_text_held_back(provider))

    def run_together(self, one: Provider, other: Provider) -> Observation:
        """The run of `one`, with both clients half way through their answers at once."""
        self._new_sessions(one, other)
        printed = self._host.printed
        first, second = self._loop.run(self._users.ask_together(one, other))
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
        environ |= workspace.variables_to_follow(self._follows)
        if command:
            command, environ = attaching.attached(command, environ, workspace.scratch)
        return Host(command, environ, self._http.url, workspace, self._running)

    def _new_sessions(self, *providers: Provider) -> None:
        self._last_visit = None
        self._loop.run(self._users.begin_sessions(*providers))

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
        relayed = visit.relayed().replace(ask=self.request.ask())
        is_hung = relayed.ending == "stalled" and not self._users.may_stay_open(relayed)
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


def _markers_in(seen: Observation) -> tuple[str, ...]:
    answers = (each.answer for each in seen.all(Exchange) if each.answer)
    said = " ".join(part.value for answer in answers for part in answer.parts)
    return tuple(re.findall(MARKER, said.lower()))
