"""Recording the calls that a command makes to a fixed https:// address."""

import asyncio
import base64
import contextlib
import os
import secrets
from dataclasses import replace
from fnmatch import fnmatchcase

import httpx

from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.net.authority import Authority
from streamdoctor.net.proxy import Proxy
from streamdoctor.net.server import TUNNEL_IS_OPEN, Connection, Incoming
from streamdoctor.net.upstream import parse_url, proxy_for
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


class Interceptor:
    """Takes the calls that a probe leads to it, and with an `authority` those of HTTPS_PROXY."""

    def __init__(self, proxy: Proxy, authority: Authority | None) -> None:
        self._proxy = proxy
        self._authority = authority
        # Only the command is told of it, so nobody else can name a host in a path.
        self._prefix = f"/{secrets.token_hex(16)}/"
        added = os.environ.get(HOSTS_VARIABLE, "").lower().replace(",", " ").split()
        self._hosts = (*_MODEL_HOSTS, *added)

    @property
    def lead_path(self) -> str:
        return self._prefix + "{host}"

    async def answer(self, request: Incoming, client: Connection) -> None:
        if request.target.startswith(self._prefix):
            host, _, rest = request.target.removeprefix(self._prefix).partition("/")
            request = replace(request, origin=f"https://{host}", target=f"/{rest}")
        try:
            upstream = parse_url(request.origin, "the address of a proxied request")
        except StreamdoctorError as error:
            client.refuse(400, request.path, str(error))
            return
        if is_model_call(request.method, request.path):
            await self._proxy.relay(upstream, request, client)
        else:
            await self._proxy.pass_through(upstream, request, client)

    async def tunnel(self, address: str, client: Connection) -> None:
        """TLS is opened only for a model's host, since the path cannot be seen before that."""
        try:
            url = parse_url(f"https://{address}", "the address of a tunnel")
            if self._authority and any(fnmatchcase(url.host, each) for each in self._hosts):
                tls = self._authority.context_for(url.host)
                await client.serve_within(f"https://{address}", tls)
            else:
                await _splice(url, client)
        except (StreamdoctorError, ValueError) as error:
            client.refuse(502, "", str(error))


async def _splice(url: httpx.URL, client: Connection) -> None:
    """Join the client to the host, through the user's own proxy if there is one."""
    proxy = proxy_for(url)
    hop = proxy or url
    port = hop.port or {"http": 80, "https": 443}[hop.scheme]
    tls = httpx.create_ssl_context() if proxy and proxy.scheme == "https" else None
    try:
        from_host, to_host = await asyncio.open_connection(hop.host, port, ssl=tls)
    except OSError as error:
        raise StreamdoctorError(f"cannot reach {hop.host}:{port}: {reason(error)}") from None
    with contextlib.closing(to_host):
        from_client, to_client = await asyncio.open_connection(sock=client.detach())
        with contextlib.closing(to_client):
            if proxy:
                to_host.write(_connect_request(url, proxy))  # The client reads the reply.
            else:
                to_client.write(TUNNEL_IS_OPEN)
            await asyncio.gather(_copy(from_client, to_host), _copy(from_host, to_client))


def _connect_request(url: httpx.URL, proxy: httpx.URL) -> bytes:
    address = url.netloc if url.port else url.netloc + b":443"
    lines = [b"CONNECT %b HTTP/1.1" % address, b"Host: " + address]
    if proxy.userinfo:
        login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode())
        lines.append(b"Proxy-Authorization: Basic " + login)
    return b"\r\n".join([*lines, b"", b""])


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(_READ_BYTES):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except (OSError, NotImplementedError):  # TLS has no half close.
        writer.close()
