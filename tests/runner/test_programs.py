import socket
from dataclasses import replace

import pytest

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Lifecycle, Problem, Skipped
from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.model.trace import Chunks, End, Request, held
from streamdoctor.runner.program_records import saved_records
from streamdoctor.runner.views.moments import timeline
from streamdoctor.storage import sources
from streamdoctor.storage.facts import parse
from streamdoctor.storage.load import load
from streamdoctor.subjects.access import Access
from tests.programs import Replayed, chat, replay

pytestmark = pytest.mark.slow

ASK = """
    import httpx
    def pieces(body=BODY):
        with httpx.stream("POST", URL, json=body) as response:
            return [piece(line) for line in response.iter_lines()]
"""
PRINT = "print(''.join(pieces()))"
CAREFUL = """
    import httpx
    text, is_done = "", False
    with httpx.stream("POST", URL, json=BODY, timeout=10) as response:
        for line in response.raise_for_status().iter_lines():
            text += piece(line)
            is_done |= "[DONE]" in line
            if len(text) > 100 or '"error"' in line:
                sys.exit("gave up")
    print(text) if is_done else sys.exit("truncated")
"""


def test_a_careful_program_has_no_finding_under_any_fault_but_a_short_stall(tmp_path):
    replayed = replay(tmp_path, CAREFUL, faults=["all"], expect="text")
    assert [(f.fault, f.rule, f.severity) for f in replayed.findings] == [
        ("stall", "consumer-unbounded", "warning")
    ]
    passed = [result.fault for result in replayed.results if result.exit_code == 0]
    assert passed == [None, "rechunk", "reframe", "split-deltas"]
    assert {result.lifecycle for result in replayed.results} == {Lifecycle(True, True, True)}


def test_a_careless_program_ignores_failures_and_reads_a_runaway_to_its_bound(tmp_path):
    replayed = replay(tmp_path, ASK, PRINT, faults=["eof", "error", "http-error", "runaway"])
    rules = [finding.rule for finding in replayed.findings]
    assert rules == ["failure-ignored"] * 3 + ["consumer-unbounded"]
    assert replayed.findings[0].rerun.startswith("streamdoctor replay chat.sse --fault eof --")


def test_a_failure_that_the_program_never_reached_is_not_ignored(tmp_path):
    source = """
        with httpx.stream("POST", URL, json=BODY) as response:
            next(response.iter_lines())
    """
    assert replay(tmp_path, ASK, source, faults=["error", "eof"]).rules == []


def test_output_that_the_prefix_merge_gives_is_named_as_such(tmp_path):
    source = """
        text = ""
        for new in pieces():
            text = new if new.startswith(text) else text if text.startswith(new) else text + new
        print(text)
    """
    traces = [chat("ab", " c ", "a", "d")]
    finding = replay(tmp_path, ASK, source, traces=traces, expect="text").finding("merge-corrupts")
    assert ("prefix merge" in finding.message, finding.event) == (True, 3)


def test_other_wrong_output_gets_a_diff(tmp_path):
    finding = replay(tmp_path, ASK, "print(pieces()[0])", expect="text").finding("merge-corrupts")
    assert finding.evidence == ("- One two three four", "+ One")


def test_output_is_not_expected_of_a_broken_stream(tmp_path):
    source = "sys.exit(0 if len(''.join(pieces())) == 18 else print('sorry') or 1)"
    assert replay(tmp_path, ASK, source, faults=["http-error", "eof"], expect="text").rules == []


def test_a_parser_that_depends_on_reads_or_framing_is_found(tmp_path):
    source = """
        with httpx.stream("POST", URL, json=BODY) as response:
            print("".join(piece(text) for text in response.iter_text() if "\\r" not in text))
    """
    replayed = replay(tmp_path, ASK, source, faults=["rechunk", "reframe"])
    assert replayed.rules == ["consumer-framing", "consumer-read-boundary"]


def test_a_program_that_differs_from_itself_is_not_blamed_on_a_variation(tmp_path):
    source = "print(pieces()[0], os.urandom(8).hex())"
    (finding,) = replay(tmp_path, ASK, source, faults=["rechunk"]).findings
    assert finding.rule == "not-checked" and "differs between two runs" in finding.message


def test_a_missing_key_in_the_middle_of_a_healthy_stream_is_an_assumed_shape(tmp_path):
    source = """
        with httpx.stream("POST", URL, json=BODY) as response:
            for line in filter(None, response.iter_lines()):
                json.loads(line[5:])["choices"][0]["delta"]["content"]  # assumes
    """
    assert replay(tmp_path, ASK, source).line("consumer-shape-assumed").endswith("# assumes")
    assert replay(tmp_path, ASK, "pieces(); {}['unrelated']").rules == ["program-failed"]


