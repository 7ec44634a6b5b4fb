"""The comparisons that confirm a gateway's failure, on bodies that stand for its output."""

import pytest

from benchmarks.survey.confirm import gateways
from benchmarks.survey.confirm.server import body_path

STOP = b'data: {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}\n\n'


@pytest.mark.parametrize(
    ("rule", "scenario", "added", "agrees"),
    [
        ("program-failed", "plain", b"", True),
        ("program-failed", "eof", b"", False),
        ("terminal-event-repeated", "plain", STOP, False),
        ("tool-call-corrupted", "interleaved", b"", True),
        ("tool-call-corrupted", "index-shared", b"", False),
        ("failure-ignored", "eof", b"", True),
        ("failure-ignored", "error", STOP, True),
        ("failure-ignored", "eof", STOP, False),
    ],
)
def test_only_a_wrong_output_confirms_a_failure(rule, scenario, added, agrees):
    relayed = gateways.ServiceResponse()
    relayed.read(body_path("openai-chat", scenario).read_bytes() + added)
    assert gateways.BY_RULE[rule](relayed).agrees == agrees
