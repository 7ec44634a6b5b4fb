"""One user's tab: finding the text box, asking there, and reading what the page shows."""

import asyncio
import base64
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, ElementHandle, Error, Page, Request

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.observation import Fact
from streamdoctor.model.services import PAGE_TYPE, PageSeen
from streamdoctor.model.showing import collapsed
from streamdoctor.net.ports import is_loopback, port_of
from streamdoctor.probes.python import masking
from streamdoctor.subjects.quiet import Quiet
from streamdoctor.subjects.service.clients import ServiceReply
from streamdoctor.subjects.service.http import HttpSession
from streamdoctor.subjects.service.requests import MARKER, PROMPT, ServiceRequest, origin_of

SendBy = Literal["Enter", "button", "Control+Enter"]

_SCRIPT = (files(__package__) / "page.js").read_text("utf-8")
_POLL_SECONDS = 0.05
# How long a quiet page has to put up its text box, and to attach its handlers to it.
_BOX_SECONDS, _READY_SECONDS = 5.0, 0.05
# A change in a frame, a shadow tree or a text box is noticed only after this long.
_UNWATCHED_MILLISECONDS = 400
_MOST_ERRORS = 5


@dataclass(frozen=True, kw_only=True)
class Asking:
    """How to ask in a page."""

    page: ServiceRequest
    # The text box's selector. With None, it is looked for.
    selector: str | None
    send_by: SendBy
    splits_reads: bool


