"""An HTTP client for a Python SDK, which opens no socket."""


class Replying:
    """Answers every request with `body`, so that one client, which is slow to make, serves all."""

    url = "http://127.0.0.1:9"

    def __init__(self, httpx, content_type="text/event-stream"):
        """`httpx` is the module that the SDK is built on: httpx or httpx2."""
        self.body = b""
        self._httpx = httpx
        self.transport = httpx.MockTransport(
            lambda _: httpx.Response(200, headers={"content-type": content_type}, content=self.body)
        )

    def client(self):
        return self._httpx.Client(transport=self.transport, trust_env=False)


def at(value, *path):
    """An SDK may build its objects unchecked, so any field may be absent."""
    for name in path:
        value = getattr(value, name, None)
    return value
