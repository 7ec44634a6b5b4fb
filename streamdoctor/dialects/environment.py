"""The environment variables through which an unchanged program is pointed at a local server."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from streamdoctor.dialects.registry import APIS, BY_NAME
from streamdoctor.probes.python.masking import DUMMY_KEY

# Names or patterns, parted by commas, of variables that must reach a program as they are.
LEAVE_VARIABLE = "STREAMDOCTOR_LEAVE"
# The one that most programs read comes first, since `serve` prints them in this order.
VARIABLES = sorted(
    (variable for api in APIS for variable in api.variables),
    key=lambda variable: variable.name != "OPENAI_BASE_URL",
)

_KEYS = tuple(names for api in APIS for names in api.keys)
_AZURE_ADDRESSES = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY")
# `--upstream` takes these over even when they are unset, with those that have a usual address.
_ALWAYS_FORWARDED = (
    "OPENAI_API_BASE",
    "AZURE_OPENAI_ENDPOINT",
    "GOOGLE_VERTEX_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def base_urls(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    harmless = (each for each in VARIABLES if not each.is_exclusive or environ.get(each.name))
    return {variable.name: url + variable.suffix for variable in harmless}


def forwarding_environment(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """For one upstream that the user chose. Another vendor's client goes there only if asked."""
    names = [
        variable.name
        for variable in VARIABLES
        if variable.origin or variable.name in _ALWAYS_FORWARDED or environ.get(variable.name)
    ]
    addresses = _harmless_base_urls(url, environ)
    return allowed({name: addresses[name] for name in names if name in addresses}, environ)


def stand_in_environment(
    url: str, environ: Mapping[str, str], providers: Collection[str | None] = ()
) -> dict[str, str]:
    """What to add to `environ` so that a program calls `url`, and needs no key to do so.

    A program may choose its provider by the keys that it finds. So it gets no dummy key if it has
    one for each of the `providers` that are served.
    """
    added = _harmless_base_urls(url, environ) | no_proxy(environ)
    if not providers or not all(_has_key(provider, environ) for provider in providers):
        added |= {names[0]: DUMMY_KEY for names in _KEYS if not any(map(environ.get, names))}
    elif environ.get("OPENAI_API_KEY") and not any(
        map(environ.get, _AZURE_ADDRESSES + _AZURE_KEYS)
    ):
        added = {name: value for name, value in added.items() if name not in _AZURE_ADDRESSES}
    return allowed(added | api_type(added, environ), environ)


def api_type(added: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """openai's module-level client raises if it finds Azure's variables beside its own key."""
    if "OPENAI_API_TYPE" in environ or "AZURE_OPENAI_ENDPOINT" not in added:
        return {}
    is_azure = any(map(environ.get, _AZURE_ADDRESSES + _AZURE_KEYS))
    return {
        "OPENAI_API_TYPE": "azure" if is_azure and not environ.get("OPENAI_API_KEY") else "openai"
    }


def allowed(added: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Without the variables that the user asked to have left alone."""
    patterns = environ.get(LEAVE_VARIABLE, "").replace(",", " ").split()
    return {
        name: value
        for name, value in added.items()
        if not any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _harmless_base_urls(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    addresses = base_urls(url, environ)
    has_openai = environ.get("OPENAI_BASE_URL") or environ.get("OPENAI_API_KEY")
    if environ.get("AZURE_OPENAI_ENDPOINT") and not has_openai:
        # Node's AzureOpenAI throws if it is given an endpoint while this is set.
        del addresses["OPENAI_BASE_URL"]
    return addresses


def _has_key(provider: str | None, environ: Mapping[str, str]) -> bool:
    """The provider's own key is the first that its API lists."""
    apis = (each.api for each in BY_NAME.values() if each.provider == provider)
    return any(any(map(environ.get, api.keys[0])) for api in apis if api and api.keys)


def no_proxy(environ: Mapping[str, str], direct: Collection[str] = ()) -> dict[str, str]:
    """Keep calls to loopback and to `direct` away from any proxy. Clients read either spelling."""
    listed = f"{environ.get('no_proxy', '')},{environ.get('NO_PROXY', '')}".split(",")
    hosts = [host for host in map(str.strip, listed) if host]
    # A star is a wildcard only where it stands alone.
    value = "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, *_LOOPBACK, *direct]))
    return {"NO_PROXY": value, "no_proxy": value}