class PageSession:
    """`open_context` gives a browser with no cookies or storage, until `close_context`."""

    def __init__(
        self,
        asking: Asking,
        http: HttpSession,
        open_context: Callable[[], Awaitable[BrowserContext]],
        close_context: Callable[[BrowserContext], Awaitable[None]],
        is_busy: Callable[[], bool],
    ) -> None:
        self._asking, self._http, self._is_busy = asking, http, is_busy
        self._open_context, self._close_context = open_context, close_context
        self._context: BrowserContext | None = None
        self._page: Page | None = None
        self._lines_before = Counter[str]()
        self._errors: list[str] = []
        self._unreached: list[str] = []

    async def ask(self, marker: str, reply: ServiceReply) -> None:
        try:
            page = self._page or await self._open(marker, reply)
            box = page and await self._text_box(page, reply)
            if not (page and box):
                return
            self._lines_before = Counter((await _text_of(page)).splitlines())
            self._errors.clear()
            await box.fill(PROMPT.replace(MARKER, marker))
            await self._send(page, box)
            reply.status, reply.content_type, reply.is_asked = 200, PAGE_TYPE, True
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                with contextlib.suppress(Error):  # The page may be on its way to another address.
                    await page.evaluate(f"window.streamdoctor.changed({_UNWATCHED_MILLISECONDS})")
                await self._read(page, reply)
        except Error as error:
            reply.ending = "cut"
            reply.obstacle = f"the browser failed: {error.message.splitlines()[0]}"

    async def hang_up(self) -> None:
        page, self._page = self._page, None
        if page:
            with contextlib.suppress(Error):
                await page.close()

    async def facts(self, reply: ServiceReply) -> list[Fact]:
        if not (self._page and reply.is_asked):
            return []
        seen = PageSeen(errors=tuple(self._errors[:_MOST_ERRORS]))
        with contextlib.suppress(Error, TimeoutError):
            async with asyncio.timeout(_BOX_SECONDS):
                await self._read(self._page, reply)
                ran = await self._page.evaluate("window.streamdoctor.ranHtml")
                seen = seen.replace(has_run_html=bool(ran))
                seen = seen.replace(screenshot=await _screenshot_of(self._page))
        return [seen]

    async def end(self) -> None:
        await self.hang_up()
        context, self._context = self._context, None
        if context:
            with contextlib.suppress(Error):
                await self._close_context(context)

    async def _open(self, marker: str, reply: ServiceReply) -> Page | None:
        if not (self._context or await self._http.prepare(marker, reply)):
            return None
        url, headers, _ = self._http.filled(self._asking.page)
        origin = origin_of(url)
        if self._context is None:
            self._context = await self._open_context()
            cookies = self._http.cookies.items()
            await self._context.add_cookies(
                [{"name": name, "value": value, "url": origin} for name, value in cookies]
            )
        page = self._page = await self._context.new_page()
        page.on("pageerror", lambda error: self._errors.append(f"{error.name}: {error.message}"))
        page.on("requestfailed", self._note_failure)
        await page.add_init_script(_SCRIPT)
        given = {name: v for name, v in headers.items() if name not in ("cookie", "content-type")}
        if given:
            # They may hold a key, which no other host is to get.
            await page.route(
                lambda address: origin_of(address) == origin,
                lambda route: route.continue_(headers=route.request.headers | given),
            )
        response = await page.goto(url, timeout=0)
        if response and not response.ok:
            reply.status, reply.ending = response.status, "complete"
            reply.obstacle = f"its page was answered HTTP {response.status}"
            await self.hang_up()
            return None
        if self._asking.splits_reads:
            await page.evaluate("window.streamdoctor.splitReads()")
        return page

    async def _text_box(self, page: Page, reply: ServiceReply) -> ElementHandle | None:
        """Wait until there is one and the page is at rest, since a script may yet replace it."""
        waited, rested = Quiet(self._is_busy), Quiet(self._is_busy)
        while waited.seconds < _BOX_SECONDS:
            if not (box := await self._find_box(page)):
                rested.reset()
            elif rested.seconds >= _READY_SECONDS:
                return box
            await asyncio.sleep(_POLL_SECONDS)
            waited.tick()
            rested.tick()
        shown = shorten(collapsed(await _text_of(page)), 200)
        lack = f"nothing that matches `{self._asking.selector}`"
        if not self._asking.selector:
            lack = "no text box that could be found (name it with --input)"
        reply.ending = "complete"
        reply.obstacle = f"its page has {lack}, and shows `{shown}`"
        if hosts := self._hosts():
            reply.obstacle += f"; it was kept from {hosts[0]}, so add --reach {hosts[0]}"
        return None

    async def _find_box(self, page: Page) -> ElementHandle | None:
        for frame in page.frames:
            if self._asking.selector:
                try:
                    box = await frame.query_selector(self._asking.selector)
                except Error as error:
                    if "selector" in error.message:
                        raise StreamdoctorError(
                            f"--input: {error.message.splitlines()[0]}"
                        ) from None
                    continue
                if box and await box.is_visible() and await box.is_enabled():
                    return box
                continue
            with contextlib.suppress(Error):  # The frame may be on its way to another address.
                found = await frame.evaluate_handle("window.streamdoctor.textBox()")
                if box := found.as_element():
                    return box
        return None

    async def _send(self, page: Page, box: ElementHandle) -> None:
        if self._asking.send_by != "button":
            await page.keyboard.press(self._asking.send_by)
            return
        # Some pages take in the text only as the box is left, and enable their button then.
        await box.evaluate("box => box.blur()")
        await asyncio.sleep(_POLL_SECONDS)
        await box.evaluate("box => window.streamdoctor.sendButton(box)?.click()")

    async def _read(self, page: Page, reply: ServiceReply) -> None:
        """The reply is the lines that were not there before the question."""
        before, new = self._lines_before.copy(), []
        for line in (await _text_of(page)).split("\n"):
            before[line] -= 1
            if before[line] < 0:
                new.append(line)
        reply.body[:] = "\n".join(new).encode(errors="replace")

    def _note_failure(self, request: Request) -> None:
        host = urlsplit(request.url).hostname
        if host and not is_loopback(host):
            self._unreached.append(f"{host}:{port_of(request.url)}")

    def _hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._unreached))


async def _text_of(page: Page) -> str:
    texts = []
    for frame in page.frames:
        try:
            texts.append(str(await frame.evaluate("window.streamdoctor?.text() ?? ''")))
        except Error:
            if page.is_closed():
                raise
    return "\n".join(texts)


async def _screenshot_of(page: Page) -> str | None:
    """Return a JPEG in base 64, unless the page shows a credential, which a picture cannot mask."""
    values = await page.evaluate("[...document.querySelectorAll('input')].map(box => box.value)")
    shown = " ".join([await _text_of(page), *map(str, values)])
    if masking.masked_text(shown) != shown:
        return None
    picture = await page.screenshot(type="jpeg", quality=50, caret="initial")
    return base64.b64encode(picture).decode()
