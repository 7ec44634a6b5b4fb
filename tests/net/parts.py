"""A provider, a client and a command line for socket tests. None uses the product's code."""

import base64
import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import h11

CLI = [sys.executable, "-c", "from streamdoctor.cli.app import main; main()"]
CHAT = "/v1/chat/completions"
ASK = b'{"model":"m","stream":true}'
KEY = "sk-test-0123456789abcdef"
PATIENCE = 60


def chat_event(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n".encode()


def chat_events(*pieces):
    deltas = [chat_event({"content": piece}) for piece in pieces]
    return [chat_event({"role": "assistant"}), *deltas, chat_event({}, "stop"), b"data: [DONE]\n\n"]


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, self.body, self.client_address))
        self.close_connection = True  # A cut, unless the answer calls `end`.
        with suppress(OSError):
            self.server.answer(self)

    do_GET = do_CONNECT = do_POST

    def begin(self, status=200, content_type="text/event-stream", **headers):
        self.send_response_only(status)
        headers |= {"content_type": content_type, "transfer_encoding": "chunked"}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def put(self, *chunks):
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")
        self.close_connection = False

    def hold(self):
        """Until the caller hangs up."""
        self.rfile.read(1)


class Provider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.answer, self.seen = answer, []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def sending(*chunks, then="end", **head):
    def answer(exchange):
        exchange.begin(**head)
        exchange.put(*chunks)
        if then != "cut":
            getattr(exchange, then)()

    return answer


@contextmanager
def dead_url():
    """A port that is ours, on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


class Client:
    """Sees each HTTP chunk apart, and reads nothing until it is asked to."""

    def __init__(self, url):
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port), PATIENCE)
        self._http = h11.Connection(h11.CLIENT)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def ask(self, target=CHAT, body=ASK, method="POST", **headers):
        if self._http.our_state is h11.DONE:
            self._http.start_next_cycle()
        fields = {"host": "localhost", "content_length": str(len(body))} | headers
        fields = [(name.replace("_", "-"), value) for name, value in fields.items()]
        request = h11.Request(method=method, target=target, headers=fields)
        events = request, h11.Data(data=body), h11.EndOfMessage()
        self.socket.sendall(b"".join(map(self._http.send, events)))
        response = self._next()
        self.status = response.status_code
        self.headers = {name.decode(): value.decode() for name, value in response.headers}
        return self

    def chunks(self):
        """Raises h11.RemoteProtocolError at a cut."""
        held = b""
        while isinstance(event := self._next(), h11.Data):
            held += event.data
            if event.chunk_end or "content-length" in self.headers:
                yield held
                held = b""

    def read(self):
        return b"".join(self.chunks())

    def until_cut(self):
        chunks = []
        try:
            for chunk in self.chunks():
                chunks.append(chunk)
        except (h11.RemoteProtocolError, ConnectionResetError):
            return chunks
        raise AssertionError("the body ended cleanly")

    def _next(self):
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self.socket.recv(1 << 16))
        return event


def environment(**added):
    foreign = re.compile(
        r"OPENAI|ANTHROPIC|AZURE|GOOGLE|GEMINI|AWS|CO_|OLLAMA|OTEL|\w+_PROXY", re.I
    )
    return {name: value for name, value in os.environ.items() if not foreign.match(name)} | added


def run_on_a_full_disk(size, *arguments, **options):
    """No file can grow past `size` bytes. Bytecode is not written, since it would be cut too."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return run(*arguments, env={"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=limit, **options)


def run(*arguments, env=None, **options):
    command = [*CLI, *map(str, arguments)]
    env = environment(**(env or {}))
    done = subprocess.run(command, env=env, capture_output=True, timeout=PATIENCE, **options)
    done.stderr = done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def started(*arguments, env=None, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*CLI, *map(str, arguments)]
    # Under nohup, the command would inherit an ignored SIGHUP.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(command, env=environment(**(env or {})), **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def listening(*arguments, **options):
    with started(*arguments, **options) as process:
        for line in process.stderr:
            if address := re.search(r"listening on (http://[\d.]+:\d+)", line.decode()):
                process.url = address[1]
                break
        else:
            raise AssertionError(f"it exited with {process.wait()}")
        yield process


def stop(process, signal=None):
    """Returns what was left to read of its standard error."""
    process.send_signal(signal) if signal else process.terminate()
    errors = process.stderr.read().decode()
    process.wait(PATIENCE)
    assert "Traceback" not in errors, errors
    return errors


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


class Recorded:
    def __init__(self, path):
        self.text = path.read_text(encoding="utf-8")
        self.lines = [json.loads(line) for line in self.text.split("\n")[:-1]]
        kinds = {line["kind"]: line for line in self.lines}
        self.request, self.response, self.end = map(kinds.get, ("request", "response", "end"))
        chunks = [line for line in self.lines if line["kind"] == "chunk"]
        self.times = [line["t"] for line in chunks]
        self.chunks = [
            line["text"].encode() if "text" in line else base64.b64decode(line["base64"])
            for line in chunks
        ]


def ended(path):
    eventually(lambda: path.exists() and Recorded(path).end)
    return Recorded(path)
