import pytest

from streamdoctor.report.causes import causes_of
from tests.report.ci_reports import finding

OF_PAIR = finding(fault="bom+reframe", rule="answer-corrupted")


def shown(*findings):
    return [cause.first for cause in causes_of(findings)]


def test_a_pair_is_left_out_if_one_of_its_shapes_fails_as_badly_alone():
    alone = finding(fault="bom")
    assert shown(alone, OF_PAIR) == [alone]


@pytest.mark.parametrize(
    "alone",
    [
        finding(fault="bom", severity="warning"),
        finding(fault="bom", counted=False, accepted=True),
    ],
)
def test_a_pair_that_fails_the_run_is_not_hidden_by_a_finding_that_passes(alone):
    assert OF_PAIR in shown(alone, OF_PAIR)


def test_a_pair_is_not_hidden_by_a_shape_that_was_not_checked():
    alone = finding(fault="bom", rule="not-checked", severity="warning")
    of_pair = finding(fault="bom+reframe", severity="warning")
    assert of_pair in shown(alone, of_pair)
