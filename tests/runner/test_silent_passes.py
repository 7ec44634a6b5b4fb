"""A program that is broken, or was not seen, does not pass."""

import pytest

from tests import builders as b
from tests.programs import chat, replay

READ = """
    import httpx
    with httpx.stream("POST", URL, json=BODY) as response:
        text = "".join(map(piece, response.iter_lines()))
"""


def test_a_crash_after_the_stream_is_an_error_with_its_cause(tmp_path):
    replayed = replay(tmp_path, READ, "text.nothing()")
    assert replayed.rules == ["program-failed"]
    assert "has no attribute 'nothing'" in replayed.finding("program-failed").evidence[-1]


def test_a_failing_exit_shows_the_output_when_there_is_no_error(tmp_path):
    finding = replay(tmp_path, READ, "print('1 failed'); sys.exit(3)").finding("program-failed")
    assert (finding.message, finding.evidence) == (
        "the program exited 3 on a sound stream",
        ("1 failed",),
    )


def test_a_crash_under_a_fault_is_right_unless_it_comes_with_no_fault_too(tmp_path):
    assert replay(tmp_path, READ, faults=["cut"]).rules == []
    assert replay(tmp_path, READ, "text.nothing()", faults=["cut"]).rules == ["program-failed"]


def test_a_recording_that_ends_early_does_not_excuse_a_crash_in_silence(tmp_path):
    trace = b.trace(b.chat("a", "b").partition(b"\n\n")[0] + b"\n\n")
    replayed = replay(tmp_path, READ, "text.nothing()", traces=[trace])
    assert "ends early" in replayed.finding("not-checked").message


def test_a_call_that_no_recording_answers_is_an_error_even_if_it_is_ignored(tmp_path):
    other = "httpx.post(os.environ['OPENAI_BASE_URL'] + '/embeddings', json={})"
    trace = chat()
    replayed = replay(tmp_path, READ, other, traces=[trace])
    assert replayed.rules == ["call-unanswered"]


@pytest.mark.parametrize("word", ["rows:", "data:"])
def test_a_parser_that_assumes_the_framing_fails_whatever_the_answer_says(tmp_path, word):
    source = """
        import httpx
        blocks = httpx.post(URL, json=BODY).text.split("\\n\\n")
        print("".join(piece(block) for block in blocks if block.startswith("data: {")))
    """
    replayed = replay(tmp_path, source, faults=["reframe"], traces=[chat("for row in ", word)])
    assert replayed.rules == ["consumer-framing"]


def test_a_relay_may_follow_the_framing(tmp_path):
    source = "import httpx; print(httpx.post(URL, json=BODY).text)"
    assert replay(tmp_path, source, faults=["reframe"]).rules == []


def test_what_no_probe_saw_is_a_warning(tmp_path):
    source = """
        import socket, urllib.parse
        url = urllib.parse.urlsplit(URL)
        with socket.create_connection((url.hostname, url.port)) as connection:
            connection.sendall(f"POST {url.path} HTTP/1.0\\r\\n\\r\\n".encode())
            connection.makefile("rb").read()
    """
    finding = replay(tmp_path, source).finding("not-checked")
    assert finding.severity == "warning" and "cannot see" in finding.message


def test_the_port_is_the_same_in_any_spelling(tmp_path):
    source = "port = httpx.URL(URL).port; print(f'port={port}', ('localhost', port), f'%3A{port}')"
    assert replay(tmp_path, READ, source).result.output == "port=PORT ('localhost', PORT) %3APORT\n"
