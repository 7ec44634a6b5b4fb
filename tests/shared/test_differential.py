"""A slice of `make differential` for the Node SDKs."""

import pytest

from tests.differential.cases import case
from tests.differential.runners import runners
from tests.differential.verdicts import verdicts


@pytest.mark.parametrize("runner", runners("Node"), ids=lambda r: f"{r.sdk}, {r.dialect}")
def test_findings_say_what_the_sdk_does(runner):
    cases = (case(runner.dialect, 1, number) for number in range(100))
    assert [(c.name, v) for c in cases for v in verdicts(c.body, [runner]) if v.is_wrong] == []
