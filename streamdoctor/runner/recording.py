"""The two ways to run the proxy: standing, and around a command."""

import asyncio
import contextlib
import os
import re
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from streamdoctor.dialects import environment
from streamdoctor.dialects.api import Variable
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import plural
from streamdoctor.net import signals
from streamdoctor.net.authority import Authority
from streamdoctor.net.interception import Interceptor
from streamdoctor.net.notices import say
from streamdoctor.net.proxy import Proxy
from streamdoctor.net.recorder import Folder
from streamdoctor.net.server import Connection, Handler, Incoming, bind, serving, url_of
from streamdoctor.net.upstream import Caller, origin
from streamdoctor.probes import node
from streamdoctor.probes.python import REDIRECT_VARIABLE
from streamdoctor.runner import routes
from streamdoctor.runner.existing_recordings import ExistingRecordings
from streamdoctor.storage import scratch
from streamdoctor.storage.facts import read_log
from streamdoctor.storage.recording import append_facts
from streamdoctor.storage.redact import public_url, scrub
from streamdoctor.storage.upgrade import VERSION_FACT
from streamdoctor.subjects import attaching, children, process, tunnelling

_OPEN_FILES = 10_240
_GRACE_SECONDS = 0.5
_CLEANUP_SECONDS = 5.0
# With these, curl and wget ignore the variables that name the run's authority.
_OWN_TRUST = re.compile(r"--(cacert|ca-certificate|pinnedpubkey)\b")


@dataclass(frozen=True, kw_only=True)
class Session:
    folder: Folder
    upstream: httpx.URL | None
    keep_bodies: bool
    # What the folder held, if it is to answer what it can (`reuses`) or to be pruned.
    earlier: ExistingRecordings | None = None
    reuses: bool = False
    prunes: bool = False

    @contextlib.asynccontextmanager
    async def proxy(self, *, for_probe: bool = False) -> AsyncIterator[Proxy]:
        recorded = self.earlier.answer if self.earlier and self.reuses else None
        with self.folder:
            async with Caller() as caller:
                yield Proxy(
                    self.folder,
                    caller,
                    keep_bodies=self.keep_bodies,
                    for_probe=for_probe,
                    recorded=recorded,
                )

    def conclude(self, proxy: Proxy) -> None:
        folder = self.folder
        reused = f"; {plural(proxy.reused, 'call')} served from it" if proxy.reused else ""
        lost = f"; {folder.failures:,} could not be written in full" if folder.failures else ""
        say(f"{plural(folder.recorded, 'recording')} in {folder.path}{reused}{lost}")

    def prune(self, proxy: Proxy, code: int) -> None:
        """After a run that stopped short, a recording that went unused may still be needed."""
        if not (self.earlier and self.prunes):
            return
        if code or proxy.was_interrupted:
            say("nothing is pruned, since the command failed or was interrupted")
        elif proxy.failed or self.folder.failures or not proxy.calls:
            say("nothing is pruned, since a call was not recorded whole, or none was made")
        else:
            self.earlier.prune()


async def stand(session: Session, host: str, port: int) -> int:
    """Record until asked to stop. Returns the exit code."""
    assert session.upstream
    _allow_many_files()
    with bind(host, port) as listener:
        url = url_of(listener)
        if origin(session.upstream).replace("//localhost:", "//127.0.0.1:") == url:
            raise StreamdoctorError("--upstream is the proxy's own address")
        greeting = f"listening on {url}, recording {public_url(str(session.upstream))}"
        async with (
            session.proxy() as proxy,
            serving(listener, partial(proxy.relay, session.upstream)),
        ):
            await signals.stopped(lambda: say(f"{greeting}; Ctrl-C stops"))
    session.conclude(proxy)
    return 2 if session.folder.failures else 0


async def wrap(session: Session, command: Sequence[str], *, probe: bool) -> int:
    """Record the calls that a command makes. Returns its code, or 2 if a recording was lost."""
    with contextlib.ExitStack() as cleanup:
        folder = _scratch_folder(cleanup)
        facts_path = folder / "facts.jsonl" if folder and probe else None
        environ = dict(os.environ)
        if facts_path:
            environ |= process.probe_environment(facts_path, allow_network=True, content=False)
            environ |= environment.allowed(node.variables(os.environ), os.environ)
        async with session.proxy(for_probe=probe) as proxy, contextlib.AsyncExitStack() as servers:
            addresses = await _open_routes(session, proxy, servers)
            if folder and not session.upstream:
                has_tunnel = _can_tunnel(command, probe=probe)
                environ |= await _intercept(session, proxy, servers, folder, has_tunnel=has_tunnel)
            if addresses or any(name.lower().endswith("_proxy") for name in environ):
                environ |= environment.no_proxy(os.environ)
            if facts_path:
                command, environ = attaching.attached(command, environ, facts_path.parent)
            code = await _run(command, environ | addresses, proxy)
        if facts_path:
            _keep_facts(session.folder, facts_path, code, proxy.secrets)
    if proxy.calls:
        session.conclude(proxy)
    else:
        say(
            "warning: no call was seen, so nothing was recorded; if the program made one, export "
            "the variable from which it takes its provider's address, such as OPENAI_BASE_URL, "
            "or point it at `record --listen`"
        )
    session.prune(proxy, code)
    return 2 if code == 0 and session.folder.failures else code


