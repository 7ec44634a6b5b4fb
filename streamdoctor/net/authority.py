"""A certificate authority for one run. Its key is in memory alone."""

import ssl


class Authority:
    def __init__(self) -> None:
        import trustme

        self._authority = trustme.CA(organization_name="streamdoctor")
        self._contexts: dict[str, ssl.SSLContext] = {}

    @property
    def certificate(self) -> bytes:
        """In PEM, for a client to trust."""
        return self._authority.cert_pem.bytes()

    def context_for(self, host: str) -> ssl.SSLContext:
        """The server's side of TLS. Raises ValueError if `host` is no name or address."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._authority.issue_cert(host).configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]
