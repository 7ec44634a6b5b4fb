import asyncio
import json
import select
import socket
import ssl
import stat
import threading
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from struct import pack

import httpx
import pytest
import trustme

from streamdoctor.net.recorder import Folder
from streamdoctor.net.server import bind, serving, url_of
from streamdoctor.runner.recording import Session
from tests.net.parts import (
    ASK,
    CHAT,
    KEY,
    PATIENCE,
    Client,
    Provider,
    Recorded,
    chat_events,
    dead_url,
    ended,
    environment,
    eventually,
    sending,
)

EVENTS = chat_events("Hel", "lo")


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    monkeypatch.setattr("os.environ", environment())


@contextmanager
def proxy_to(upstream, folder, keep_bodies=True):
    session = Session(folder=Folder(folder), upstream=None, keep_bodies=keep_bodies)
    listener, ready, done = bind("127.0.0.1", 0), Future(), Future()

    async def serve():
        async with (
            session.proxy() as proxy,
            serving(listener, partial(proxy.relay, httpx.URL(upstream))),
        ):
            ready.set_result(url_of(listener))
            await asyncio.wrap_future(done)

    with ThreadPoolExecutor(1) as thread:
        served = thread.submit(asyncio.run, serve())
        try:
            yield ready.result(PATIENCE)
        finally:
            done.set_result(None)
            served.result()


@pytest.fixture
def through(tmp_path):
    """Gives a client of a proxy to a provider that answers as told."""
    with ExitStack() as stack:

        def connect(answer, prefix="", tls=None, **options):
            provider = stack.enter_context(Provider(answer, tls))
            url = stack.enter_context(proxy_to(provider.url + prefix, tmp_path, **options))
            client = stack.enter_context(Client(url))
            client.url, client.seen = url, provider.seen
            return client

        yield connect


@pytest.fixture
def first(tmp_path):
    return tmp_path / "001-chat.jsonl"


@pytest.mark.parametrize(
    ("content_type", "chunks"),
    [
        ("text/event-stream", [b"data: \xe2\x80", b"\xa8\r", b"\n\r\n", b"data: \xff\n\n"]),
        ("application/x-ndjson", [b'{"a":1}\n{"a"', b":2}\n"]),
        ("application/json", [b'[{"a":1}', b',\r\n{"a":2}', b"]"]),
        ("application/vnd.amazon.eventstream", [bytes(range(256)), b"\0\0\0\x10"]),
    ],
)
def test_bytes_and_boundaries_reach_the_client_and_the_file(through, first, content_type, chunks):
    client = through(sending(*chunks, content_type=content_type)).ask()
    assert list(client.chunks()) == chunks
    recorded = Recorded(first)
    assert recorded.chunks == chunks
    assert recorded.times == sorted(recorded.times)
    assert recorded.response["headers"]["content-type"] == content_type
    assert (recorded.end["how"], recorded.end["chunks"]) == ("complete", len(chunks))
    assert stat.S_IMODE(first.stat().st_mode) == 0o600


def test_each_chunk_is_on_disk_and_passed_on_before_the_next_is_sent(through, first):
    received = threading.Semaphore(0)

    def answer(exchange):
        exchange.begin()
        for event in EVENTS:
            exchange.put(event)
            received.acquire(timeout=PATIENCE)
        exchange.end()

    for count, _ in enumerate(through(answer).ask().chunks(), 1):
        assert Recorded(first).chunks == EVENTS[:count]
        received.release()
    assert count == len(EVENTS)


def test_a_cut_upstream_is_a_cut_for_the_client(through, first):
    assert through(sending(*EVENTS[:2], then="cut")).ask().until_cut() == EVENTS[:2]
    assert (Recorded(first).chunks, Recorded(first).end["how"]) == (EVENTS[:2], "cut")


def test_a_client_that_leaves_a_silent_stream_ends_the_upstream_call(through, first):
    released = threading.Event()

    def answer(exchange):
        sending(EVENTS[0], then="hold")(exchange)
        released.set()

    client = through(answer).ask()
    next(client.chunks())
    client.socket.close()
    assert released.wait(PATIENCE)
    assert (ended(first).chunks, ended(first).end["how"]) == (EVENTS[:1], "client-left")


