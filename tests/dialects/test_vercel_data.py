import pytest

from streamdoctor.model.records import ToolCall, Usage
from streamdoctor.model.trace import Request, Response
from streamdoctor.scenarios.faults import expand
from streamdoctor.storage.streamed import is_streamed
from tests import builders as b

TWO_STEPS = b"""2:[{"note":"hello"}]
f:{"messageId":"m1"}
g:"Think"
j:{"signature":"sealed"}
i:{"data":"hidden"}
b:{"toolCallId":"c","toolName":"tide"}
c:{"toolCallId":"c","argsTextDelta":"{\\"port\\": "}
c:{"toolCallId":"c","argsTextDelta":"\\"Oban\\"}"}
9:{"toolCallId":"c","toolName":"tide","args":{"port":"Oban"}}
a:{"toolCallId":"c","result":{"error":"late"}}
e:{"finishReason":"tool-calls","usage":{"promptTokens":3,"completionTokens":4}}
f:{"messageId":"m2"}
h:{"sourceType":"url","id":"s","url":"https://example.com"}
0:"At "
0:"six {sharp}"
8:[1]
k:{"data":"AA==","mimeType":"image/png"}
e:{"finishReason":"stop","usage":{"promptTokens":10,"completionTokens":2}}
d:{"finishReason":"stop","usage":{"promptTokens":13,"completionTokens":6}}
"""


def test_every_code_is_read_or_passed_over():
    result = b.result(TWO_STEPS)
    assert (result.text, result.reasoning) == ("At six {sharp}", "Think")
    assert result.signatures == ("sealed",)
    assert result.tool_calls == (ToolCall("c", "tide", {"port": "Oban"}),)
    assert result.usage == Usage(13, 6)
    assert b.rules(TWO_STEPS) == set()


@pytest.mark.parametrize(
    ("last", "outcome", "rule"),
    [
        (b'd:{"finishReason":"length"}', "incomplete", "output-incomplete"),
        (b'3:"Boom"\n', "failed", "in-band-error"),
        (b'e:{"finishReason":"stop"}\n', "truncated", "stream-truncated"),
        (b'd:{"finishReason":"stop"', "truncated", "stream-truncated"),
        (b'0:there\nd:{"finishReason":"stop"}\n', "completed", "event-not-json"),
    ],
)
def test_endings(last, outcome, rule):
    body = b'0:"Hi"\n' + last
    assert (b.result(body).outcome, b.rules(body)) == (outcome, {rule})


def test_faults_are_written_as_coded_lines():
    def under(fault):
        return b.result(TWO_STEPS, faults=tuple(expand([fault])))

    assert under("error").outcome == "failed"
    assert under("split-deltas@15").text == under("rechunk").text == "At six {sharp}"


def test_an_assistant_response_has_no_terminal_event_so_is_not_called_truncated():
    assert b.result(b'5:{"threadId":"t","messageId":"m"}\n0:"Hi"\n').outcome == "unknown"


def test_its_header_or_its_first_line_shows_that_a_call_was_streamed():
    request = Request("POST", "http://127.0.0.1/api/completion", {}, "{}")
    assert is_streamed(request, Response(200, {"x-vercel-ai-data-stream": "v1"}))
    assert is_streamed(request, Response(), b'0:"Hi"')
    assert not is_streamed(request, Response(), b"0:30 is the time")
