"""What the users of a service do: ask, wait, stop, and ask again, through any client."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.services import (
    PAGE_CUT,
    HeldBack,
    Layout,
    PageSeen,
    ServiceResponse,
)
from streamdoctor.model.showing import letters
from streamdoctor.net.matching import Choice
from streamdoctor.net.server import Incoming
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.shapes.catalogue import varies_reads
from streamdoctor.subjects import pauses
from streamdoctor.subjects.follow_up import texts_of
from streamdoctor.subjects.pauses import PATIENCE_SECONDS
from streamdoctor.subjects.providers import MadeUpProvider, Provider
from streamdoctor.subjects.quiet import Quiet
from streamdoctor.subjects.service.clients import ServiceClient, UserSession
from streamdoctor.subjects.service.visit import POLL_SECONDS, Visit

# How long a service that leaves its response open is given to say more, once it seems done.
_QUIET_SECONDS = 0.2
# How long a service that exports spans is given to export those of a request.
_EXPORT_SECONDS = 1.0
# How long a response may be silent while no call is open, as between two attempts.
_IDLE_SECONDS = 10.0
_VISIT_MARKER = re.compile(rb"streamdoctor-\d+-\d+")


class Readers(NamedTuple):
    """What tells a service's user when to stop waiting."""

    text_in: Callable[[ServiceResponse, Layout], str]
    # The response has its usual ending, or tells of a failure.
    has_ended: Callable[[ServiceResponse, Layout], bool]
    is_all_closed: Callable[[Observation], bool]


class Users:
    """`choose` and `holds` are for the stand-in. Each call belongs to the latest visit."""

    def __init__(
        self,
        client: ServiceClient,
        server: StandIn,
        readers: Readers,
        is_busy: Callable[[], bool],
        seconds: float,
    ) -> None:
        self._client, self._server, self._readers = client, server, readers
        self._is_busy, self._seconds = is_busy, seconds
        self.layout = Layout()
        # Its first request shows whether it does.
        self.may_export_spans = True
        self._markers = (f"streamdoctor-{int(time.time())}-{n}" for n in itertools.count())
        self._visits: list[Visit] = []
        self._sessions: list[UserSession] = []

    async def begin_sessions(self, *providers: Provider) -> None:
        """End the last run's sessions, and begin one for each of these."""
        for session in self._sessions:
            await session.end()
        # What the service logs as a socket closes is no part of the next scenario.
        quiet = Quiet(self._is_busy)
        while self._sessions and self._client.stays_open and quiet.seconds < _QUIET_SECONDS / 8:
            await asyncio.sleep(POLL_SECONDS)
            quiet.tick()
        names = (provider.scenario().name or "" for provider in providers)
        self._sessions = [self._client.session(splits_reads=varies_reads(name)) for name in names]

    def choose(self, request: Incoming) -> Choice:
        """A call that belongs to no visit, such as a late retry, gets a plain answer."""
        markers = [marker.decode() for marker in _VISIT_MARKER.findall(request.body)]
        visits = [each for each in self._visits if not markers or each.marker in markers]
        return visits[-1].choose(request) if visits else MadeUpProvider(Plan()).choose(request)

    def _pause_in_answer(self, choice: Choice) -> pauses.Pause | None:
        """Pause in the text that the service passes on, and not in a router's or a title's."""
        is_another = choice.key and self.layout.question not in (None, choice.key.question)
        return None if is_another else pauses.in_text(choice.script)

    def holds(self, call: Call, chunk: int) -> bool:
        return any(visit.pausing.holds(call, chunk) for visit in self._visits)

    @contextlib.contextmanager
    def _begun(
        self, provider: Provider, session: UserSession, pause_in: pauses.PauseIn | None
    ) -> Iterator[Visit]:
        marker = next(self._markers)
        visit = Visit(provider, self._server, session, marker, pause_in, self._is_busy)
        self._visits = [*self._visits, visit]
        try:
            yield visit
        finally:
            self._visits = [each for each in self._visits if each is not visit]

    async def ask(self, provider: Provider) -> tuple[Visit, list[Fact]]:
        cuts_page = provider.scenario().name == PAGE_CUT
        pause_in = pauses.for_cut if cuts_page else pauses.for_disconnect
        with self._begun(provider, self._sessions[0], pause_in) as visit:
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

    async def ask_again(self, provider: Provider) -> Visit:
        with self._begun(provider, self._sessions[0], None) as visit:
            await self._read_to_end(visit, is_second=True)
        await self._wait_for_spans(visit)
        return visit

    async def _catch_up(self, visit: Visit, pause: pauses.Pause) -> None:
        """Wait until the service waits for its provider. To leave sooner would be a race."""
        sent = letters(pause.sent)
        if await visit.patiently_until(lambda: self._has_come_out(visit), PATIENCE_SECONDS / 2):
            await visit.until(lambda: sent in letters(self.text_out(visit)), PATIENCE_SECONDS / 3)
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

    async def ask_with_text_held_back(self, provider: Provider) -> HeldBack | None:
        with self._begun(provider, self._sessions[0], self._pause_in_answer) as visit:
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

    async def ask_together(self, one: Provider, other: Provider) -> tuple[Visit, Visit]:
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
        if not (self.may_export_spans or self._server.otlp):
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
        has_ending = self.layout.ending or self.layout.done_when
        if visit.seems_whole is None:
            has_ended = self._readers.has_ended(visit.relayed(), self.layout)
            visit.seems_whole = has_ended or (not has_ending and self._has_whole_text(visit))
        return visit.seems_whole or idle > (_IDLE_SECONDS if has_ending else PATIENCE_SECONDS)

    def _has_whole_text(self, visit: Visit) -> bool:
        if any(call.script and call.script.is_edited for call in visit.calls[-1:]):
            return False
        shown = letters(self.text_out(visit) or visit.relayed().body)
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
        return bool(opening) and opening in letters(self.text_out(visit))

    def text_out(self, visit: Visit) -> str:
        return self._readers.text_in(visit.relayed(), self.layout)

    def may_stay_open(self, relayed: ServiceResponse) -> bool:
        """A client that is never sent the usual ending, nor an error, waits for ever."""
        if not (self._client.stays_open or self.layout.stays_open):
            return False
        has_ending = self.layout.ending or self.layout.done_when
        return not has_ending or self._readers.has_ended(relayed, self.layout)
