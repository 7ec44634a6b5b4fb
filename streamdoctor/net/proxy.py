"""The recording proxy: each chunk goes to disk, then to the client."""

import asyncio
import math
import time
from collections.abc import Callable

import httpx

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.trace import Script
from streamdoctor.net.headers import CALL_HEADER, for_replay
from streamdoctor.net.notices import say
from streamdoctor.net.recorder import Folder, Recording, public_request
from streamdoctor.net.server import Connection, Headers, Incoming
from streamdoctor.net.upstream import Broken, Caller, Reply, Unreachable, beneath
from streamdoctor.storage.redact import scrub


class Proxy:
    """With `for_probe`, responses are numbered, and `secrets` gathers what facts must not hold."""

    def __init__(
        self,
        folder: Folder,
        caller: Caller,
        *,
        keep_bodies: bool,
        for_probe: bool,
        recorded: Callable[[Incoming], Script | None] | None = None,
    ) -> None:
        """A request that `recorded` has an answer to does not go upstream."""
        self._recorded = recorded
        self.reused = 0
        # Calls that were refused, unanswered or broken off.
        self.failed = 0
        self.calls = 0
        self.secrets: set[str] = set()
        self._folder = folder
        self._caller = caller
        self._keep_bodies = keep_bodies
        self._for_probe = for_probe
        self._interrupted_at = -math.inf

    def note_interrupt(self) -> None:
        """From now on, the client of a call that is in flight leaves because of a signal."""
        self._interrupted_at = time.monotonic()

    @property
    def was_interrupted(self) -> bool:
        return self._interrupted_at > -math.inf

    async def relay(self, upstream: httpx.URL, request: Incoming, client: Connection) -> None:
        self.calls += 1
        mark = [(CALL_HEADER, str(self.calls))] if self._for_probe else []
        if self._recorded and (script := self._recorded(request)):
            self._reuse(script, request, client, mark)
            return
        try:
            _check_forwardable(request)
            url = beneath(upstream, request.target)
        except StreamdoctorError as error:
            self._refuse(400, str(error), request, client)
            return
        recording, secrets = self._begin(request, url)

        async def pass_on(data: bytes) -> None:
            recording.chunk(data)
            await client.send(data)

        reply = None
        try:
            async with self._caller.call(
                request.method, url, request.headers, request.body
            ) as reply:
                self._warn_of_surprises(url, reply)
                recording.response(reply.status, reply.headers)
                client.start(reply.status, reply.headers + mark)
                await reply.copy(pass_on)
        except Unreachable as error:
            recording.discard()
            self._refuse(502, scrub(str(error), secrets), request, client)
        except Broken as error:
            self.failed += 1
            self._folder.end(recording, "cut", str(error))
            if reply is None:
                self._refuse(502, scrub(str(error), secrets), request, client)
        except asyncio.CancelledError:
            by_choice = client.client_left and recording.began > self._interrupted_at
            self._folder.end(recording, "client-left" if by_choice else "interrupted")
            raise
        else:
            self._folder.end(recording, "complete")
            client.finish()

    async def pass_through(
        self, upstream: httpx.URL, request: Incoming, client: Connection
    ) -> None:
        """Relay a call that is not to a model's API, and keep nothing of it."""
        reply = None
        try:
            _check_forwardable(request)
            url = beneath(upstream, request.target)
            async with self._caller.call(
                request.method, url, request.headers, request.body
            ) as reply:
                client.start(reply.status, reply.headers)
                await reply.copy(client.send)
            client.finish()
        except StreamdoctorError as error:
            if reply is None:
                client.refuse(502, request.path, str(error))

    def _reuse(self, script: Script, request: Incoming, client: Connection, mark: Headers) -> None:
        self.reused += 1
        if self._for_probe:
            self.secrets |= public_request(
                request.method, request.target, request.headers, request.body, keep_body=False
            )[1]
        say(f"served {script.trace.source}")
        client.start(script.response.status, for_replay(script.response.headers) + mark)
        for _, data in script.chunks:
            client.put(data)
        client.finish()

    def _begin(self, request: Incoming, url: httpx.URL) -> tuple[Recording, frozenset[str]]:
        public, secrets = public_request(
            request.method, str(url), request.headers, request.body, keep_body=self._keep_bodies
        )
        if self._for_probe:
            self.secrets |= secrets
        return self._folder.begin(public, secrets), secrets

    def _refuse(self, status: int, message: str, request: Incoming, client: Connection) -> None:
        self.failed += 1
        say(f"error: {message}")
        client.refuse(status, request.path, message)

    def _warn_of_surprises(self, url: httpx.URL, reply: Reply) -> None:
        if reply.status == 404 and "/v1/v1/" in url.path:
            say("warning: the path has /v1 twice; leave it off --upstream")
        if (coding := dict(reply.headers).get("content-encoding", "identity")) != "identity":
            say(f"warning: the upstream sent {coding} unasked; the body is kept undecoded")


def _check_forwardable(request: Incoming) -> None:
    is_signed = request.header("authorization").startswith("AWS4-")
    if (is_signed or "X-Amz-Signature=" in request.target) and not request.origin:
        raise StreamdoctorError(
            "a request signed with AWS SigV4 cannot be recorded: the signature covers the proxy's "
            "address, so AWS would refuse it; use `record -- COMMAND` with no --upstream and no "
            "endpoint variable, or set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key"
        )
    if request.header("upgrade").lower() == "websocket":
        raise StreamdoctorError(
            "a WebSocket cannot be recorded; give that client the provider's own address"
        )
