"""A server that stands in for a provider, and answers from recordings."""

import asyncio
import contextlib
import itertools
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.exchanges import CallKey
from streamdoctor.model.settings import Bounds, Match
from streamdoctor.model.trace import Script
from streamdoctor.net import cors
from streamdoctor.net.authority import Authority
from streamdoctor.net.headers import CALL_HEADER, for_replay
from streamdoctor.net.matching import Changed, Choice, Matcher, Miss
from streamdoctor.net.ports import port_of
from streamdoctor.net.server import Connection, Incoming, bind, serving, url_of
from streamdoctor.probes.python import ORIGIN_HEADER, RETRY_HEADER
from streamdoctor.probes.python.model_calls import is_model_call
from streamdoctor.storage.compression import Inflater

_OTLP_SPANS = "/v1/traces"
_OTLP_PATHS = (_OTLP_SPANS, "/v1/metrics", "/v1/logs", "/v1development/profiles")
_RUNAWAY_BUFFER_BYTES = 64 * 1024
_STALL_POLL_SECONDS = 0.05
_HOLD_POLL_SECONDS = 0.005
# A client of MySQL or SMTP waits for the server to speak first, and is sent away after this long.
_OTHER_PROTOCOL_SECONDS = 3.0
_DEFAULT_BOUNDS = Bounds()


@dataclass
class Call:
    """One request, numbered from 1. Either a script answered it, or `miss` says why none did."""

    number: int
    request: Incoming
    time: float
    script: Script | None = None
    key: CallKey | None = None
    miss: str | None = None
    # The recording that answered, or came nearest, if the request differs from its own.
    changed: Choice | None = None
    bytes_sent: int = 0
    # The client hung up before the server had ended the response.
    client_left: bool = False
    # The client was still there when a stall or a runaway came to its bound.
    reached_bound: bool = False
    # That was a runaway's bound in time, and not in size.
    was_slow: bool = False
    has_ended: bool = False

    @property
    def method(self) -> str:
        return self.request.method

    @property
    def path(self) -> str:
        return self.request.path


