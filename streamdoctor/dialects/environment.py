"""The environment variables through which an unchanged program is pointed at a local server."""

from collections.abc import Mapping

from streamdoctor.dialects.registry import APIS

DUMMY_KEY = "streamdoctor-dummy-key"
# The one that most programs read comes first, since `serve` prints them in this order.
VARIABLES = sorted(
    (variable for api in APIS for variable in api.variables),
    key=lambda variable: variable.name != "OPENAI_BASE_URL",
)

_KEYS = tuple(names for api in APIS for names in api.keys)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def base_urls(url: str) -> dict[str, str]:
    return {variable.name: url + variable.suffix for variable in VARIABLES}


def stand_in_environment(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environ` so that a program calls `url`, and needs no key to do so."""
    keys = {names[0]: DUMMY_KEY for names in _KEYS if not any(map(environ.get, names))}
    return base_urls(url) | keys | no_proxy(environ)


def no_proxy(environ: Mapping[str, str]) -> dict[str, str]:
    """Keep calls to loopback away from the user's HTTP proxy. Clients read either spelling."""
    listed = f"{environ.get('no_proxy', '')},{environ.get('NO_PROXY', '')}".split(",")
    hosts = [host for host in map(str.strip, listed) if host]
    # A star is a wildcard only where it stands alone.
    value = "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, *_LOOPBACK]))
    return {"NO_PROXY": value, "no_proxy": value}
