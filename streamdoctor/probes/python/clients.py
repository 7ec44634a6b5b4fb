"""Where each HTTP client opens, reads and closes a response."""

import functools
import io
import weakref
from collections.abc import Callable
from typing import Any

from . import causes, places, responses
from .patching import observe, quietly
from .responses import Watch, WatchedAsyncReads, WatchedReads

_watches: "weakref.WeakKeyDictionary[Any, Watch]" = weakref.WeakKeyDictionary()
# Closing an httpx transport or an aiohttp connector closes the connections that it lent.
_lent: "weakref.WeakKeyDictionary[Any, weakref.WeakSet[Watch]]" = weakref.WeakKeyDictionary()


def _watch_of(response: Any, *_: object) -> Watch | None:
    return _watches.get(response)


def _on_close(response: Any, *_: object) -> None:
    if watch := _watch_of(response):
        watch.closed()


def _lend(pool: Any, watch: Watch) -> None:
    _lent.setdefault(pool, weakref.WeakSet()).add(watch)


def _on_pool_close(pool: Any, *_: object) -> None:
    cause = causes.current()
    for watch in list(_lent.pop(pool, ())):
        watch.closed("client" if cause == causes.EXPLICIT else cause)


def patch_httpx(httpx: Any) -> None:
    """httpx and httpx2. Transports built on another client are watched through that client."""

    def on_response(response: Any, transport: Any, request: Any) -> None:
        is_async = isinstance(transport, httpx.AsyncHTTPTransport)
        status = response.status_code
        if watch := responses.watch(response.headers, status, request.headers, is_async=is_async):
            _watches[response] = watch
            _lend(transport, watch)
            response.stream = (async_body if is_async else sync_body)(response.stream, watch)

    sync_body = type("WatchedBody", (_SyncBody, httpx.SyncByteStream), {})
    async_body = type("WatchedBody", (_AsyncBody, httpx.AsyncByteStream), {})
    observe(httpx.HTTPTransport, "handle_request", after=on_response)
    observe(httpx.AsyncHTTPTransport, "handle_async_request", after=on_response)
    for name in ("close", "aclose"):
        observe(httpx.Response, name, before=_on_close)
    for name in ("close", "__exit__"):
        observe(httpx.HTTPTransport, name, before=_on_pool_close)
    for name in ("aclose", "__aexit__"):
        observe(httpx.AsyncHTTPTransport, name, before=_on_pool_close)


class _Body:
    def __init__(self, stream: Any, watch: Watch) -> None:
        self.stream = stream
        self.watch = watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _SyncBody(_Body):
    def __iter__(self) -> WatchedReads:
        return WatchedReads(iter(self.stream), self.watch)

    def close(self) -> None:
        quietly(self.watch.closed)
        self.stream.close()


class _AsyncBody(_Body):
    def __aiter__(self) -> WatchedAsyncReads:
        return WatchedAsyncReads(self.stream.__aiter__(), self.watch)

    async def aclose(self) -> None:
        quietly(self.watch.closed)
        await self.stream.aclose()


def patch_urllib3(module: Any) -> None:
    """urllib3 carries requests and botocore."""
    response_class = module.HTTPResponse
    read_chunked = response_class.read_chunked

    def on_response(_: None, response: Any, *__: object) -> None:
        if watch := responses.watch(response.headers, response.status, {}, is_async=False):
            _watches[response] = watch
            if response.isclosed():
                watch.ended()

    def on_preload_failed(error: BaseException, response: Any, *_: object) -> None:
        if not hasattr(response, "status"):
            return  # Its arguments were wrong.
        if watch := responses.watch(response.headers, response.status, {}, is_async=False):
            watch.failed(error)

    @functools.wraps(read_chunked)
    def watched_read_chunked(response: Any, *args: Any, **kwargs: Any) -> Any:
        reads, watch = read_chunked(response, *args, **kwargs), _watches.get(response)
        return WatchedReads(reads, watch) if watch else reads

    response_class.read_chunked = watched_read_chunked
    _show_finalizer(response_class)
    observe(response_class, "__init__", after=on_response, failed=on_preload_failed)
    for name in ("close", "release_conn"):
        observe(response_class, name, before=_on_close)
    for name in filter(vars(response_class).__contains__, ("read", "read1")):
        _observe_reads(response_class, name, _watch_of, _urllib3_got, lambda _: True)


def _urllib3_got(watch: Watch, data: bytes | None, response: Any) -> None:
    watch.got(len(data or b""))
    if response.isclosed():
        watch.ended()


def _show_finalizer(file_class: Any) -> None:
    """A file's `__del__` is written in C, so its call of `close` would look like the program's."""
    finalize = file_class.__del__

    def __del__(file: Any) -> None:
        finalize(file)

    file_class.__del__ = __del__


