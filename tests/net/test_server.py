import socket
from urllib.parse import urlsplit

import httpx
import pytest

from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.trace import End, Response, Script, Trace, held
from streamdoctor.net.server import bind
from streamdoctor.net.standin import StandIn
from tests.net.parts import Client

POST = b"POST /v1/traces HTTP/1.1\r\nhost: x\r\n"


@pytest.fixture
def server():
    script = Script(trace=Trace(body=held(End())), response=Response(), chunks=[(None, b"hello")])
    with StandIn([script]) as server:
        yield server


def answer_to(server, data):
    with Client(server.url) as client:
        client.socket.sendall(data)
        return b"".join(iter(lambda: client.socket.recv(1 << 16), b""))


def test_a_client_that_expects_100_is_told_to_go_on(server):
    with Client(server.url) as client:
        client.socket.sendall(POST + b"expect: 100-continue\r\ncontent-length: 2\r\n\r\n")
        assert client.socket.recv(100).startswith(b"HTTP/1.1 100 Continue")
        client.socket.sendall(b"hi")
        assert client.socket.recv(100).startswith(b"HTTP/1.1 200")
    assert server.otlp == [("", b"hi")]


def test_pipelined_requests_are_each_answered(server):
    get = b"GET / HTTP/1.1\r\nhost: x\r\n"
    assert (
        answer_to(server, get + b"\r\n" + get + b"connection: close\r\n\r\n").count(b"hello") == 2
    )


def test_head_gets_no_body_and_keeps_the_connection(server):
    with Client(server.url) as client:
        assert client.ask("/", b"", "HEAD").read() == b""
        assert client.ask().read() == b"hello"


def test_an_old_client_gets_the_body_unchunked(server):
    assert answer_to(server, b"GET / HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\nhello")


def test_a_large_request_within_the_limit_arrives_whole(server):
    body = bytes(range(256)) * 20_000
    with Client(server.url) as client:
        assert client.ask("/v1/traces", body).status == 200
    assert server.otlp == [("", body)]


def test_a_request_declared_too_large_is_refused_before_its_body(server):
    size = b"content-length: %d\r\n" % (limits.REQUEST_BYTES + 1)
    answer = answer_to(server, POST + size + b"expect: 100-continue\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 413") and b"64 MiB" in answer


def test_a_client_still_sending_too_much_gets_to_read_the_refusal(server, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", limits.MIB)
    body = (b"x" * limits.MIB for _ in range(8))
    assert httpx.post(server.url, content=body, trust_env=False).status_code == 413
    assert server.calls == []


@pytest.mark.parametrize("end", [b"\r\n\r\n", b""], ids=["whole", "endless"])
def test_an_oversized_head_is_refused(server, end):
    answer = answer_to(server, POST + b"x: " + b"y" * (limits.REQUEST_HEAD_BYTES + 1) + end)
    assert answer.startswith(b"HTTP/1.1 431") and b"64 KiB" in answer


@pytest.mark.parametrize("sent", [b"", POST, POST + b"content-length: 9\r\n\r\nhalf"])
def test_a_silent_client_is_turned_away(server, monkeypatch, sent):
    monkeypatch.setattr(limits, "SILENT_CLIENT_SECONDS", 0.05)
    assert answer_to(server, sent).startswith(b"HTTP/1.1 408")


def test_an_idle_connection_is_closed_without_a_word(server, monkeypatch):
    monkeypatch.setattr(limits, "SILENT_CLIENT_SECONDS", 0.5)
    assert answer_to(server, b"GET / HTTP/1.1\r\nhost: x\r\n\r\n").endswith(b"hello\r\n0\r\n\r\n")


@pytest.mark.parametrize("sent", [b"\x16\x03\x01\x02\x00", POST + b"secret value\r\n\r\n"])
def test_what_is_not_http_is_refused_and_not_repeated(server, sent):
    answer = answer_to(server, sent)
    assert answer.startswith(b"HTTP/1.1 400") and b"secret" not in answer


def test_a_tunnel_is_refused(server):
    address = urlsplit(server.url).netloc.encode()
    assert b"not a tunnel" in answer_to(server, b"CONNECT %b HTTP/1.1\r\nhost: x\r\n\r\n" % address)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(StreamdoctorError, match=f"127.0.0.1:{port}: Address already in use"):
            bind("127.0.0.1", port)
