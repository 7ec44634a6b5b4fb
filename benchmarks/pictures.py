"""Draws docs/images/ from real runs: python -m benchmarks.pictures"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

from rich.console import Console
from rich.style import Style
from rich.text import Text

from benchmarks.browser import chromium

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs" / "images"
STREAM = "samples/second-import.jsonl"
COMMANDS = (
    f"replay {STREAM}",
    "replay samples/programs/chat.sse --fault cut,runaway -- python samples/programs/leaky_app.py",
)

_COLUMNS, _CELL_WIDTH, _LINE_HEIGHT, _MARGIN = 110, 7.83, 18, 18
_FONT = "13px ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"
# By ANSI number, from black to white.
_COLOURS = ("#929caa", "#ff8580", "#63cc85", "#e6b450", "#74a9ff", "#d2a8ff", "#66d1dc", "#dde3ea")


def streamdoctor(*arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment |= {
        "FORCE_COLOR": "1",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONIOENCODING": "utf-8",
    }
    command = [sys.executable, "-m", "streamdoctor", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return done.stdout


def session() -> Text:
    shown = Text()
    for command in COMMANDS:
        typed = f"streamdoctor {command}\n".replace(" -- ", " \\\n    -- ")
        shown += Text.assemble(("$ ", "dim"), (typed, "bold"))
        shown += Text.from_ansi(streamdoctor(*command.split()).rstrip()) + "\n\n"
    shown.rstrip()
    return shown


def terminal_svg(text: Text) -> str:
    """rich's own SVG export loads its font from the web."""
    console = Console(width=_COLUMNS)
    lines = text.wrap(console, _COLUMNS)
    width = round(max(len(line.plain.rstrip()) for line in lines) * _CELL_WIDTH) + 2 * _MARGIN
    height = len(lines) * _LINE_HEIGHT + 2 * _MARGIN
    rows = (
        f'<text y="{_MARGIN + 13 + number * _LINE_HEIGHT}">{"".join(_spans(line, console))}</text>'
        for number, line in enumerate(lines)
        if line.plain.strip()
    )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" xml:space="preserve">',
            f"<style>text {{ font: {_FONT}; white-space: pre }}</style>",
            '<rect width="100%" height="100%" rx="8" fill="#171b21"/>',
            *rows,
            "</svg>\n",
        ]
    )


def _spans(line: Text, console: Console) -> Iterator[str]:
    column = 0
    for style, segments in groupby(line.render(console), lambda each: each.style or Style()):
        text = "".join(segment.text for segment in segments)
        colour = _COLOURS[0 if style.dim else style.color.number % 8 if style.color else 7]
        weight = ' font-weight="bold"' if style.bold else ""
        x = _MARGIN + column * _CELL_WIDTH
        yield f'<tspan x="{x:g}" fill="{colour}"{weight}>{escape(text)}</tspan>'
        column += len(text)


def draw_page(picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        html = Path(folder, "page.html")
        streamdoctor("view", STREAM, "-o", str(html))
        page = browser.new_page(viewport={"width": 1220, "height": 671}, offline=True)
        page.goto(html.as_uri())
        page.keyboard.press("d")
        page.screenshot(path=picture)


def main() -> None:
    IMAGES.mkdir(parents=True, exist_ok=True)
    (IMAGES / "terminal.svg").write_text(terminal_svg(session()), encoding="utf-8")
    draw_page(IMAGES / "view.png")


if __name__ == "__main__":
    main()