def patch_http_client(client: Any) -> None:
    """http.client carries urllib.request. It carries urllib3 too, which is watched by itself."""

    def on_response(response: Any, connection: Any) -> None:
        if any(kind.__module__.startswith("urllib3.") for kind in type(connection).__mro__):
            return
        is_urlopen = any(f.f_globals.get("__name__") == "urllib.request" for f in places.stack())
        opener = "urlopen" if is_urlopen else "getresponse"
        status = response.status
        if watch := responses.watch(response.headers, status, {}, is_async=False, opener=opener):
            _watches[response] = watch
            if response.length == 0:
                watch.ended()

    def find_if_open(response: Any, *_: object) -> Watch | None:
        return None if response.closed else _watches.get(response)

    def got(watch: Watch, result: bytes | int, response: Any) -> None:
        watch.got(result if isinstance(result, int) else len(result))
        if response.isclosed() and response.length:
            # A body that falls short of its Content-Length ends with no exception.
            watch.failed(client.IncompleteRead(b""))
        elif response.isclosed() or response.length == 0:
            watch.ended()

    def got_line(watch: Watch, line: bytes, response: Any) -> None:
        # A line of a chunked body comes through `read`, which has counted it.
        got(watch, b"" if response.chunked else line, response)

    def is_connection_lost(error: BaseException) -> bool:
        return isinstance(error, client.IncompleteRead | ConnectionError)

    def on_chunk_failed(error: BaseException, response: Any) -> None:
        """`readline`, and so a `for` loop, swallows this and ends as if the body were whole."""
        if (watch := _watch_of(response)) and is_connection_lost(error):
            watch.failed(error)

    response_class = client.HTTPResponse
    _show_finalizer(response_class)
    observe(client.HTTPConnection, "getresponse", after=on_response)
    observe(response_class, "close", before=_on_close)
    observe(response_class, "_get_chunk_left", failed=on_chunk_failed)
    for name in ("read", "read1", "readinto"):
        _observe_reads(response_class, name, find_if_open, got, is_connection_lost)
    _observe_reads(response_class, "readline", find_if_open, got_line, is_connection_lost)


def patch_urllib_errors(errors: Any) -> None:
    """On an error status `urlopen` raises, so even a `with` gets no response to close."""

    def on_error(_: None, error: Any, *__: object) -> None:
        if isinstance(error.fp, io.IOBase):
            _on_close(error.fp)

    observe(errors.HTTPError, "__init__", after=on_error)


def patch_aiohttp(aiohttp: Any) -> None:
    """aiohttp frees a connection once the body has arrived, read or not.

    That is left out: it happens only because a replayed body arrives at once.
    """
    # A StreamReader has slots, and takes neither an attribute nor a weak reference.
    readers: dict[int, Watch] = {}

    def on_start(_: object, response: Any, connection: Any) -> None:
        sent = response.request_info.headers
        if watch := responses.watch(response.headers, response.status, sent, is_async=True):
            _watches[response] = readers[id(response.content)] = watch
            _lend(connection._connector, watch)

    def find(reader: Any, *args: Any) -> Watch | None:
        return readers.get(id(reader))

    def find_if_sized(reader: Any, size: int = -1) -> Watch | None:
        return find(reader) if size > 0 else None  # With no size, it calls `readany`.

    def is_connection_lost(error: BaseException) -> bool:
        return isinstance(error, aiohttp.ClientError) and "Timeout" not in type(error).__name__

    reader_class = aiohttp.StreamReader
    observe(reader_class, "__init__", before=lambda reader, *_: readers.pop(id(reader), None))
    observe(aiohttp.ClientResponse, "start", after=on_start)
    observe(aiohttp.BaseConnector, "close", before=_on_pool_close)
    for name in ("close", "release"):
        observe(aiohttp.ClientResponse, name, before=_on_close)
    for name in ("readany", "readchunk", "readuntil"):
        _observe_reads(reader_class, name, find, _aiohttp_got, is_connection_lost)
    _observe_reads(reader_class, "read", find_if_sized, _aiohttp_got, is_connection_lost)


def _aiohttp_got(watch: Watch, result: Any, reader: Any) -> None:
    data = result[0] if isinstance(result, tuple) else result
    watch.got(len(data))
    if not data and reader.at_eof():
        watch.ended()


def _observe_reads(
    owner: Any,
    name: str,
    find: Callable[..., Watch | None],
    got: Callable[[Watch, Any, Any], None],
    releases: Callable[[BaseException], bool],
) -> None:
    def before(*args: Any) -> None:
        if watch := find(*args):
            watch.reading()

    def after(result: Any, *args: Any) -> None:
        if watch := find(*args):
            got(watch, result, args[0])

    def failed(error: BaseException, *args: Any) -> None:
        if watch := find(*args):
            watch.failed(error, releases(error))

    observe(owner, name, before=before, after=after, failed=failed)