def gzipped(chunks):
    packer = zlib.compressobj(wbits=31)
    return [packer.compress(c) + packer.flush(zlib.Z_SYNC_FLUSH) for c in chunks], packer.flush()


def test_gzip_is_not_asked_for_but_is_inflated_chunk_by_chunk(through, first):
    packed, trailer = gzipped(EVENTS)
    client = through(sending(*packed, trailer, content_encoding="gzip"))
    assert list(client.ask(accept_encoding="gzip, br").chunks()) == Recorded(first).chunks == EVENTS
    assert client.seen[0][1].get_all("accept-encoding") == ["identity"]
    assert "content-encoding" not in client.headers


@pytest.mark.parametrize("tail", [[], [b"\xff" * 9]], ids=["short", "damaged"])
def test_broken_gzip_is_a_cut(through, first, tail):
    packed, _ = gzipped(EVENTS[:2])
    assert through(sending(*packed, *tail, content_encoding="gzip")).ask().until_cut() == EVENTS[:2]
    assert Recorded(first).end["how"] == "cut"


def test_an_unknown_encoding_passes_through_with_a_warning(through, capsys):
    client = through(sending(b"\x0b\x01", content_encoding="br")).ask()
    assert (client.read(), client.headers["content-encoding"]) == (b"\x0b\x01", "br")
    assert "kept undecoded" in capsys.readouterr().err


def test_a_sized_reply_and_a_bodiless_one_share_both_connections(through, tmp_path):
    def answer(exchange):
        exchange.close_connection = False
        sized = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}"
        exchange.wfile.write(sized if exchange.body else b"HTTP/1.1 204 No Content\r\n\r\n")

    client = through(answer)
    assert client.ask("/v1/embeddings", b"{}").read() == b"{}"
    assert (client.ask("/v1/models", b"", "GET").read(), client.status) == (b"", 204)
    assert client.ask("/", b"{}").read() == b"{}"
    assert len({address for *_, address in client.seen}) == 1
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["001-embeddings.jsonl", "002-models.jsonl", "003-call.jsonl"]


def test_credentials_reach_the_upstream_and_never_the_disk(through, first):
    in_query, in_header = "AIza-query-0123456789", "tenant-0123456789"
    error = json.dumps({"error": {"message": f"{KEY} {in_query} {in_header}"}}).encode()
    client = through(sending(error[:30], error[30:], status=401, set_cookie="session=s3cr3t"))
    client.ask(f"{CHAT}?key={in_query}", authorization=f"Bearer {KEY}", x_tenant=in_header)
    assert (client.read(), client.status) == (error, 401)
    assert client.headers["set-cookie"] == "session=s3cr3t"
    path, headers, body, _ = client.seen[0]
    assert (path, headers["authorization"], body) == (
        f"{CHAT}?key={in_query}",
        f"Bearer {KEY}",
        ASK,
    )
    stored = Recorded(first).text + b"".join(Recorded(first).chunks).decode()
    assert not [secret for secret in (KEY, in_query, in_header, "s3cr3t") if secret in stored]


def test_request_bodies_can_be_left_out(through, first):
    client = through(sending(*EVENTS), keep_bodies=False)
    client.ask(body=b'{"prompt":"private"}').read()
    assert client.seen[0][2] == b'{"prompt":"private"}'
    assert "private" not in Recorded(first).text


def test_hop_by_hop_headers_stop_at_the_proxy(through):
    client = through(sending(b"x"))
    client.ask(connection="x-hop", x_hop="1", proxy_authorization="Basic eDp5", x_kept="1").read()
    names = sorted(name.lower() for name in client.seen[0][1])
    assert names == ["accept-encoding", "content-length", "host", "x-kept"]


def test_only_the_configured_upstream_is_called_whatever_the_request_names(through):
    with Provider(sending(b"other")) as other:
        address = other.url.removeprefix("http://")
        client = through(sending(b"ours"), prefix="/base")
        for target in (CHAT, other.url + CHAT, f"//{address}/x", f"/@{address}/x"):
            assert client.ask(target, host=address).read() == b"ours"
        assert b"not one beneath" in client.ask("/../x").read()
    assert other.seen == []
    assert [path for path, *_ in client.seen[:2]] == ["/base" + CHAT] * 2
    assert address not in [headers["host"] for _, headers, *_ in client.seen]


