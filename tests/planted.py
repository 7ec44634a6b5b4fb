"""One chat client with bugs that can be planted in it, as a function, a command and a service.

$PLANTED names the bug. `python planted.py` prints an answer, and `python planted.py serve` relays
one to each client.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

CLIENT = httpx.Client(timeout=None)
LEAKED = []


def has(bug):
    return os.environ.get("PLANTED") == bug


def data_in(response):
    if has("assumes-framing"):
        blocks = response.read().decode().split("\n\n")
        return [block.removeprefix("data: ") for block in blocks if block]
    return (line[5:].strip() for line in response.iter_lines() if line.startswith("data:"))


def tokens():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    timeout = None if has("waits-for-ever") else 1
    request = CLIENT.build_request("POST", url, json=body, timeout=timeout)
    response = CLIENT.send(request, stream=True)
    finish, text = None, ""
    try:
        for data in data_in(response):
            chunk = {"choices": []} if data == "[DONE]" else json.loads(data)
            if "error" in chunk:
                raise RuntimeError("the provider failed")
            for choice in chunk["choices"]:
                piece = choice["delta"].get("content") or ""
                if has("guesses-by-prefix") and text.startswith(piece):
                    piece = ""
                text += piece
                finish = choice.get("finish_reason") or finish
                yield piece
    finally:
        if has("leaks"):
            LEAKED.append(response)
        else:
            response.close()
    if not finish and not has("ignores-the-end"):
        raise RuntimeError("the answer is not whole")


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        try:
            for piece in tokens():
                self.send({"text": piece})
        except Exception as error:
            self.send({"error": str(error)})
        else:
            self.send({"done": True})

    def send(self, event):
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Relay).serve_forever()
    print("".join(tokens()))
