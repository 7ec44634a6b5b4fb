import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from streamdoctor.model.updates import StreamedPart
from streamdoctor.runner.views.unescaping import unescaped

CODE_TOOL = StreamedPart("server-call", code_field="code")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text('a"\\\né:'), st.sets(st.integers(1, 60)))
def test_the_program_is_the_same_wherever_the_pieces_end(code, cuts):
    text = json.dumps({"note": '"code": "no"', "code": code, "after": 1})
    bounds = [0, *sorted(cut for cut in cuts if cut < len(text)), len(text)]
    pieces = [text[start:end] for start, end in pairwise(bounds)]
    assert "".join(unescaped(CODE_TOOL, pieces)) == code


def test_an_escape_goes_to_the_piece_that_completes_it_and_a_cut_one_stays():
    assert unescaped(CODE_TOOL, ['{"code":"a\\', "nb", "\\u00"]) == ["a", "\nb", "\\u00"]


def test_an_ordinary_call_keeps_the_escapes_of_a_string_of_one_line():
    arguments = json.dumps({"path": "C:\\new", "text": "a\nb"})
    shown = '{"path": "C:\\\\new", "text": "\na\nb"}'
    assert unescaped(StreamedPart("call"), [arguments]) == [shown]
