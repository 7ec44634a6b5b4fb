import pytest

from streamdoctor.model.answer import Part
from streamdoctor.model.rendered import RenderedText
from streamdoctor.model.showing import Fidelity
from streamdoctor.subjects.terminal.screen import COLUMNS, ROWS, Screen


def shown(written, *, in_pieces_of=1):
    screen, data = Screen(lambda reply: None), written.encode()
    for at in range(0, len(data), in_pieces_of):
        screen.feed(data[at : at + in_pieces_of])
    return screen.text()


@pytest.mark.parametrize("size", [1, 3, 4096])
@pytest.mark.parametrize(
    "written, expected",
    [
        ("half\r\x1b[2Kwhole", "whole"),
        ("\x1b[38:2::1:2:3mred\x1b[0m", "red"),
        ("\x1b[>4;2m\x1b[>1u\x1b[?u\x1b[?2026$p\x1bP+q544e\x1b\\text", "text"),
        ("a \N{WARNING SIGN}\ufe0f b\u200dc 港", "a \N{WARNING SIGN} bc 港"),
        ("ab " * COLUMNS, ("ab " * COLUMNS).strip()),
        ("\r\n".join(map(str, range(2 * ROWS))), "\n".join(map(str, range(2 * ROWS)))),
    ],
    ids=["redrawn", "coloured", "queries", "no width", "wrapped", "scrolled"],
)
def test_the_screen_has_what_a_user_would_read(written, expected, size):
    assert shown(written, in_pieces_of=size).replace("\ufe0f", "") == expected + "\n"


def test_a_query_for_the_cursor_is_answered():
    replies = []
    Screen(replies.append).feed(b"ab\x1b[6n")
    assert replies == ["\x1b[1;3R"]


@pytest.mark.parametrize(
    "sent, page, is_exact",
    [
        ("**Low** tide is at `six`.", "Low tide is\nat six.", True),
        ("1. wait\n2. sail", "• wait\n• sail", True),
        ("See [tables](https://a.example/b) now", "See tables now", True),
        ("Run:\n```python\nimport os\n```", "Run:\nCopy\n1 import os", True),
        ('a "low" tide 港の朝', "│ a “low” tide 港の │\n│ 朝 │", True),
        ("low tide", "lowtide", False),
        ("low\ntide", "lowtide", False),
        ("low tide today", "low today", False),
        ("café 🌍 open", "caf\ufffd\ufffd 🌍 open", False),
        ("café 🌍 open", "café open", False),
    ],
)
def test_rendering_is_no_change_and_a_loss_is(sent, page, is_exact):
    fidelity = RenderedText(page).fidelity(Part("text", sent))
    assert (fidelity == Fidelity.EXACT) == is_exact
