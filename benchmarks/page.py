"""How long a page of 50,000 events takes to write, open and step: python -m benchmarks.page"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.browser import chromium
from benchmarks.figures import heading, rounded, state

EVENTS = 50_000
_WORDS = ("import", " os", "\n", " the", " stream", " =", " (", ")", " value", " return", ".")
_STEPS = 100
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def chat_stream() -> str:
    """Its first word comes again and again, so the merges part and both are shown."""
    words = [_WORDS[0], *random.Random(0).choices(_WORDS, k=EVENTS - 3)]
    choices = [{"index": 0, "delta": {"content": word}} for word in words]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    events = [*(json.dumps({**chunk, "choices": [choice]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events)


def main() -> None:
    """Processor time, which other work on the machine changes little."""
    with tempfile.TemporaryDirectory() as folder:
        stream, html = Path(folder, "long.sse"), Path(folder, "long.html")
        stream.write_text(chat_stream())
        subprocess.run(
            [sys.executable, "-m", "streamdoctor", "view", stream, "-o", html], check=True
        )
        used = os.times()
        written, size = used.children_user + used.children_system, html.stat().st_size / 1e6
        opened, step = _browse(html)
    heading("The page")
    state(
        f"For a stream of {EVENTS:,} events, the page takes {rounded(written)} s of CPU "
        "to write, and has "
        f"{rounded(size)} MB. To open it takes {rounded(opened)} s, and one step takes "
        f"{rounded(step * 1000)} ms."
    )


def _browse(html: Path) -> tuple[float, float]:
    """Return the seconds that it takes to open, and to make one step."""
    with chromium() as browser:
        page = browser.new_page(offline=True)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_seconds() -> float:
            page.evaluate(_PAINTED)
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        page.goto(html.as_uri())
        opened = busy_seconds()
        for _ in range(_STEPS):
            page.keyboard.press("ArrowLeft")
            page.evaluate(_PAINTED)
        return opened, (busy_seconds() - opened) / _STEPS


if __name__ == "__main__":
    main()
