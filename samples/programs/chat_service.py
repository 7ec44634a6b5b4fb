"""A web backend on the standard library alone. It takes an early end for a whole answer.

POST /chat {"prompt": "..."} answers with `token` events, and then `done` or `error`.
"""

import json
import os
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

LONGEST_ANSWER = 20_000


def deltas(prompt):
    body = {"model": "gpt-4o", "stream": True, "messages": [{"role": "user", "content": prompt}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=5) as response:
        size = 0
        for line in response:
            data = line.removeprefix(b"data:").strip()
            if line.startswith(b"data:") and data not in (b"", b"[DONE]"):
                for choice in json.loads(data)["choices"]:
                    text = choice["delta"].get("content") or ""
                    size += len(text)
                    if size > LONGEST_ANSWER:
                        raise ValueError("the answer is too long")
                    yield text


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        answer = deltas(body["prompt"])
        try:
            for text in answer:
                self.send("token", {"text": text})
            self.send("done", {})
        except (BrokenPipeError, ConnectionResetError):
            pass  # The browser has left.
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            self.send("error", {"message": type(error).__name__})
        finally:
            answer.close()

    def send(self, event, data):
        self.wfile.write(f"event: {event}\ndata: {json.dumps(data)}\n\n".encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Chat).serve_forever()
