"""One instance of a service, which is started once and then visited for many scenarios."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import httpx

from streamdoctor.dialects.environment import allowed
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.exchanges import Exchange, NextQuestion
from streamdoctor.model.facts import Opened, Unchecked
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.services import (
    Died,
    HeldBack,
    Layout,
    LeftOpen,
    Neighbour,
    ServiceOptions,
    ServiceResponse,
)
from streamdoctor.model.showing import letters
from streamdoctor.net.matching import Choice
from streamdoctor.net.server import Incoming
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.made_up.words import MARKER
from streamdoctor.storage import scratch
from streamdoctor.subjects import attaching, process, secrets, served
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider, Provider, ask_of
from streamdoctor.subjects.service import pauses, requests
from streamdoctor.subjects.service.host import Host, free_port
from streamdoctor.subjects.service.probed import ServiceProbe
from streamdoctor.subjects.service.visit import POLL_SECONDS, ClientRequest

# How long a service has to do what it should do at once: pass on a delta, or close a call.
PATIENCE_SECONDS = 3.0
# How long a service that leaves its response open is given to say more.
_QUIET_SECONDS = 0.3
_RETRY_SECONDS = 0.25
# How long a service that exports spans is given to export those of a request.
_EXPORT_SECONDS = 1.0
# How long a response may be silent while no call is open, as between two attempts.
_IDLE_SECONDS = 10.0
_VISIT_MARKER = re.compile(rb"streamdoctor-\d+-\d+")
# A header's value that names the stand-in is no secret, whatever the header is called.
_STAND_IN = re.compile(r"\{upstream\}(/v1)?/?")
# A proxy gives these while what is behind it is still starting.
_NOT_READY = (None, 502, 503)


class Service:
    """Use it in a `with` block. Visits come one at a time, so each call belongs to the latest."""

    def __init__(
        self,
        program: Program,
        through: ServiceOptions,
        text_in: Callable[[ServiceResponse, Layout], str],
        is_all_closed: Callable[[Observation], bool],
        running: process.Running,
    ) -> None:
        """The two functions tell it when to stop waiting: for a text, and for cleanup."""
        self._text_in, self._is_all_closed = text_in, is_all_closed
        self._running = running
        self.layout = Layout()
        self._program, self._through = program, through
        self._request = requests.ServiceRequest.of(through)
        self._seconds = program.bounds.program_seconds
        self._markers = (f"streamdoctor-{int(time.time())}-{n}" for n in itertools.count())
        self._visits: list[ClientRequest] = []
        self._has_answered = False
        # Its first request shows whether it does.
        self._may_export_spans = True
        self._previous: str | None = None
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
            self._port = free_port()
            self._host = self._new_host()
            self._way_in = None
            if workspace.has_own_network:
                self._way_in = workspace.way_in(self._host.address)
            stack.callback(self._host.stop)
            self._loop = stack.enter_context(asyncio.Runner())
            # With no connection kept, one scenario cannot spoil the next one's.
            fresh = httpx.Limits(max_keepalive_connections=0)
            self._client = httpx.AsyncClient(trust_env=False, timeout=None, limits=fresh)
            self._host.start(self._seconds if self._program.command else PATIENCE_SECONDS)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, provider: Provider) -> Observation:
        """A service that died is started again. One that is cooling down is waited for."""
        earlier: list[Fact] = []
        began, has_restarted = time.monotonic(), False
        while True:
            printed = self._host.printed
            self._probe.begin()
            if self._has_answered:
                self._workspace.forget_refusals()
            visit, seen = self._loop.run(self._visit(provider))
            died = self._death(visit, printed)
            if any(call.script for call in visit.calls):
                break
            waited = time.monotonic() - began
            if not self._has_answered:
                self._prepare_first_again(visit, died, waited)
            elif waited > self._seconds or visit.calls or (died and earlier):
                raise self._host.error(self._why_not_called(visit, died))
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
        # What hangs may hold a lock, or make a late call, in the next scenario.
        if died or (
            observation.ran.hung and self._program.command and not observation.ran.is_whole
        ):
            self._host.start(self._seconds)
        return observation

    def next_question(self, provider: Provider) -> NextQuestion | None:
        """Ask again, and return the request with the longest history, if any has one."""
        visit, _ = self._loop.run(self._visit(provider))
        asks = [ask for call in visit.calls if (ask := ask_of(call.request)) and ask.history]
        longest = max(asks, key=lambda ask: len(ask.history), default=None)
        return NextQuestion(ask=replace(longest, tools=(), echo={})) if longest else None

    def learn_from(self, other: "Service") -> None:
        """Take what another instance of the same service has shown."""
        self.layout, self._request = other.layout, other._request
        self._may_export_spans = other._may_export_spans

    def held_back(self, provider: Provider) -> HeldBack | None:
        """Whether a text comes out while the provider is sending it. None if that is not known."""
        return self._loop.run(self._hold_back(provider))

    def run_together(self, one: Provider, other: Provider) -> Observation:
        """The run of `one`, with both clients half way through their answers at once."""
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

    def _new_host(self) -> Host:
        program, url, port = self._program, self._server.url, str(self._port)
        secrets.learn_from_command(program.command)
        headers = [
            each for each in self._request.headers.items() if not _STAND_IN.fullmatch(each[1])
        ]
        secrets.learn_from_request(
            Incoming("POST", self._request.address, headers, self._request.body)
        )
        command = [self._with_upstream(word.replace("{port}", port)) for word in program.command]
        workspace = self._workspace
        self._probe = ServiceProbe(workspace.log, workspace.is_running)
        environ = program.environment(url, workspace, ()) | {"PORT": port, "PYTHONUNBUFFERED": "1"}
        # An exporter usually waits 5 s for more spans, and the service does not exit to flush them.
        environ |= allowed({"OTEL_BSP_SCHEDULE_DELAY": "50"}, environ)
        if command:
            command, environ = attaching.attached(command, environ, workspace.scratch)
        return Host(command, environ, self._request.url(self._port, ""), workspace, self._running)

    def _with_upstream(self, text: str) -> str:
        return text.replace("{upstream}", self._server.url)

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
        paused = (visit.pause for visit in self._visits if visit.pause)
        return any(pause.script is call.script and pause.holds(chunk) for pause in paused)

    @contextlib.contextmanager
    def _begun(
        self, provider: Provider, pausing: Callable[[Choice], pauses.Pause | None]
    ) -> Iterator[ClientRequest]:
        visit, request = (
            ClientRequest(provider, self._server, next(self._markers), pausing),
            self._request,
        )
        self._visits = [*self._visits, visit]
        url = request.url(self._port, visit.marker)
        body = request.body.replace(requests.MARKER.encode(), visit.marker.encode())
        headers = {name: self._with_upstream(value) for name, value in request.headers.items()}
        built = self._client.build_request(request.method, url, headers=headers, content=body)
        if self._way_in:
            # The `host` header is made by now, and stays that of the address in the sandbox.
            built.extensions["sni_hostname"] = built.url.host
            built.url = built.url.copy_with(host="127.0.0.1", port=self._way_in)
        visit.begin(self._client, built)
        try:
            yield visit
        finally:
            self._visits = [each for each in self._visits if each is not visit]

    async def _visit(self, provider: Provider) -> tuple[ClientRequest, list[Fact]]:
        with self._begun(provider, lambda choice: pauses.for_disconnect(choice.script)) as visit:
            await self._read_to_end(visit, or_until=lambda: visit.is_paused)
            if visit.pause:
                await self._catch_up(visit)
                await visit.leave("client-left")
                visit.pause.drip()
            left_open = await self._left_open(visit)
        await self._wait_for_spans(visit)
        return visit, left_open

    async def _catch_up(self, visit: ClientRequest) -> None:
        """Wait until the service waits for its provider. To leave sooner would be a race."""
        sent = letters(visit.pause.sent) if visit.pause else ""
        if await visit.until(lambda: self._has_come_out(visit), PATIENCE_SECONDS / 2):
            await visit.until(lambda: sent in self._letters_out(visit), PATIENCE_SECONDS / 3)
            await asyncio.sleep(_QUIET_SECONDS / 2)

    async def _hold_back(self, provider: Provider) -> HeldBack | None:
        with self._begun(provider, self._pause_in_answer) as visit:
            await self._read_to_end(visit, or_until=lambda: visit.is_paused)
            came_out = await visit.until(lambda: self._has_come_out(visit), PATIENCE_SECONDS)
            # A service whose own timeout ended the wait did not stream the text.
            came_out = came_out and bool(visit.open_calls)
            visit.resume()
            await self._read_to_end(visit)
        await self._wait_for_spans(visit)
        if not visit.pause or not self._has_come_out(visit):
            return None
        return HeldBack(sent=visit.pause.sent, came_out=came_out, seconds=PATIENCE_SECONDS)

    async def _visit_together(
        self, one: Provider, other: Provider
    ) -> tuple[ClientRequest, ClientRequest]:
        with self._begun(one, self._pause_in_answer) as first:
            await self._read_to_end(first, or_until=lambda: first.is_paused)
            await first.until(lambda: self._has_come_out(first), _QUIET_SECONDS)
            with self._begun(other, self._pause_in_answer) as second:
                # A service may take one request at a time.
                await second.until(lambda: second.is_paused, PATIENCE_SECONDS / 3)
                await second.until(lambda: self._has_come_out(second), _QUIET_SECONDS)
                for visit in (first, second):
                    visit.resume()
                    await self._read_to_end(visit)
        await self._wait_for_spans(second)
        return first, second

    async def _wait_for_spans(self, visit: ClientRequest) -> None:
        """Wait for the spans of this visit, which would otherwise count for the next."""
        if not (self._may_export_spans or self._server.otlp):
            return
        count = 0
        deadline = time.monotonic() + (_EXPORT_SECONDS if self._server.otlp else _QUIET_SECONDS)
        while time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            if len(visit.exports) > count:
                count, deadline = len(visit.exports), time.monotonic() + _QUIET_SECONDS / 2

    async def _read_to_end(
        self, visit: ClientRequest, or_until: Callable[[], bool] = lambda: False
    ) -> None:
        idle = _QUIET_SECONDS if self.layout.stays_open else _IDLE_SECONDS
        await visit.until(
            lambda: or_until() or visit.is_at_bound or visit.has_been_idle(idle), self._seconds
        )
        if not or_until():
            await visit.leave("client-left" if visit.is_at_bound else "stalled")

    async def _left_open(self, visit: ClientRequest) -> list[Fact]:
        """A runaway that is read to its bound after the response is over was left open too."""
        waited_for = visit.open_calls
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(not call.has_ended for call in waited_for) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        if visit.is_at_bound and visit.ending == "client-left":
            return []
        return [
            LeftOpen(call=number, seconds=PATIENCE_SECONDS)
            for number, call in enumerate(visit.calls, 1)
            if any(call is each for each in waited_for)
            and (not call.has_ended or call.reached_bound)
        ]

    def _has_come_out(self, visit: ClientRequest) -> bool:
        opening = letters(visit.pause.sent)[:8] if visit.pause else ""
        return bool(opening) and opening in self._letters_out(visit)

    def _letters_out(self, visit: ClientRequest) -> str:
        return letters(self._text_in(visit.relayed(), self.layout))

    def _death(self, visit: ClientRequest, printed: int) -> Died | None:
        """A process's sockets close a moment before its exit is known."""
        was_edited = any(call.script and call.script.is_edited for call in visit.calls)
        is_likely = was_edited or visit.ending == "cut"
        if self._host.exit_code(0.03 if is_likely else 0.001) is None and self._host.is_listening():
            return None
        code = self._host.exit_code(1.0)
        return Died(code=code, last_output=self._host.output(printed if visit.calls else 0))

    def _probed(self, visit: ClientRequest) -> list[Fact]:
        """The probe knows a call by the stand-in's number, and a run by its own."""
        numbers = {call.number: number for number, call in enumerate(visit.calls, 1)}
        return [
            fact.replace(call=numbers[fact.call]) if isinstance(fact, Opened) else fact
            for fact in self._probe.facts_for(numbers, self._is_all_closed)
        ]

    def _is_quicker_anew(self, waited: float) -> bool:
        return waited > max(self._host.seconds_to_start, 2 * _RETRY_SECONDS)

    def _prepare_first_again(self, visit: ClientRequest, died: Died | None, waited: float) -> None:
        """Raises StreamdoctorError if the first request cannot be expected to do better."""
        status = visit.relayed().status
        is_guess = self._through.body is None and not self._request.ask()
        is_starting = status in _NOT_READY and waited < min(self._seconds, 2 * PATIENCE_SECONDS)
        if status in (404, 405, 501) and is_guess and self._request.method == "POST":
            self._request = replace(self._request, method="GET", body=b"")
        elif is_starting and not died and not visit.calls:
            time.sleep(_RETRY_SECONDS)
        elif not visit.calls and (providers := self._workspace.refused()):
            # Its model may be at a fixed address on this machine, to which no probe leads.
            if self._first_failure is None:
                self._first_failure = self._host.error(self._why_not_called(visit, died))
            for address in providers:
                self._server.also_serve(self._workspace.listen(*address))
            if died:
                self._host.start(self._seconds)
        else:
            raise self._first_failure or self._host.error(self._why_not_called(visit, died))

    def _why_not_called(self, visit: ClientRequest, died: Died | None) -> str:
        relayed = visit.relayed()
        if died:
            return "the service died at a request, before it called the stand-in"
        if miss := next((call.miss for call in visit.calls if call.miss), None):
            return f"the service's call was not answered: {miss}"
        said = shorten(" ".join(relayed.body.split()), 200)
        body = f"`{said}`" if said else "with an empty body"
        answer = f"answered HTTP {relayed.status} {body}" if relayed.status else "sent no response"
        hint = "it must take the provider's address from a variable like OPENAI_BASE_URL"
        if 400 <= (relayed.status or 0) < 500:
            hint = "check the path, and give the body with -d and any key with -H"
        elif not self._program.command:
            hint = f"its provider's address must be {self._server.url}"
        return f"the service never called the stand-in, and {answer}; {hint}"

    def _observed(self, visit: ClientRequest, seen: list[Fact], printed: int) -> Observation:
        log = served.Log(visit.calls_as_run(), visit.exports)
        visit.resume()
        for call in log.calls:
            # Only a client that was still there can have been kept waiting.
            call.reached_bound &= visit.ending == "client-left"
        scenario = visit.provider.scenario()
        relayed = visit.relayed().replace(ask=self._request.ask())
        is_hung = relayed.ending == "stalled" and not self.layout.stays_open
        ran = served.ran(log, scenario, None).replace(
            errors=self._host.output(printed),
            exit_code=next((fact.code for fact in seen if isinstance(fact, Died)), None),
            hung="its upstream had ended" if is_hung else None,
            rerun=self._program.rerun(visit.provider),
        )
        upstream = served.server_facts(log, scenario, self._program.bounds)
        scratch.check_room()
        contained = self._workspace.contained(self._probe.connections, ran.errors)
        stored = self._workspace.stored(scenario)
        return Observation([*upstream, relayed, *seen, *stored, contained, ran])


def _markers_in(seen: Observation) -> tuple[str, ...]:
    answers = (each.answer for each in seen.all(Exchange) if each.answer)
    said = " ".join(part.value for answer in answers for part in answer.parts)
    return tuple(re.findall(MARKER, said.lower()))
