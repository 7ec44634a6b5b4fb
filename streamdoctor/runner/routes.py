"""Where a recorded program's calls would have gone without the proxy."""

from collections.abc import Mapping
from dataclasses import replace

import httpx

from streamdoctor.dialects.api import Variable
from streamdoctor.net.server import Incoming
from streamdoctor.net.upstream import origin, parse_url


def route_of(variable: Variable, environ: Mapping[str, str]) -> tuple[httpx.URL, str] | None:
    """Split the address that the user set into an upstream and what follows it.

    The path stays with the program, since some SDKs decide by it what to add.
    """
    if value := environ.get(variable.name, "").strip():
        url = parse_url(variable.address(value), variable.name)
        rest = url.raw_path.decode()
        if not value.endswith("/"):
            rest = rest.removesuffix("/")
        return url.copy_with(raw_path=b"/"), rest
    return None


def as_sent_directly(variable: Variable, upstream: httpx.URL, request: Incoming) -> Incoming:
    """The request with the prefix that its client adds only to the official address."""
    if origin(upstream) == variable.origin:
        for start, prefix in variable.official_prefixes:
            if request.path.startswith(start):
                return replace(request, target=prefix + request.target)
    return request