def test_a_cookie_is_not_sent_back_for_the_client(through):
    client = through(sending(b"x", set_cookie="session=1"))
    assert client.ask().read() == client.ask().read() == b"x"
    assert "cookie" not in client.seen[1][1]


def test_a_header_outside_ascii_passes_both_ways_beside_a_login(tmp_path):
    with Provider(sending(b"x", x_name="caf\xe9")) as provider:
        upstream = provider.url.replace("//", "//me:pw@")
        with proxy_to(upstream, tmp_path) as url:
            reply = httpx.post(url + CHAT, headers={"x-name": b"caf\xe9"}, trust_env=False)
    assert provider.seen[0][1]["x-name"] == reply.headers["x-name"] == "caf\xe9"


def test_a_redirect_is_passed_back(through):
    with Provider(sending(b"other")) as other:
        client = through(sending(status=307, location=other.url)).ask()
        assert (client.status, client.headers["location"], client.read()) == (307, other.url, b"")
    assert other.seen == []


@pytest.mark.parametrize(
    ("headers", "advice"),
    [
        ({"authorization": "AWS4-HMAC-SHA256 Credential=x"}, b"AWS_BEARER_TOKEN_BEDROCK"),
        ({"upgrade": "websocket"}, b"WebSocket"),
    ],
)
def test_what_cannot_be_forwarded_is_refused_with_the_reason(through, headers, advice):
    client = through(sending(b"x")).ask("/model/m/converse-stream", **headers)
    assert advice in client.read()
    assert (client.status, client.seen) == (400, [])


def test_a_dead_upstream_is_a_502_that_names_it_and_leaves_no_file(tmp_path, capsys):
    with dead_url() as dead, proxy_to(dead, tmp_path) as url, Client(url) as client:
        message = json.loads(client.ask().read())["error"]["message"]
    assert client.status == 502
    assert f"cannot reach {dead}: Connection refused" in message
    assert dead in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_an_upstream_that_hangs_up_without_answering_is_recorded_as_a_cut(through, first):
    client = through(lambda exchange: None).ask()
    assert (client.status, b"gave no response" in client.read()) == (502, True)
    assert (Recorded(first).response, Recorded(first).end["how"]) == (None, "cut")