class StandIn:
    """Serves from a thread of its own, within a `with` block.

    `answers` are the scripts of recordings, or a function that makes one or raises Miss.
    `speed` multiplies the recorded pace; with None, chunks go out at once.
    It closes the `listener`. With none, it takes any port on loopback.
    Without `keeps_calls`, `calls` and `otlp` stay empty, so that it can run for ever.

    The callbacks run in the server's thread. `on_request` is called before a call is answered,
    and `on_call` as it ends. `on_wait` is called when the client is given cause to wait: a
    stall, or a failure that it may retry.
    With `on_slow_reader`, a runaway also has a bound in time, at which that is called.
    With `bounds_once`, a client that has reached one bound is brought to any later one at once.
    A stall ends early once `sleeps_through`, given the moment that it began, says True.
    A chunk waits for as long as `holds`, given the call and the chunk's place from 0, says True.
    With an `authority` it can be HTTPS_PROXY, and then stands in for every host. With
    `passes_other_hosts`, it does so only for providers, and other tunnels go where they name.
    `takes_port` says whether a probe is to redirect here the model calls to a port on this machine.
    """

    def __init__(
        self,
        answers: list[Script] | Callable[[Incoming], Choice],
        bounds: Bounds = _DEFAULT_BOUNDS,
        speed: float | None = None,
        mark_calls: bool = False,
        listener: socket.socket | None = None,
        on_call: Callable[[Call], None] = lambda call: None,
        match: Match = "loose",
        on_request: Callable[[Incoming], None] = lambda request: None,
        keeps_calls: bool = True,
        on_wait: Callable[[Script], object] = lambda script: None,
        on_slow_reader: Callable[[], object] | None = None,
        bounds_once: bool = False,
        sleeps_through: Callable[[float], bool] | None = None,
        holds: Callable[[Call, int], bool] = lambda call, chunk: False,
        authority: Authority | None = None,
        passes_other_hosts: bool = False,
        takes_port: Callable[[int], bool] = lambda port: False,
    ) -> None:
        self._passes_other_hosts = passes_other_hosts
        self._takes_port = takes_port
        self.authority = authority
        self._holds = holds
        self._keeps_calls = keeps_calls
        self._numbers = itertools.count(1)
        self.calls: list[Call] = []
        # The addresses given to `also_serve` at which a model call came.
        self.also_called_at: set[tuple[str, int]] = set()
        # The content type and the inflated body of each OTLP export of spans.
        self.otlp: list[tuple[str, bytes]] = []
        self._choose = Matcher(answers, match).choose if isinstance(answers, list) else answers
        self._bounds = bounds
        self._speed = speed
        self._mark_calls = mark_calls
        self._requests_seen: set[int] = set()
        self._listener = listener or bind("127.0.0.1", 0)
        self._on_call = on_call
        self._on_request = on_request
        self._on_wait = on_wait
        self._bounds_once = bounds_once
        self._on_slow_reader = on_slow_reader
        self._sleeps_through = sleeps_through

    def __enter__(self) -> Self:
        self.url = url_of(self._listener)
        self.port: int = self._listener.getsockname()[1]
        # The standard loop, whichever one the process that hosts this server has chosen.
        self._loop = asyncio.SelectorEventLoop()
        self._stop = asyncio.Event()
        self._servers = contextlib.AsyncExitStack()
        self._thread = threading.Thread(target=self._run, name="streamdoctor", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def also_serve(self, listener: socket.socket) -> None:
        """Answer from now on at another address too, whose client may not speak HTTP at all."""
        address = listener.getsockname()[:2]

        async def answer(request: Incoming, client: Connection) -> None:
            if is_model_call(request.method, request.path):
                self.also_called_at.add(address)
            await self._answer(request, client)

        serve = serving(listener, answer, patience=_OTHER_PROTOCOL_SECONDS)
        started = self._servers.enter_async_context(serve)
        asyncio.run_coroutine_threadsafe(started, self._loop).result()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        tunnel = self._end_tunnel if self.authority else None
        async with self._servers, serving(self._listener, self._answer, tunnel):
            await self._stop.wait()

    async def _end_tunnel(self, request: Incoming, client: Connection) -> None:
        assert self.authority
        address = request.target
        if f"http://{address}" == self.url:  # The client does not obey NO_PROXY.
            await client.serve_within(self.url, None, self._answer)
            return
        host = address.rpartition(":")[0].strip("[]")
        if self._passes_other_hosts:
            from streamdoctor.net import interception

            if not interception.is_model_host(host):
                await interception.pass_tunnel(address, client)
                return
        try:
            tls = self.authority.context_for(host)
        except ValueError:
            client.refuse(400, "", "CONNECT must name a host and a port")
            return
        await client.serve_within(f"https://{address}", tls, self._answer)

    async def _answer(self, request: Incoming, client: Connection) -> None:
        if request.origin not in ("", self.url) and not is_model_call(request.method, request.path):
            return  # The connection is closed, as by a host that is out of reach.
        if origin := request.header(ORIGIN_HEADER):
            client.reply(200 if self._takes_port(port_of(origin)) else 502, "text/plain", b"")
            return
        if request.method == "OPTIONS" and request.header("origin"):
            allowed = cors.for_preflight(request)
            client.reply(200 if allowed else 403, "text/plain", b"", *allowed)
            return
        if request.method == "POST" and request.path in _OTLP_PATHS:
            self._take_export(request, client)
            return
        self._on_request(request)
        call = Call(next(self._numbers), request, time.monotonic())
        if self._keeps_calls:
            self.calls.append(call)
        mark = self._marks_of(call) if self._mark_calls else []
        mark += cors.for_response(request)
        try:
            choice = self._choose(request)
            call.script, call.key = choice.script, choice.key
            if choice.changes:
                call.changed = choice
            await self._perform(call.script, call, client, mark)
        except Miss as miss:
            call.miss = str(miss)
            if isinstance(miss, Changed):
                call.changed = miss.nearest
            client.refuse(404, request.path, call.miss, ("x-should-retry", "false"), *mark)
        finally:
            call.client_left = client.client_left
            call.has_ended = True
            self._on_call(call)

    def _take_export(self, request: Incoming, client: Connection) -> None:
        content_type = request.header("content-type")
        try:
            body = b"".join(Inflater(request.header("content-encoding")).feed(request.body))
        except StreamdoctorError as error:
            client.refuse(400, request.path, str(error))
            return
        if request.path == _OTLP_SPANS and self._keeps_calls:
            self.otlp.append((content_type, body))
        if "json" in content_type:
            client.reply(200, "application/json", b"{}")
        else:
            client.reply(200, "application/x-protobuf", b"")

    def _marks_of(self, call: Call) -> list[tuple[str, str]]:
        """Return the headers that tell a probe which call this is, and whether it is a retry."""
        request = hash((call.request.target, call.request.body))
        retry = [(RETRY_HEADER, "1")] if request in self._requests_seen else []
        self._requests_seen.add(request)
        return [(CALL_HEADER, str(call.number)), *retry]

    async def _perform(
        self, script: Script, call: Call, client: Connection, mark: list[tuple[str, str]]
    ) -> None:
        began = time.monotonic()
        response = script.response
        await self._wait_until(began, response.time)
        if script.then != "runaway" and (script.is_edited or not 200 <= response.status < 400):
            self._on_wait(script)
        if not 200 <= response.status <= 999:
            return  # A HAR file gives status 0 to a call that was never answered.
        client.start(response.status, for_replay(response.headers) + mark)
        for chunk, (moment, data) in enumerate(script.chunks):
            while self._holds(call, chunk):
                await asyncio.sleep(_HOLD_POLL_SECONDS)
            await self._wait_until(began, moment)
            await _send(data, call, client)
        if script.then == "end":
            client.finish()
        elif self._bounds_once and script.then != "cut" and self._has_reached_bound():
            call.reached_bound = True
        elif script.then == "stall":
            await self._stall()
            call.reached_bound = True
        elif script.then == "runaway":
            await self._run_away(script, call, client)

    def _has_reached_bound(self) -> bool:
        return any(call.reached_bound for call in self.calls)

    async def _stall(self) -> None:
        began = time.monotonic()
        while (left := began + self._bounds.stall_seconds - time.monotonic()) > 0:
            if self._sleeps_through and self._sleeps_through(began):
                return
            await asyncio.sleep(min(left, _STALL_POLL_SECONDS) if self._sleeps_through else left)

    async def _run_away(self, script: Script, call: Call, client: Connection) -> None:
        # Megabytes fit in the default buffers, so a client that had stopped could reach the bound.
        client.shrink_buffers(_RUNAWAY_BUFFER_BYTES)
        bound = call.bytes_sent + self._bounds.runaway_bytes
        clock, seconds = asyncio.get_running_loop().time, self._bounds.runaway_seconds
        began = clock()
        try:
            async with asyncio.timeout(None) as limit:
                for data in script.endless():
                    await _send(data, call, client)
                    await asyncio.sleep(0)
                    if call.bytes_sent >= bound:
                        call.reached_bound = True
                        return
                    # A client that has stopped reading fills its buffers long before this.
                    if self._on_slow_reader and not limit.when() and clock() > began + seconds / 10:
                        limit.reschedule(began + seconds)
        except TimeoutError:
            if not (self._on_slow_reader and limit.expired()):
                raise
            call.reached_bound = call.was_slow = True
            self._on_slow_reader()

    async def _wait_until(self, began: float, moment: float | None) -> None:
        """Always yields, so that one fast client cannot starve the others."""
        if self._speed is None or moment is None:
            await asyncio.sleep(0)
        else:
            await asyncio.sleep(began + moment / self._speed - time.monotonic())


async def _send(data: bytes, call: Call, client: Connection) -> None:
    call.bytes_sent += len(data)
    await client.send(data)
