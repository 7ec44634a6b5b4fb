"""What is written only when the output is a terminal."""

import re
import sys

from streamdoctor.cli import progress
from streamdoctor.cli.output import destination


def test_a_body_keeps_its_lines_but_cannot_act_on_the_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with destination(None, force=False, read_from="chat.jsonl") as write:
        write("data: é\x1b[2J\r\n\ndata: a\rb\n".encode())
    assert capsys.readouterr().out == "data: é\\x1b[2J\n\ndata: a\\rb\n"


def test_the_bar_of_a_check_counts_scenarios_and_is_cleared(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_RENDER_SECONDS", 0)
    with progress.scenario_progress() as reach:
        reach(3, 10)
        reach(4, 12)
    shown = capsys.readouterr().err
    assert re.findall(r"\d+/\d+", shown) == ["3/10", "4/12"]
    assert shown.endswith("\r\x1b[K")
