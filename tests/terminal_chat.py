"""A chat at a terminal. Each argument changes how it reads or shows, or plants a bug."""

import http.client
import json
import os
import select
import sys
import textwrap
import time

HOST = os.environ["OPENAI_BASE_URL"].split("/")[2]
HABITS = set(sys.argv[1:])
history, kept, is_answering = [], [], False


def deltas():
    connection = http.client.HTTPConnection(HOST)
    body = json.dumps({"model": "m", "stream": True, "messages": history})
    connection.request("POST", "/v1/chat/completions", body)
    response, finish = connection.getresponse(), None
    try:
        for line in response:
            for choice in json.loads(line[5:])["choices"] if line.startswith(b"data: {") else ():
                finish = choice["finish_reason"] or finish
                yield choice["delta"].get("content") or ""
    finally:
        if "keeps-reading" in HABITS:
            kept.append(response)
        else:
            response.close()
            connection.close()
    if not finish and "silent" not in HABITS:
        print("\nThe answer is not whole.")


def answer():
    text, drawn = "", 0
    for delta in deltas():
        text += delta
        if "redraws" in HABITS:
            shown = text.replace(" ", "", 3) if "glues" in HABITS else text
            rows = [f"│ \x1b[1m{row}\x1b[0m" for row in textwrap.wrap(shown, 30)]
            print("\x1b[A\x1b[2K" * drawn + "".join(f"{row}\n" for row in rows), end="")
            drawn = len(rows)
        else:
            print(delta, end="", flush=True)
    print()
    return text


def next_line():
    if "polls" in HABITS:
        select.select([sys.stdin], [], [])
    return input("> ")


if "edits-lines" in HABITS:
    import readline  # noqa: F401
if not sys.stdin.isatty():
    sys.exit("this chat needs a terminal")
if "slow-start" in HABITS:
    time.sleep(0.3)
while (line := next_line()) != "exit":
    if "clears" in HABITS:
        print("\x1b[2J\x1b[H", end="")
    if is_answering:
        print("Still answering.")
        continue
    history.append({"role": "user", "content": line})
    is_answering = True
    try:
        said = answer()
    except KeyboardInterrupt:
        history.pop()
        is_answering = "sticks" in HABITS
        continue
    is_answering = False
    if "stateless" in HABITS:
        history.clear()
    elif "forgets" not in HABITS:
        history.append({"role": "assistant", "content": said})
