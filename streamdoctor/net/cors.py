"""The headers that let a page on this machine call the stand-in. No other site's page may."""

from urllib.parse import urlsplit

from streamdoctor.net.ports import is_loopback
from streamdoctor.net.server import Incoming


def for_response(request: Incoming) -> list[tuple[str, str]]:
    origin = request.header("origin")
    try:
        host = urlsplit(origin).hostname
    except ValueError:
        return []
    if not (host and is_loopback(host)):
        return []
    return [("access-control-allow-origin", origin), ("access-control-expose-headers", "*")]


def for_preflight(request: Incoming) -> list[tuple[str, str]]:
    if not (allowed := for_response(request)):
        return []
    return [
        *allowed,
        ("access-control-allow-methods", request.header("access-control-request-method")),
        ("access-control-allow-headers", request.header("access-control-request-headers")),
    ]
