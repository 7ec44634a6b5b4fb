"""The environment variables through which an unchanged program is pointed at a local server."""

import re
from collections.abc import Mapping
from typing import NamedTuple

DUMMY_KEY = "streamdoctor-dummy-key"

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_KEYS = (
    ("OPENAI_API_KEY",),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ("CO_API_KEY",),
    # Not a bearer token, which botocore refuses to send over plain HTTP.
    ("AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
    ("AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"),
)


class Provider(NamedTuple):
    variable: str
    # Where its SDK goes when the variable is unset. None: that depends on the account.
    origin: str | None
    # What its SDK expects the variable to hold after the origin.
    suffix: str = ""
    # The port that its SDK assumes when the variable has no scheme. None: it needs a scheme.
    bare_port: int | None = None

    def address(self, value: str) -> str:
        """A value of the variable, as the URL that its SDK takes it for."""
        if self.bare_port is None or "://" in value:
            return value
        authority, slash, path = value.partition("/")
        if not re.search(r":\d+$", authority):
            authority += f":{self.bare_port}"
        return f"http://{'127.0.0.1' if authority[0] == ':' else ''}{authority}{slash}{path}"


PROVIDERS = (
    Provider("OPENAI_BASE_URL", "https://api.openai.com", "/v1"),
    Provider("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    Provider("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
    Provider("CO_API_URL", "https://api.cohere.com"),
    Provider("OLLAMA_HOST", "http://127.0.0.1:11434", bare_port=11434),
    Provider("OPENAI_API_BASE", None, "/v1"),
    Provider("AZURE_OPENAI_ENDPOINT", None),
    Provider("GOOGLE_VERTEX_BASE_URL", None),
    Provider("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", None),
)


def base_urls(url: str) -> dict[str, str]:
    return {provider.variable: url + provider.suffix for provider in PROVIDERS}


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
