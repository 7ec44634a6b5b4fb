"""The object that the `stream_replay` fixture gives, with no pytest run around it."""

import pytest
import urllib3

from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.settings import Bounds
from streamdoctor.runner.in_test import StreamReplay
from tests import builders as b


@pytest.fixture
def new_replay(tmp_path, save, request):
    call = b.call(0, '{"city": "Oslo"}', id="call_1", name="weather")
    save("call.sse", b.chat(call, finish="tool_calls"))
    save("code.sse", b.responses("import ", "os"))

    def new(**options):
        replay = StreamReplay(None, [tmp_path], Bounds(), lambda name, value: None, **options)
        request.addfinalizer(replay.close)
        return replay

    return new


@pytest.mark.parametrize("fault, names", [(None, ["weather"]), ("eof@last", [])])
def test_tool_calls_are_those_of_the_answers_that_were_sent_whole(new_replay, fault, names):
    replay = new_replay()
    replay.serve("call.sse", fault=fault)
    assert (replay.fault, replay.tool_calls) == (fault, ())
    urllib3.request("POST", f"{replay.url}/v1/chat/completions", json={"stream": True})
    assert [call.name for call in replay.tool_calls] == names


def test_code_is_what_the_recording_holds_and_there_is_one_server(new_replay):
    replay = new_replay()
    replay.serve("code.sse")
    assert replay.code == ("import os",)
    with pytest.raises(StreamdoctorError, match="a test has one server"):
        replay.serve("call.sse")


@pytest.mark.parametrize(
    "options, use, message",
    [
        ({}, lambda replay: replay.url, "nothing is served"),
        ({}, lambda replay: replay.serve(), "no recording to serve"),
        ({}, lambda replay: replay.serve("absent.sse"), "absent.sse: no such file"),
        ({}, lambda replay: replay.serve("call.sse", fault="all"), "`all` is several runs"),
        ({"shape": "plain"}, lambda replay: replay.serve("call.sse", fault="eof"), "not both"),
        ({"shape": "plain"}, lambda replay: replay.make_up(0) or replay.text, "a stream first"),
    ],
)
def test_a_wrong_use_is_explained(new_replay, options, use, message):
    with pytest.raises(StreamdoctorError, match=message):
        use(new_replay(**options))


def test_a_live_test_is_served_nothing_and_has_no_fault_or_scenario(new_replay):
    replay = new_replay(is_live=True)
    replay.serve("call.sse")
    with pytest.raises(DoesNotApply, match="no recording to compare with"):
        _ = replay.text
    with pytest.raises(DoesNotApply, match="`eof` does not apply to a live call"):
        replay.serve("call.sse", fault="eof")
    with pytest.raises(DoesNotApply, match="`plain` does not apply to a live call"):
        new_replay(is_live=True, shape="plain").make_up(0)
