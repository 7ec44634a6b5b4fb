"""Redirecting a call to a model's API to streamdoctor, when its address is fixed in the program.

It is done in the HTTP client, where the path is known before anything connects. So every other
call goes on exactly as it would have, and a call that is redirected needs no certificate.
"""

import copy
import functools
import json
import os
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from . import ORIGIN_HEADER, REDIRECT_VARIABLE, UNTUNNELLED_VARIABLE, guard, log
from .model_calls import is_model_call
from .patching import replace_method, set_variables

_TWIN = "_streamdoctor_twin"


def leave_tunnel() -> None:
    """Put back the variables that redirect a program with no probe through HTTPS_PROXY."""
    set_variables(json.loads(os.environ.pop(UNTUNNELLED_VARIABLE, "{}")))


def _redirected(method: str, url: str) -> str | None:
    """The URL to call in place of this one, if any."""
    base = os.environ.get(REDIRECT_VARIABLE)
    if not base or not log.options:
        return None
    parts = urlsplit(url)
    if not is_model_call(method, parts.path) or parts.username:
        return None
    if parts.scheme not in ("https", "http") or parts.netloc == urlsplit(base).netloc:
        return None
    base = base.replace("{origin}", f"{parts.scheme}/{parts.netloc}")
    must_ask = _is_recording() or guard.is_local(parts.hostname or "")
    if must_ask and not _is_taken(base, f"{parts.scheme}://{parts.netloc}"):
        return None
    query = f"?{parts.query}" if parts.query else ""
    return base + parts.path + query


def _is_recording() -> bool:
    return bool(log.options and not log.options.content)


@functools.cache
def _is_taken(base: str, origin: str) -> bool:
    """Ask streamdoctor whether to redirect the calls that are meant for this origin.

    It declines a server of the program's own, and a host that it could not record.
    """
    import socket

    parts = urlsplit(base)
    with socket.create_connection(("127.0.0.1", parts.port or 0)) as connection:
        question = f"OPTIONS {parts.path}/ HTTP/1.0\r\n{ORIGIN_HEADER}: {origin}\r\n\r\n"
        connection.sendall(question.encode())
        with connection.makefile("rb") as reply:
            return b" 200 " in reply.readline()


def _redirect_port() -> int | None:
    return urlsplit(os.environ.get(REDIRECT_VARIABLE, "")).port


def _needs_its_proxy(has_proxy: object) -> bool:
    """The recorder knows of a proxy in the environment, and not of one in the program's code."""
    if not has_proxy or not _is_recording():
        return False
    return not any(name.lower() in ("https_proxy", "all_proxy") for name in os.environ)


def _divert(owner: Any, name: str, instead: Callable[..., Callable[[], Any] | None]) -> None:
    """`instead` gets the method and its arguments, and returns another call to make, or None."""
    original = getattr(owner, name, None)
    if not original or not os.environ.get(REDIRECT_VARIABLE):
        return

    def chosen(args: Any, kwargs: Any) -> Callable[[], Any]:
        try:
            call = instead(original, *args, **kwargs)
        except Exception:  # Arguments that the client will reject, or a version that differs.
            call = None
        return call or functools.partial(original, *args, **kwargs)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return chosen(args, kwargs)()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await chosen(args, kwargs)()

    replace_method(owner, name, plain, awaited)


def patch_httpcore(httpcore: Any) -> None:
    def readdress(original: Any, pool: Any, request: Any) -> None:
        has_proxy = getattr(pool, "_proxy_url", None) or getattr(pool, "_proxy", None)
        url = _redirected(request.method.decode(), bytes(request.url).decode())
        if url and not pool._uds and not _needs_its_proxy(has_proxy):
            request.url = httpcore.URL(url)

    def connect_directly(kind: Any, original: Any, pool: Any, origin: Any) -> Any:
        if (origin.host, origin.port) != (b"127.0.0.1", _redirect_port()):
            return None
        if not (getattr(pool, "_proxy_url", None) or getattr(pool, "_proxy", None)):
            return None
        return functools.partial(kind, origin, keepalive_expiry=pool._keepalive_expiry)

    _divert(httpcore.ConnectionPool, "handle_request", readdress)
    _divert(getattr(httpcore, "AsyncConnectionPool", None), "handle_async_request", readdress)
    for prefix in ("", "Async"):
        direct = functools.partial(connect_directly, getattr(httpcore, f"{prefix}HTTPConnection"))
        for name in ("ConnectionPool", "HTTPProxy", "SOCKSProxy"):
            _divert(getattr(httpcore, prefix + name, None), "create_connection", direct)


def patch_urllib3(pools: Any) -> None:
    def use_twin(original: Any, pool: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        usual_port = 443 if pool.scheme == "https" else 80
        redirected = _redirected(method, f"{pool.scheme}://{host}:{pool.port or usual_port}{url}")
        if not redirected or _needs_its_proxy(pool.proxy):
            return None
        port = _redirect_port()
        twin = getattr(pool, _TWIN, None)
        if not twin or twin.port != port:
            twin = pools.HTTPConnectionPool(
                "127.0.0.1", port, timeout=pool.timeout, retries=pool.retries, headers=pool.headers
            )
            setattr(pool, _TWIN, twin)
        target = "/" + redirected.split("/", 3)[3]
        return functools.partial(original, twin, method, target, *args, **kwargs)

    _divert(pools.HTTPConnectionPool, "urlopen", use_twin)


def patch_aiohttp(client: Any) -> None:
    def readdress(original: Any, session: Any, method: str, str_or_url: Any, **kwargs: Any) -> Any:
        redirected = _redirected(method, str(session._build_url(str_or_url)))
        if not redirected or _needs_its_proxy(kwargs.pop("proxy", None)):
            return None
        if getattr(session, "_default_proxy", None) or hasattr(session.connector, "path"):
            return None
        return functools.partial(
            original, session, method, client.URL(redirected, encoded=True), **kwargs
        )

    _divert(client.ClientSession, "_request", readdress)


def patch_urllib(module: Any) -> None:
    def readdress(original: Any, handler: Any, http_class: Any, req: Any, **tls: Any) -> Any:
        redirected = _redirected(req.get_method(), req.full_url)
        if not redirected or _needs_its_proxy(req._tunnel_host):
            return None
        twin = copy.copy(req)
        twin.full_url, twin._tunnel_host = redirected, None
        return functools.partial(original, handler, sys.modules["http.client"].HTTPConnection, twin)

    _divert(module.AbstractHTTPHandler, "do_open", readdress)