async def _open_routes(
    session: Session, proxy: Proxy, servers: contextlib.AsyncExitStack
) -> dict[str, str]:
    """Listen for `--upstream`, or for each address that the user set. Return the variables."""

    async def listen(handler: Handler) -> str:
        listener = bind("127.0.0.1", 0)
        await servers.enter_async_context(serving(listener, handler))
        return url_of(listener)

    async def relay(
        variable: Variable, upstream: httpx.URL, request: Incoming, client: Connection
    ) -> None:
        await proxy.relay(upstream, routes.as_sent_directly(variable, upstream, request), client)

    if session.upstream:
        url = await listen(partial(proxy.relay, session.upstream))
        return environment.forwarding_environment(url, os.environ)
    addresses = {}
    for variable in environment.VARIABLES:
        try:
            route = routes.route_of(variable, os.environ)
        except StreamdoctorError as error:
            say(f"warning: {error}, so calls to it are not recorded")
            continue
        if route:
            upstream, rest = route
            addresses[variable.name] = await listen(partial(relay, variable, upstream)) + rest
    return environment.allowed(addresses, os.environ)


async def _intercept(
    session: Session,
    proxy: Proxy,
    servers: contextlib.AsyncExitStack,
    folder: Path,
    *,
    has_tunnel: bool,
) -> dict[str, str]:
    """Listen for calls to fixed addresses, and return the variables that lead them there."""
    authority = Authority() if has_tunnel else None
    interceptor = Interceptor(proxy, authority, works_offline=session.reuses)
    listener = bind("127.0.0.1", 0)
    tunnel = interceptor.tunnel if authority else None
    await servers.enter_async_context(serving(listener, interceptor.answer, tunnel))
    url = url_of(listener)
    variables = environment.allowed({REDIRECT_VARIABLE: interceptor.redirect_url(url)}, os.environ)
    if authority:
        variables |= tunnelling.variables(
            interceptor.tunnel_url(url), authority.certificate, os.environ, folder
        )
    return variables


def _can_tunnel(command: Sequence[str], *, probe: bool) -> bool:
    """Whether to record through HTTPS_PROXY. A probed Python has no need, and SOCKS is a bar."""
    proxies = (value for name, value in os.environ.items() if name.lower().endswith("_proxy"))
    has_socks = any(value.startswith("socks") for value in proxies)
    if has_socks or (probe and attaching.starts_python(command)):
        return False
    if option := _OWN_TRUST.search(" ".join(command)):
        say(f"note: the command has {option[0]}, so only a probe records calls at a fixed address")
        return False
    return True


async def _run(command: Sequence[str], environ: Mapping[str, str], proxy: Proxy) -> int:
    received: asyncio.Queue[int] = asyncio.Queue()

    def on_signal(number: int) -> None:
        proxy.note_interrupt()
        received.put_nowait(number)

    with signals.on_stop(on_signal), children.start(command, environ) as child:
        _allow_many_files()
        forwarder = asyncio.create_task(_forward(received, child))
        code = await asyncio.to_thread(child.wait, None)
        forwarder.cancel()
    assert code is not None
    return code if code >= 0 else signals.KILLED_BY - code


async def _forward(received: asyncio.Queue[int], child: children.Child) -> None:
    """Pass on a signal that the child has not had, and kill it if it then does not end."""
    number = await received.get()
    # Ctrl-C at a terminal is the program's to handle, and a second one would break its cleanup.
    while number == signal.SIGINT and _is_in_foreground():
        number = await received.get()
    # The signal may have gone to the whole process group.
    await asyncio.sleep(_GRACE_SECONDS)
    child.send_signal(number)
    await asyncio.sleep(_CLEANUP_SECONDS)
    child.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))


def _is_in_foreground() -> bool:
    """Then the terminal sends Ctrl-C to the child as well."""
    if sys.platform == "win32":
        return True
    with contextlib.suppress(OSError), Path(os.ctermid()).open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _scratch_folder(cleanup: contextlib.ExitStack) -> Path | None:
    try:
        return cleanup.enter_context(scratch.folder())
    except StreamdoctorError as error:
        say(f"warning: the program is not probed: {error}")
        return None


def _keep_facts(folder: Folder, facts_path: Path, code: int, secrets: set[str]) -> None:
    facts = read_log(facts_path)
    if facts and folder.last_stream:
        facts = [VERSION_FACT, *facts, {"what": "run", "exit_code": code}]
        try:
            append_facts(folder.last_stream, _scrubbed(facts, secrets))
        except StreamdoctorError as error:
            folder.fail(error)


def _scrubbed(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, dict):
        return {scrub(key, secrets): _scrubbed(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, secrets) for item in value]
    return scrub(value, secrets) if isinstance(value, str) else value


def _allow_many_files() -> None:
    """A stream takes two sockets and a file, and the usual soft limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
