"""Recording the calls that a command makes to a fixed address."""

import asyncio
import base64
import contextlib
import os
import secrets
import ssl
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import httpx

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.net.authority import Authority
from streamdoctor.net.notices import say
from streamdoctor.net.ports import is_own_port, port_of
from streamdoctor.net.proxy import Proxy
from streamdoctor.net.server import TUNNEL_IS_OPEN, Connection, Incoming
from streamdoctor.net.upstream import Unreachable, cause_of, origin, parse_url, proxy_for
from streamdoctor.probes.python.guard import is_local
from streamdoctor.probes.python.model_calls import is_model_call

# Names or patterns, parted by commas, of more hosts whose TLS is to be opened.
HOSTS_VARIABLE = "STREAMDOCTOR_HOSTS"

_MODEL_HOSTS = (
    *("api.openai.com", "*.openai.azure.com", "*.services.ai.azure.com", "api.anthropic.com"),
    *("generativelanguage.googleapis.com", "*aiplatform.googleapis.com"),
    *("bedrock-runtime.*.amazonaws.com", "api.cohere.com", "api.cohere.ai", "api.mistral.ai"),
    *("api.groq.com", "api.together.xyz", "api.deepseek.com", "api.x.ai", "openrouter.ai"),
)
_READ_BYTES = 64 * 1024
_USER = "streamdoctor"
_TRIAL_SECONDS = 10.0
# The number of that message in a TLS handshake.
_CERTIFICATE_REQUEST = 13


class Interceptor:
    """Takes the calls that a probe redirects to it, and with an `authority` those of HTTPS_PROXY.

    With `works_offline`, it takes those to a host that cannot be reached too.
    """

    def __init__(self, proxy: Proxy, authority: Authority | None, *, works_offline: bool) -> None:
        self._proxy = proxy
        self._authority = authority
        self._works_offline = works_offline
        # Only the command is told of it, so no other user of the machine can name a host.
        self._secret = secrets.token_hex(16)
        self._trials: dict[str, asyncio.Task[bool]] = {}
        # Origins for which a client has refused the authority's certificate.
        self._distrusted: set[str] = set()

    def redirect_url(self, url: str) -> str:
        return f"{url}/{self._secret}/{{origin}}"

    def tunnel_url(self, url: str) -> str:
        return url.replace("://", f"://{_USER}:{self._secret}@")

    async def answer(self, request: Incoming, client: Connection) -> None:
        prefix = f"/{self._secret}/"
        if request.target.startswith(prefix):
            scheme, _, address = request.target.removeprefix(prefix).partition("/")
            host, _, rest = address.partition("/")
            redirected = replace(request, origin=f"{scheme}://{host}", target=f"/{rest}")
            await self._pass_on(redirected, client, is_question=request.method == "OPTIONS")
        elif self._admits(request, client):
            await self._pass_on(request, client)

    async def tunnel(self, request: Incoming, client: Connection) -> None:
        """TLS is opened only for a model's host, since the path cannot be seen before that."""
        if not self._admits(request, client):
            return
        try:
            url = parse_url(f"https://{request.target}", "the address of a tunnel")
            is_wanted = is_model_host(url.host) and origin(url) not in self._distrusted
            if is_wanted and await self._can_take(url):
                await self._open(url, client)
            else:
                await _splice(url, client)
        except (StreamdoctorError, ValueError) as error:
            client.refuse(502, "", str(error))

    def _admits(self, request: Incoming, client: Connection) -> bool:
        login = request.header("proxy-authorization").partition(" ")[2].encode()
        if secrets.compare_digest(login, _basic_login(_USER, self._secret)):
            return True
        challenge = ("proxy-authenticate", f'Basic realm="{_USER}"')
        message = "this proxy needs the login that is in the recorded command's HTTPS_PROXY"
        client.refuse(407, "", message, challenge, ("connection", "close"))
        return False

    async def _pass_on(
        self, request: Incoming, client: Connection, *, is_question: bool = False
    ) -> None:
        """A probe's question is whether to redirect the calls to a host here."""
        try:
            upstream = parse_url(request.origin, "the address of a proxied request")
        except StreamdoctorError as error:
            client.refuse(400, request.path, str(error))
            return
        if is_question:
            client.reply(200 if await self._can_take(upstream) else 502, "text/plain", b"")
        elif is_model_call(request.method, request.path):
            await self._proxy.relay(upstream, request, client)
        else:
            await self._proxy.pass_through(upstream, request, client)

    async def _open(self, url: httpx.URL, client: Connection) -> None:
        assert self._authority
        tls = self._authority.context_for(url.host)
        if not await client.serve_within(origin(url), tls, self._pass_on):
            self._distrusted.add(origin(url))
            say(
                f"note: a client refused this run's certificate for {url.host}, so later calls to "
                "it go through unrecorded; STREAMDOCTOR_LEAVE=HTTPS_PROXY spares the first one too"
            )

    async def _can_take(self, url: httpx.URL) -> bool:
        if origin(url) not in self._trials:
            self._trials[origin(url)] = asyncio.create_task(self._try(url))
        # Other clients may be waiting for the same trial when this one leaves.
        return await asyncio.shield(self._trials[origin(url)])

    async def _try(self, url: httpx.URL) -> bool:
        """The program may have a certificate, an authority or a route that the proxy lacks."""
        if is_local(url.host) and is_own_port(port_of(str(url))):
            return False  # It is a route of the proxy's, or the command's own server.
        try:
            await (_shake_hands(url) if url.scheme == "https" else _try_connecting(url))
        except StreamdoctorError as error:
            if self._works_offline and isinstance(error, Unreachable):
                return True
            say(f"note: calls to {url.netloc.decode()} go direct and unrecorded: {error}")
            return False
        return True


