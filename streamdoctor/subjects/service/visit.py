"""One question to a service, with both its sides: the calls that it causes, and the reply."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from streamdoctor.model.observation import Fact
from streamdoctor.model.services import ServiceResponse
from streamdoctor.model.trace import Ending
from streamdoctor.net.matching import Choice
from streamdoctor.net.server import Incoming
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.subjects.pauses import PauseIn, Pausing
from streamdoctor.subjects.providers import Provider
from streamdoctor.subjects.quiet import Quiet
from streamdoctor.subjects.service.clients import ServiceReply, UserSession

POLL_SECONDS = 0.005


class Visit:
    """Make it in the event loop, and it asks at once. `choose` runs in the stand-in's thread."""

    def __init__(
        self,
        provider: Provider,
        server: StandIn,
        session: UserSession,
        marker: str,
        pause_in: PauseIn | None,
        is_busy: Callable[[], bool],
    ) -> None:
        self.provider, self.marker = provider, marker
        self.pausing = Pausing(pause_in)
        self.reply = ServiceReply()
        # What the session saw besides the reply.
        self.facts: list[Fact] = []
        # What its user made of the reply. None again whenever more has happened.
        self.seems_whole: bool | None = None
        self._server, self._first_call = server, len(server.calls)
        self._first_export = len(server.otlp)
        self._session, self._is_busy = session, is_busy
        self._requests: list[Incoming] = []
        self._quiet, self._progress = Quiet(is_busy), (0, 0, b"")
        self._reader = asyncio.create_task(self._read())

    def choose(self, request: Incoming) -> Choice:
        self._requests.append(request)
        choice = self.provider.choose(request)
        # The request is streamdoctor's own, so it is no matter that a recording's was another.
        return self.pausing.applied_to(Choice(choice.script, key=choice.key))

    @property
    def calls(self) -> list[Call]:
        since = self._server.calls[self._first_call :]
        return [call for call in since if any(call.request is each for each in self._requests)]

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.calls if not call.has_ended]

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
        self.pausing.restore(calls)
        return calls

    def relayed(self) -> ServiceResponse:
        reply = self.reply
        return ServiceResponse(
            status=reply.status,
            content_type=reply.content_type,
            body=reply.body.decode(ServiceResponse.encoding_of(reply.content_type), "replace"),
            ending=reply.ending or "stalled",
        )

    async def until(self, is_met: Callable[[], object], seconds: float) -> bool:
        """False if the time ran out, or the reply ended, first."""
        deadline = time.monotonic() + seconds
        while not is_met():
            if self._reader.done() or time.monotonic() > deadline:
                return False
            await asyncio.wait([self._reader], timeout=POLL_SECONDS)
        return True

    async def patiently_until(self, is_met: Callable[[], object], seconds: float) -> bool:
        """The same, but the time runs slowly while the service is at work."""
        waited = Quiet(self._is_busy)

        def is_over() -> bool:
            waited.tick()
            return waited.seconds > seconds or bool(is_met())

        return await self.until(is_over, float("inf")) and bool(is_met())

    def seconds_idle(self) -> float:
        """Return for how long no call has been open, and nothing has come out. Call it often."""
        progress = len(self._requests), len(self.reply.body), bytes(self.reply.body[-64:])
        if self.open_calls or not self.reply.is_asked or progress != self._progress:
            self._progress, self.seems_whole = progress, None
            self._quiet.reset()
        self._quiet.tick()
        return self._quiet.seconds

    async def leave(self, how: Ending) -> None:
        """Stop reading. Under `client-left` the user hangs up too."""
        self._reader.cancel()
        await asyncio.wait([self._reader])
        if not self._reader.cancelled():
            self._reader.result()
        self.reply.ending = self.reply.ending or how
        self.facts = await self._session.facts(self.reply)
        if how == "client-left":
            await self._session.hang_up()

    async def _read(self) -> None:
        await self._session.ask(self.marker, self.reply)
        if self.is_at_bound:
            # The client leaves at a bound, even if the service is quicker to end its response.
            self.reply.ending = "client-left"
