"""The browser of one instance of a service, which runs in that instance's sandbox."""

import asyncio
import contextlib
import time
from functools import partial

from playwright.async_api import BrowserContext, Error, async_playwright

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.net.forwarding import forwarding
from streamdoctor.subjects import children, process
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.service.browser import chromium
from streamdoctor.subjects.service.browser.page import Asking, PageSession, SendBy
from streamdoctor.subjects.service.browser.proxy import SocksProxy
from streamdoctor.subjects.service.host import free_port
from streamdoctor.subjects.service.http import HttpClient
from streamdoctor.subjects.service.requests import origin_of
from streamdoctor.subjects.workspace import Workspace

_START_SECONDS = 60.0
_POLL_SECONDS = 0.02


class BrowserClient:
    """`path` is Chromium's. `http` has the page's address, and makes any earlier requests."""

    stays_open = True

    def __init__(
        self,
        path: str,
        http: HttpClient,
        program: Program,
        workspace: Workspace,
        running: process.Running,
    ) -> None:
        self.ways: list[SendBy] = ["Enter", "button", "Control+Enter"]
        self._path, self._http = path, http
        self._selector = program.through.input if program.through else None
        self._workspace, self._access, self._running = workspace, program.access, running
        self._proxy = SocksProxy(workspace.connect, self._may_reach)
        self._stack = contextlib.AsyncExitStack()
        self._is_first_context_taken = False

    async def start(self) -> None:
        workspace, port = self._workspace, free_port()
        listener = workspace.listen("127.0.0.1", 0)
        proxy_port = listener.getsockname()[1]
        self._stack.enter_context(forwarding(listener, self._proxy.server_for))
        folder = workspace.scratch / "browser"
        folder.mkdir()
        is_in_sandbox = workspace.sandbox is not None
        command = chromium.command(
            self._path, folder, port, proxy_port, is_in_sandbox=is_in_sandbox
        )
        log = self._stack.enter_context((folder / "output").open("wb"))
        start = partial(workspace.start, command, chromium.environment(folder))
        child = self._stack.enter_context(process.started(start, (log, log), [self._running]))
        playwright = await self._stack.enter_async_context(async_playwright())
        if not await self._has_come_up(child, port):
            said = (folder / "output").read_text(errors="replace").strip().rpartition("\n")[2]
            raise StreamdoctorError(f"{command[0]} did not start: {printable(shorten(said, 200))}")
        if workspace.has_own_network:
            port = workspace.way_in(("127.0.0.1", port))
        try:
            self._browser = await playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")
        except Error as error:
            why = error.message.splitlines()[0]
            raise StreamdoctorError(f"cannot drive {command[0]}: {why}") from None
        self._stack.push_async_callback(self._disconnect)

    async def _disconnect(self) -> None:
        """Playwright would else leave a temporary folder behind."""
        with contextlib.suppress(Error):
            await self._browser.close()

    async def find_more_ways(self) -> None:
        """They are all known."""

    def session(self, *, splits_reads: bool) -> PageSession:
        asking = Asking(
            page=self._http.ways[0],
            selector=self._selector,
            send_by=self.ways[0],
            splits_reads=splits_reads,
        )
        http, is_busy = self._http.session(), self._workspace.is_busy
        return PageSession(asking, http, self._open_context, self._close_context, is_busy)

    def cut(self) -> None:
        self._proxy.cut()

    async def stop(self) -> None:
        await self._stack.aclose()
        await self._http.stop()

    async def _has_come_up(self, child: children.Child, port: int) -> bool:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and child.wait(1e-4) is None:
            with contextlib.suppress(OSError), self._workspace.connect(("127.0.0.1", port), 1):
                return True
            await asyncio.sleep(_POLL_SECONDS)
        return False

    async def _open_context(self) -> BrowserContext:
        """Use the first context when it is free, since only that keeps compiled scripts."""
        if self._is_first_context_taken:
            return await self._browser.new_context()
        self._is_first_context_taken = True
        return self._browser.contexts[0]

    async def _close_context(self, context: BrowserContext) -> None:
        if context is not self._browser.contexts[0]:
            await context.close()
            return
        self._is_first_context_taken = False
        await context.clear_cookies()
        control = await context.new_cdp_session(context.pages[0])
        origin = origin_of(self._http.url)
        stores = "local_storage,indexeddb,service_workers,cache_storage"
        await control.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": stores})
        await control.detach()

    def _may_reach(self, host: str, port: int) -> bool:
        named = ((server.host, server.port) for server in self._access.servers)
        return self._access.has_real_network or (host, port) in named