@pytest.fixture
def tls(tmp_path_factory, monkeypatch):
    """A server's side of TLS, under an authority that SSL_CERT_FILE names."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    trusted = tmp_path_factory.mktemp("ca") / "ca.pem"
    authority.cert_pem.write_to_path(trusted)
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    return context


def test_a_tls_upstream_is_kept_alive_between_calls(through, tls):
    client = through(sending(*EVENTS), tls=tls)
    assert list(client.ask().chunks()) == list(client.ask().chunks()) == EVENTS
    assert len({address for *_, address in client.seen}) == 1


def test_an_untrusted_certificate_is_refused(through, tls):
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    client = through(sending(*EVENTS), tls=tls).ask()
    assert (client.status, b"SSL_CERT_FILE" in client.read(), client.seen) == (502, True, [])


def test_a_tls_upstream_is_reached_through_https_proxy(through, tls, monkeypatch):
    def tunnel(exchange):
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        near = exchange.connection
        with socket.create_connection(exchange.path.split(":")) as far:
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                (far if ready is near else near).sendall(data)

    with Provider(tunnel) as corporate:
        monkeypatch.setenv("HTTPS_PROXY", corporate.url.replace("//", "//me:pw@"))
        assert list(through(sending(*EVENTS), tls=tls).ask().chunks()) == EVENTS
    assert corporate.seen[0][1]["proxy-authorization"] == "Basic bWU6cHc="


def test_a_connection_that_the_upstream_dropped_is_not_used_again(through):
    dropped = threading.Event()

    def answer(exchange):
        sending(b"x")(exchange)
        exchange.connection.shutdown(socket.SHUT_WR)
        exchange.hold()
        dropped.set()

    client = through(answer)
    assert client.ask().read() == b"x" and dropped.wait(PATIENCE)
    assert client.ask().read() == b"x"


def test_a_login_in_the_upstream_is_sent_and_not_stored(tmp_path, first):
    with Provider(sending(b"x")) as provider:
        upstream = provider.url.replace("//", "//me:long-password@")
        with proxy_to(upstream, tmp_path) as url, Client(url) as client:
            client.ask().read()
    assert provider.seen[0][1]["authorization"] == "Basic bWU6bG9uZy1wYXNzd29yZA=="
    assert Recorded(first).request["url"] == provider.url + CHAT


@pytest.mark.parametrize(("no_proxy", "answer"), [("", b"by proxy"), ("127.0.0.1", b"direct")])
def test_the_usual_proxy_variables_are_obeyed(through, monkeypatch, no_proxy, answer):
    with Provider(sending(b"by proxy")) as corporate:
        monkeypatch.setenv("HTTP_PROXY", corporate.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert through(sending(b"direct")).ask().read() == answer


@pytest.mark.parametrize(
    ("scheme", "message"), [("http", b"the proxy answered 407"), ("socks5", b"must be an http://")]
)
def test_a_proxy_that_will_not_do_is_named(through, tls, monkeypatch, scheme, message):
    with Provider(sending(status=407)) as corporate:
        monkeypatch.setenv("ALL_PROXY", corporate.url.replace("http", scheme))
        assert message in through(sending(b"x"), tls=tls).ask().read()


@pytest.mark.parametrize("is_reset", [False, True])
def test_a_body_with_no_length_ends_only_with_a_clean_close(through, first, is_reset):
    received = threading.Event()

    def answer(exchange):
        exchange.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\nall")
        if received.wait(PATIENCE) and is_reset:
            exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, pack("ii", 1, 0))
            exchange.rfile.close()
            exchange.connection.close()

    assert next(through(answer).ask().chunks()) == b"all"
    received.set()
    assert ended(first).end["how"] == ("cut" if is_reset else "complete")


@pytest.mark.parametrize("is_secure", [False, True])
def test_a_reader_that_falls_behind_gets_every_byte_to_the_cut(through, first, tls, is_secure):
    blocks = [bytes([number]) * 100_000 for number in range(32, 127)]
    client = through(sending(*blocks, then="cut"), tls=tls if is_secure else None).ask()
    eventually(lambda: first.stat().st_size > 200_000)
    assert b"".join(client.until_cut()) == b"".join(blocks) == b"".join(Recorded(first).chunks)


def test_numbering_goes_on_and_nothing_is_overwritten(through, tmp_path):
    (tmp_path / "007-messages.jsonl.zst").write_text("old")
    client = through(sending(b"x"))
    (tmp_path / "008-chat.jsonl").write_text("another recorder's")
    client.ask().read()
    assert (tmp_path / "008-chat.jsonl").read_text() == "another recorder's"
    assert Recorded(tmp_path / "009-chat.jsonl").chunks == [b"x"]


def test_concurrent_streams_are_each_exact(through, tmp_path):
    count = 40
    together = threading.Barrier(count, timeout=PATIENCE)

    def chunks_for(body):
        return [b"data: %b %d\n\n" % (body, number) for number in range(20)]

    def answer(exchange):
        exchange.begin()
        together.wait()
        exchange.put(*chunks_for(exchange.body))
        exchange.end()

    def call(body):
        with Client(url) as client:
            return list(client.ask(body=body).chunks())

    url, bodies = through(answer).url, [b"%d" % number for number in range(count)]
    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(call, bodies)) == list(map(chunks_for, bodies))
    files = map(Recorded, tmp_path.iterdir())
    on_disk = {file.request["body"].encode(): file.chunks for file in files}
    assert on_disk == {body: chunks_for(body) for body in bodies}


def test_a_reader_that_stops_holds_back_its_own_upstream_and_no_other(through, first):
    block, blocks, is_blocked = b"x" * (1 << 16), 4096, threading.Event()

    def answer(exchange):
        if exchange.body != b"flood":
            return sending(*EVENTS)(exchange)
        exchange.connection.settimeout(0.3)
        try:
            return sending(*[block] * blocks)(exchange)
        except TimeoutError:
            return is_blocked.set()

    stopped = through(answer).ask(body=b"flood")
    eventually(is_blocked.is_set)
    with Client(stopped.url) as other:
        assert list(other.ask().chunks()) == EVENTS
    assert first.stat().st_size < len(block) * blocks / 4
