"""Asking a service over HTTP, after any requests that have to come first."""

import contextlib
import re
from collections.abc import Sequence
from functools import partial
from urllib.parse import quote, quote_plus

import httpx

from streamdoctor.model import jsonio, limits
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import listed, printable, shorten
from streamdoctor.model.observation import Fact
from streamdoctor.model.services import ServiceOptions
from streamdoctor.model.showing import collapsed
from streamdoctor.net.server import Incoming
from streamdoctor.subjects import secrets
from streamdoctor.subjects.service import openapi, requests
from streamdoctor.subjects.service.clients import ServiceReply
from streamdoctor.subjects.service.fields import KnownFields
from streamdoctor.subjects.service.requests import MARKER, OWN_QUERY, ServiceRequest, origin_of

MOST_BYTES = 64 * limits.MIB
_DOCUMENT_SECONDS = 5.0
_MOST_FIELDS_LISTED = 12
_STAND_IN = re.compile(r"\{upstream\}(/v1)?/?")


class HttpClient:
    stays_open = False

    def __init__(self, through: ServiceOptions, port: int, upstream: str) -> None:
        self.ways = requests.ways_to_ask(through)
        self.before = requests.steps_before(through)
        self.fixed_fields = {"port": str(port), "upstream": upstream}
        self.url = self.ways[0].url.replace("{port}", str(port))
        # A port on this machine that leads to the service, if that is in a sandbox.
        self.way_in: int | None = None
        self._may_guess = through.body is None
        # With no connection kept, one scenario cannot spoil the next one's.
        fresh = httpx.Limits(max_keepalive_connections=0)
        self._transport = httpx.AsyncHTTPTransport(limits=fresh, trust_env=False)

    async def start(self) -> None:
        """It needs nothing."""

    async def find_more_ways(self) -> None:
        """Put next the request that fits the service's OpenAPI document, if it has one."""
        if not self._may_guess:
            return
        asked, session = self.ways[0], self.session()
        document = ServiceRequest("GET", origin_of(asked.url) + "/openapi.json", asked.headers, b"")
        with contextlib.suppress(httpx.HTTPError):
            response = await session.send(document, seconds=_DOCUMENT_SECONDS)
            if fitting := openapi.request_for(asked, jsonio.loads_or(await response.aread())):
                self.ways.insert(1, fitting)

    def session(self, *, splits_reads: bool = False) -> "HttpSession":
        return HttpSession(self)

    def cut(self) -> None:
        """A response that is cut is over, which `disconnect` tries."""

    async def stop(self) -> None:
        await self._transport.aclose()

    async def send(self, request: httpx.Request) -> httpx.Response:
        if self.way_in:
            # The `host` header is made by now, and stays that of the address in the sandbox.
            request.extensions["sni_hostname"] = request.url.host
            request.url = request.url.copy_with(host="127.0.0.1", port=self.way_in)
        response = await self._transport.handle_async_request(request)
        response.request = request
        return response