def is_model_host(host: str) -> bool:
    added = os.environ.get(HOSTS_VARIABLE, "").lower().replace(",", " ").split()
    return any(fnmatchcase(host, pattern) for pattern in (*_MODEL_HOSTS, *added))


async def pass_tunnel(address: str, client: Connection) -> None:
    """Join a client that sent CONNECT to the `host:port` that it named, and read nothing."""
    try:
        await _splice(parse_url(f"https://{address}", "the address of a tunnel"), client)
    except StreamdoctorError as error:
        client.refuse(502, "", str(error))


async def _try_connecting(url: httpx.URL) -> None:
    """Raise if plain HTTP calls could not be passed on just as the program would make them."""
    if proxy_for(url):
        raise StreamdoctorError("HTTP_PROXY is set, and the program may or may not obey it")
    try:
        async with asyncio.timeout(_TRIAL_SECONDS):
            _, to_host = await _connect(url)
    except TimeoutError:
        raise Unreachable("no connection could be made to it") from None
    to_host.close()


async def _shake_hands(url: httpx.URL) -> None:
    """Begin TLS with the host, and send it nothing. Raises if calls could not be passed on."""
    messages: list[int] = []
    tls: Any = httpx.create_ssl_context()
    # Python has no public way to tell that a server asked for a certificate.
    tls._msg_callback = lambda _socket, _way, _version, _content, kind, _data: messages.append(kind)
    try:
        async with asyncio.timeout(_TRIAL_SECONDS):
            from_host, to_host = await _connect(url)
            with contextlib.closing(to_host):
                if proxy_for(url):
                    await from_host.readuntil(b"\r\n\r\n")
                await to_host.start_tls(tls, server_hostname=url.host)
    except ssl.SSLCertVerificationError as error:
        raise StreamdoctorError(cause_of(error)) from None
    except (OSError, EOFError, asyncio.LimitOverrunError):
        if _CERTIFICATE_REQUEST not in messages:
            raise Unreachable("no TLS connection could be made to it") from None
    if _CERTIFICATE_REQUEST in messages:
        raise StreamdoctorError("it asks for a client certificate")


async def _connect(url: httpx.URL) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """To the host, or to the user's own proxy, whose reply to CONNECT is then the first to read."""
    proxy = proxy_for(url)
    hop = proxy or url
    port = hop.port or {"http": 80, "https": 443}[hop.scheme]
    tls = httpx.create_ssl_context() if proxy and proxy.scheme == "https" else None
    try:
        from_host, to_host = await asyncio.open_connection(hop.host, port, ssl=tls)
    except (OSError, UnicodeError) as error:
        raise Unreachable(f"cannot reach {hop.host}:{port}: {cause_of(error)}") from None
    if proxy:
        to_host.write(_connect_request(url, proxy))
    return from_host, to_host


async def _splice(url: httpx.URL, client: Connection) -> None:
    from_host, to_host = await _connect(url)
    with contextlib.closing(to_host):
        from_client, to_client = await asyncio.open_connection(sock=client.detach())
        with contextlib.closing(to_client):
            if not proxy_for(url):
                to_client.write(TUNNEL_IS_OPEN)
            await asyncio.gather(_copy(from_client, to_host), _copy(from_host, to_client))


def _basic_login(user: str, password: str) -> bytes:
    return base64.b64encode(f"{user}:{password}".encode())


def _connect_request(url: httpx.URL, proxy: httpx.URL) -> bytes:
    address = url.netloc if url.port else url.netloc + b":443"
    lines = [b"CONNECT %b HTTP/1.1" % address, b"Host: " + address]
    if proxy.userinfo:
        lines.append(b"Proxy-Authorization: Basic " + _basic_login(proxy.username, proxy.password))
    return b"\r\n".join([*lines, b"", b""])


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(_READ_BYTES):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except (OSError, NotImplementedError):  # TLS has no half close.
        writer.close()