def test_a_fault_strikes_one_turn_at_a_time(tmp_path):
    turns = [chat("a", "b", name="1.sse"), chat("c", "d", name="2.sse")]
    source = "for turn in 1, 2: print(''.join(pieces(BODY | {'turn': turn})))"
    replayed = replay(tmp_path, ASK, source, traces=turns, faults=["eof@2"])
    (first, second) = replayed.results
    assert (first.source, second.source) == ("1.sse", "2.sse")
    assert first.output.endswith("cd\n") and second.output.startswith("ab\n")
    assert [finding.source for finding in replayed.findings] == ["1.sse", "2.sse"]


def test_recordings_that_a_run_leaves_unused_get_runs_of_their_own(tmp_path):
    other_api = replace(chat(name="3.sse"), request=Request("POST", "http://localhost/v1/messages"))
    traces = [chat("a", name="1.sse"), chat("b", name="2.sse"), other_api]
    replayed = replay(tmp_path, ASK, PRINT, traces=traces, expect="text")
    assert [(r.source, r.output) for r in replayed.results] == [("1.sse", "a\n"), ("2.sse", "b\n")]
    assert (type(replayed.records[-1]), replayed.rules) == (Skipped, [])


@pytest.mark.parametrize(
    "source, why",
    [
        ("pass", "the arguments that lead to a call"),
        ("import nonesuch", "No module named 'nonesuch'"),
        ("sys.exit('Connection error.')", "never called the server: Connection error."),
        (
            "sys.audit('socket.getaddrinfo', 'provider.example', 443)",
            "add --reach provider.example:443",
        ),
    ],
)
def test_a_program_that_never_calls_is_one_problem(tmp_path, source, why):
    (problem,) = replay(tmp_path, source, faults=["all"]).records
    assert isinstance(problem, Problem) and why in problem.message


def test_a_consumers_fault_needs_a_target(tmp_path):
    with pytest.raises(StreamdoctorError, match="--target"):
        replay(tmp_path, ASK, PRINT, faults=["close"])


def test_a_hung_program_is_ended_with_its_children_and_its_leaks_are_not_checked(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"""
            import socket, subprocess, time, urllib.request
            urllib.request.urlopen(URL, b"")
            line = socket.create_connection({listener.getsockname()})
            sleeper = [sys.executable, "-c", "import time; time.sleep(99)"]
            subprocess.Popen(sleeper, stdin=line)
            subprocess.Popen(sleeper, stdin=line, start_new_session=sys.platform == "linux")
            time.sleep(99)
        """
        access = Access(reach=("{}:{}".format(*listener.getsockname()),))
        replayed = replay(tmp_path, source, bounds=Bounds(program_seconds=4), access=access)
        with listener.accept()[0] as held_by_all:
            held_by_all.settimeout(30)
            assert held_by_all.recv(1) == b""
    assert [finding.rule for finding in replayed.findings] == ["consumer-hung", "not-checked"]
    assert (replayed.result.exit_code, replayed.result.lifecycle.response_closed) == (None, None)


def saved_runs(folder):
    for source in sources.find([folder]):
        for trace in load(source):
            yield trace, list(trace.body())[-1]


def test_saved_runs_give_the_same_records_without_the_program(tmp_path):
    source = """
        response = httpx.Client().send(httpx.Request("POST", URL, json=BODY), stream=True)
        print(piece(next(response.iter_lines())), URL)
    """
    live = replay(tmp_path, ASK, source, expect="text", save_to=tmp_path / "runs")
    (tmp_path / "app.py").unlink()
    ((trace, end),) = saved_runs(tmp_path / "runs")
    later = Replayed(list(saved_records(Reading(trace), Settings())))
    assert [replace(record, source="chat.sse") for record in later.records] == live.records
    assert later.rules == ["merge-corrupts", "response-unclosed"]
    assert "127.0.0.1:PORT" in later.result.output
    assert timeline(Observation(parse(end.facts)))[0] == (0, "response 1 opened")


def test_damaged_facts_are_a_problem():
    (problem,) = saved_records(with_facts({"what": "open", "id": []}), Settings())
    assert "damaged" in problem.message


def test_a_fact_of_a_later_release_is_skipped():
    result, *_ = saved_records(
        with_facts({"what": "newer"}, {"what": "run", "exit_code": 0}), Settings()
    )
    assert result.exit_code == 0


def test_a_bug_in_a_rule_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.delattr("streamdoctor.rules.run.Run.lifecycle")
    with pytest.raises(AttributeError):
        list(saved_records(with_facts({"what": "run", "exit_code": 0}), Settings()))


def with_facts(*facts):
    return Reading(replace(chat(), body=held(Chunks([b"data: {}\n\n"]), End(facts=facts))))
