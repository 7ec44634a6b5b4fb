"""How long a page of 50,000 events takes to write, open and step: python -m benchmarks.page"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.browser import chromium

EVENTS = 50_000
_WORDS = ("import", " os", "\n", " the", " stream", " =", " (", ")", " value", " return", ".")
# Reading a size makes the browser lay the page out, so that is in the time too.
_STEP = """() => {
    const start = performance.now();
    dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"}));
    document.body.offsetHeight;
    return performance.now() - start;
}"""


def chat_stream() -> str:
    """Its first word comes again and again, so the merges part and both are shown."""
    words = [_WORDS[0], *random.Random(0).choices(_WORDS, k=EVENTS - 3)]
    choices = [{"index": 0, "delta": {"content": word}} for word in words]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    events = [*(json.dumps({**chunk, "choices": [choice]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        stream, html = Path(folder, "long.sse"), Path(folder, "long.html")
        stream.write_text(chat_stream())
        page = browser.new_page(offline=True)
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "streamdoctor", "view", stream, "-o", html], check=True
        )
        written = time.perf_counter()
        page.goto(html.as_uri())
        page.wait_for_selector(".value.prefix")
        opened = time.perf_counter()
        steps = [page.evaluate(_STEP) for _ in range(200)]
        print(f"write  {written - start:.2f} s, {html.stat().st_size / 1e6:.1f} MB")
        print(f"open   {opened - written:.2f} s")
        print(f"step   {statistics.median(steps):.1f} ms median, {max(steps):.1f} ms at most")


if __name__ == "__main__":
    main()
