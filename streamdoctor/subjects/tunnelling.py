"""The variables that redirect a program with no probe to streamdoctor, whatever host it calls."""

import contextlib
import json
import ssl
from collections.abc import Mapping
from pathlib import Path

from streamdoctor.dialects.environment import allowed
from streamdoctor.probes.python import UNTUNNELLED_VARIABLE

_NODE_BUNDLE = "NODE_EXTRA_CA_CERTS"
_BUNDLES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", _NODE_BUNDLE)


def variables(
    url: str, certificate: bytes, environ: Mapping[str, str], scratch: Path
) -> dict[str, str]:
    """What to add to `environ`. Each bundle keeps what it trusted, for servers on loopback."""
    import certifi

    added = {"HTTPS_PROXY": url, "https_proxy": url}
    if allowed(added, environ) != added:
        return {}
    usual = environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile or certifi.where()
    bundles: dict[str, Path] = {}
    for name in _BUNDLES:
        # Node adds its bundle to authorities of its own.
        source = environ.get(name) or ("" if name == _NODE_BUNDLE else usual)
        if source not in bundles:
            bundles[source] = scratch / f"authorities-{len(bundles)}.pem"
            bundles[source].write_bytes(certificate + _trusted_in(source))
        added[name] = str(bundles[source])
    added = allowed(added, environ)
    before = {name: environ.get(name) for name in added}
    return added | {UNTUNNELLED_VARIABLE: json.dumps(before)}


def _trusted_in(bundle: str) -> bytes:
    with contextlib.suppress(OSError):
        return Path(bundle).read_bytes()
    return b""
