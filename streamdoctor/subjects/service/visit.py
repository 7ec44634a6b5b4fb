"""One request to a service, with both its sides: the calls that it causes, and the response."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

import httpx

from streamdoctor.model import limits
from streamdoctor.model.services import ServiceResponse
from streamdoctor.model.trace import Ending, Script
from streamdoctor.net.matching import Choice
from streamdoctor.net.server import Incoming
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.subjects.providers import Provider
from streamdoctor.subjects.service.pauses import Pause

POLL_SECONDS = 0.005
_MOST_BYTES = 64 * limits.MIB


class ClientRequest:
    """`choose` runs in the stand-in's thread. The first reply that `pausing` suits is paused."""

    def __init__(
        self,
        provider: Provider,
        server: StandIn,
        marker: str,
        pausing: Callable[[Choice], Pause | None],
    ) -> None:
        self.provider, self.marker = provider, marker
        self.pause: Pause | None = None
        self.ending: Ending | None = None
        self._server, self._first_call = server, len(server.calls)
        self._first_export = len(server.otlp)
        self._pausing = pausing
        self._requests: list[Incoming] = []
        self._unpaused: Script | None = None
        self._response: httpx.Response | None = None
        self._body = bytearray()
        self._active_at = time.monotonic()

    def choose(self, request: Incoming) -> Choice:
        self._requests.append(request)
        choice = self.provider.choose(request)
        if self.pause is None and (pause := self._pausing(choice)):
            self.pause, self._unpaused = pause, choice.script
            return Choice(pause.script, key=choice.key)
        # The request is streamdoctor's own, so it is no matter that a recording's was another.
        return Choice(choice.script, key=choice.key)

    @property
    def calls(self) -> list[Call]:
        since = self._server.calls[self._first_call :]
        return [call for call in since if any(call.request is each for each in self._requests)]

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.calls if not call.has_ended]

    @property
    def is_paused(self) -> bool:
        return bool(self.pause and self.pause.is_reached)

    @property
    def is_at_bound(self) -> bool:
        return any(call.reached_bound for call in self.calls)

    @property
    def exports(self) -> tuple[tuple[str, bytes], ...]:
        """The spans that have come over OTLP since it began."""
        return tuple(self._server.otlp[self._first_export :])

    def calls_as_run(self) -> list[Call]:
        """Numbered from 1 and with the scenario's own scripts, as in a program's run."""
        calls = [replace(call, number=number) for number, call in enumerate(self.calls, 1)]
        for call in calls:
            if self.pause and call.script is self.pause.script:
                call.script = self._unpaused
        return calls

    def relayed(self) -> ServiceResponse:
        if self._response is None:
            return ServiceResponse(ending=self.ending or "stalled")
        content_type = self._response.headers.get("content-type", "")
        return ServiceResponse(
            status=self._response.status_code,
            content_type=content_type,
            body=self._body.decode(ServiceResponse.encoding_of(content_type), "replace"),
            ending=self.ending or "stalled",
        )

    def begin(self, client: httpx.AsyncClient, request: httpx.Request) -> None:
        self._reader = asyncio.create_task(self._read(client, request))

    async def until(self, is_met: Callable[[], object], seconds: float) -> bool:
        """False if the time ran out, or the response ended, first."""
        deadline = time.monotonic() + seconds
        while not is_met():
            if self._reader.done() or time.monotonic() > deadline:
                return False
            await asyncio.wait([self._reader], timeout=POLL_SECONDS)
        return True

    def has_been_idle(self, seconds: float) -> bool:
        """No call has been open, and nothing has come out, for this long."""
        if self.open_calls or not self.calls:
            self._active_at = time.monotonic()
        return time.monotonic() - self._active_at > seconds

    async def leave(self, how: Ending) -> None:
        """Hang up, unless the response is over."""
        self._reader.cancel()
        await asyncio.wait([self._reader])
        if not self._reader.cancelled():
            self._reader.result()
        self.ending = self.ending or how

    def resume(self) -> None:
        self._pausing = never
        if self.pause:
            self.pause.is_over = True

    async def _read(self, client: httpx.AsyncClient, request: httpx.Request) -> None:
        try:
            self._response = await client.send(request, stream=True)
            try:
                async for data in self._response.aiter_bytes():
                    self._body += data
                    self._active_at = time.monotonic()
                    if len(self._body) > _MOST_BYTES:
                        self.ending = "stalled"
                        return
            finally:
                await self._response.aclose()
        except httpx.HTTPError:
            self.ending = "cut"
        else:
            self.ending = "complete"
        if self.is_at_bound:
            # The client leaves at a bound, even if the service is quicker to end its response.
            self.ending = "client-left"


def never(choice: Choice) -> None:
    """For a visit with no pause."""
