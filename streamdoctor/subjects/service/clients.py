"""What each way into a service has to do."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from streamdoctor.model.observation import Fact
from streamdoctor.model.trace import Ending


@dataclass
class ServiceReply:
    """What has come back for one question. A session fills it in as it comes."""

    # The question has gone out, so the service's silence counts from now.
    is_asked: bool = False
    status: int | None = None
    content_type: str = ""
    body: bytearray = field(default_factory=bytearray)
    # None for as long as more may come.
    ending: Ending | None = None
    # What went wrong before the question could be asked, as a message says it.
    obstacle: str | None = None


class UserSession(Protocol):
    async def ask(self, marker: str, reply: ServiceReply) -> None:
        """Ask a question with this word in it, and read until the end or a cancellation."""

    async def hang_up(self) -> None:
        """Close the socket or the tab. A later question opens another, with the same cookies."""

    async def facts(self, reply: ServiceReply) -> list[Fact]:
        """Complete the reply, and return what else was seen since the question."""

    async def end(self) -> None: ...


class ServiceClient(Protocol):
    # The ways of asking that are left to try. The first is in use.
    ways: list[Any]
    # Nothing ends a reply but silence.
    stays_open: bool

    async def start(self) -> None:
        """Get ready, once the service listens."""

    async def find_more_ways(self) -> None:
        """The first way led to no call."""

    def session(self, *, splits_reads: bool) -> UserSession: ...

    def cut(self) -> None:
        """Drop every connection to the service, as a network may. Only a page outlives that."""

    async def stop(self) -> None: ...