class HttpSession:
    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self.fields = KnownFields()
        self.fields.values |= client.fixed_fields
        self.cookies: dict[str, str] = {}
        self._has_begun = False
        self._first_marker: str | None = None

    async def ask(self, marker: str, reply: ServiceReply) -> None:
        try:
            if await self.prepare(marker, reply):
                reply.is_asked = True
                await self._read(await self.send(self._client.ways[0]), reply)
        except httpx.HTTPError:
            reply.ending = "cut"

    async def prepare(self, marker: str, reply: ServiceReply) -> bool:
        """Make the requests that come first. If one fails, say so in `reply` and return False."""
        # No reply's field takes the place of these.
        own = {**self._client.fixed_fields, "marker": marker}
        self.fields.values |= own
        self._first_marker = self._first_marker or marker
        for step in self._steps_due():
            try:
                response = await self.send(step)
                await response.aread()
            except httpx.HTTPError:
                reply.ending, reply.obstacle = "cut", f"`{step}` got no whole response"
                return False
            if response.is_error:
                said = shorten(collapsed(response.text), 200)
                reply.status, reply.ending = response.status_code, "complete"
                reply.obstacle = f"`{step}` was answered HTTP {response.status_code} `{said}`"
                return False
            self.fields.learn(jsonio.loads_or(response.content))
            self.fields.values |= own
        self._has_begun = True
        return True

    async def send(self, request: ServiceRequest, seconds: float | None = None) -> httpx.Response:
        """Fill in the fields, and keep the cookies of the response. Its body is left unread."""
        url, headers, body = self.filled(request)
        timeout = {"timeout": httpx.Timeout(seconds).as_dict()}
        built = httpx.Request(
            request.method, url, headers=headers, content=body, extensions=timeout
        )
        response = await self._client.send(built)
        for cookie in response.headers.get_list("set-cookie"):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name.strip()] = self.fields.values[name.strip()] = value.strip()
        return response

    def filled(self, request: ServiceRequest) -> tuple[str, dict[str, str], bytes]:
        """Return the URL, the headers and the body. Raises StreamdoctorError."""
        fields = self.fields
        if name := fields.unknown_in(request.url):
            known = listed(list(fields.values)[-_MOST_FIELDS_LISTED:])
            why = f"no earlier reply has the field `{name}` for `{request}`; there are {known}"
            raise StreamdoctorError(printable(why))
        # A header that holds a token has to wait for the login that gives it.
        ready = {name: v for name, v in request.headers.items() if not fields.unknown_in(v)}
        headers = {name: fields.filled(value, _in_header) for name, value in ready.items()}
        cookies = [*filter(None, [headers.get("cookie")]), *map("=".join, self.cookies.items())]
        headers |= {"cookie": _in_header("; ".join(cookies))} if cookies else {}
        escape = quote_plus if request.is_form else _in_json
        body = fields.filled(request.body.decode("latin-1"), escape).encode("latin-1")
        url = fields.filled(self._url_of(request), partial(quote, safe="/"))
        # Neither the stand-in's address in a header nor a query of our own making is a secret.
        own = [name for name, value in request.headers.items() if _STAND_IN.fullmatch(value)]
        spellings = [*request.headers.items(), *headers.items()]
        given = [(name, value) for name, value in spellings if name not in own]
        secrets.learn_from_request(
            Incoming(request.method, url.partition(OWN_QUERY)[0], given, body)
        )
        return url, headers, body

    async def hang_up(self) -> None:
        """The connection was closed as the reading was cancelled."""

    async def facts(self, reply: ServiceReply) -> list[Fact]:
        return []

    async def end(self) -> None:
        """It holds no connection."""

    def _url_of(self, request: ServiceRequest) -> str:
        """Beside a prompt in the body, a marker in the URL names the user's one conversation."""
        is_begun_anew = any(step.has_marker for step in self._client.before)
        if self._first_marker and MARKER.encode() in request.body and not is_begun_anew:
            return request.url.replace(MARKER, self._first_marker)
        return request.url

    def _steps_due(self) -> Sequence[ServiceRequest]:
        """A second question is in the same conversation, so it begins where the prompt is."""
        steps = self._client.before
        if self._has_begun:
            for number, step in enumerate([*steps, self._client.ways[0]]):
                if step.has_marker:
                    return steps[number:]
        return steps

    async def _read(self, response: httpx.Response, reply: ServiceReply) -> None:
        reply.status = response.status_code
        reply.content_type = response.headers.get("content-type", "")
        try:
            async for data in response.aiter_bytes():
                reply.body += data
                if len(reply.body) > MOST_BYTES:
                    reply.ending = "stalled"
                    return
        finally:
            await response.aclose()
        reply.ending = "complete"


def _in_json(value: str) -> str:
    return jsonio.dumps(value)[1:-1].decode("latin-1")


def _in_header(value: str) -> str:
    return "".join(each for each in value if each.isascii() and each.isprintable())
