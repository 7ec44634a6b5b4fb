"""How a service is reached, and the facts of its runs."""

from dataclasses import dataclass
from typing import Literal

from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.observation import Fact
from streamdoctor.model.trace import Chunks, End, Ending, Response, Trace, held

Framing = Literal["sse", "ndjson", "text"]
LearntFraming = Framing | Literal["messages", "page"]
# A WebSocket's messages are kept as lines, each a JSON string. A page is kept as its new text.
MESSAGES_TYPE, PAGE_TYPE = "application/x-websocket-messages", "text/x-page"
# The scenario in which two clients are served at once. It is no shape, since its answers are plain.
CONCURRENT = "concurrent"
# The scenario in which a page loses its connection to the service.
PAGE_CUT = "page-cut"
# The tool that streamdoctor's request to a gateway offers.
GATEWAY_TOOL = "get_tide"
_BINARY = "application/vnd.amazon.eventstream"


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    """What the user says of a service: the request to make, and how to read the response."""

    # A path or a whole URL, which may follow a method.
    address: str
    # The address is that of a page to ask in, and this selects its text box.
    is_page: bool = False
    input: str | None = None
    # The requests that come first, each as `METHOD PATH [BODY]`.
    before: tuple[str, ...] = ()
    # As given, which may be `@FILE`, and what that stands for.
    data: str | None = None
    body: bytes | None = None
    headers: tuple[str, ...] = ()
    # Each of these takes the place of what would be learnt.
    framing: Framing | None = None
    text_at: str | None = None
    done_when: str | None = None
    error_when: str | None = None

    @property
    def method(self) -> str | None:
        first, _, rest = self.address.partition(" ")
        return first.upper() if rest and first.isalpha() else None

    @property
    def target(self) -> str:
        return self.address.partition(" ")[2].strip() if self.method else self.address

    @property
    def is_websocket(self) -> bool:
        return self.target.startswith(("ws://", "wss://"))

    def words(self) -> list[str]:
        """The options that say all this."""
        given = [
            *(("--before", step) for step in self.before),
            ("--browser" if self.is_page else "--through", self.address),
            ("--input", self.input),
            ("-d", self.data),
            *(("-H", header) for header in self.headers),
            ("--framing", self.framing),
            ("--text-at", self.text_at),
            ("--done-when", self.done_when),
            ("--error-when", self.error_when),
        ]
        return [word for name, value in given if value for word in (name, value)]


class ServiceResponse(Fact, what="relayed"):
    """The downstream: what the service sent to its client."""

    # None if no response began.
    status: int | None = None
    content_type: str = ""
    body: str = ""
    # Under `client-left` streamdoctor hung up on purpose, and under `stalled` it gave up waiting.
    ending: Ending = "complete"
    # What the client asked for, if the service's path is a known API.
    ask: ModelRequest | None = None

    @staticmethod
    def encoding_of(content_type: str) -> str:
        """Binary frames are kept with one character for each byte."""
        return "latin-1" if content_type.startswith(_BINARY) else "utf-8"

    def trace(self) -> Trace:
        data = self.body.encode(self.encoding_of(self.content_type), "replace")
        response = Response(self.status or 502, {"content-type": self.content_type})
        return Trace(body=held(Chunks([data]), End(self.ending)), response=response)


class Layout(Fact, what="layout"):
    """How the service writes its downstream. rules/service/events.py defines channels and marks."""

    framing: LearntFraming = "text"
    # Set if the downstream is in a known dialect.
    dialect: str | None = None
    # The channel of the text, and whether each of its values is the whole text so far.
    text_at: str | None = None
    has_snapshots: bool = False
    # The question whose answer it is. A service may ask others too, as for a title.
    question: int | None = None
    # The channel holds the text and nothing else.
    is_text_alone: bool = False
    # The marks of a sound response, and those of the event that ends it, if one does.
    usual: tuple[str, ...] = ()
    ending: tuple[str, ...] = ()
    # The service leaves it to the client to close the connection.
    stays_open: bool = False
    # The user's patterns.
    done_when: str | None = None
    error_when: str | None = None


class PageSeen(Fact, what="page"):
    """What a browser saw from the question on, besides the page's text."""

    # The exceptions that no script caught.
    errors: tuple[str, ...] = ()
    # A script in the answer's text was run.
    has_run_html: bool = False
    # The connection to the service was dropped half way through the answer.
    was_cut: bool = False
    # A JPEG, in base 64.
    screenshot: str | None = None


class HeldBack(Fact, what="held-back"):
    """The stand-in sent the start of a text, and waited for it to come out before going on."""

    sent: str
    came_out: bool
    seconds: float


class LeftOpen(Fact, what="left-open"):
    """A call was still open this long after the downstream was over."""

    call: int
    seconds: float


class Neighbour(Fact, what="neighbour"):
    """Another client was served at the same time."""

    # The markers of each client's answer, and the other's downstream.
    own_markers: tuple[str, ...]
    markers: tuple[str, ...]
    body: str


class Died(Fact, what="died"):
    """The service's process ended. `code` is None for one that streamdoctor did not start."""

    code: int | None = None
    last_output: str = ""
    # It was found dead as this run began, so the run before is the likely cause.
    after: str | None = None
