"""Forked and fresh runs agree on programs that use a published SDK."""

import sys

import pytest

from benchmarks.check import timed
from benchmarks.environments import python_with
from tests.shared.parts import SHARED


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize(
    "words", [["agents/openai_helper.py"], ["programs/openai_async_leaky.py", "all"]]
)
def test_forking_changes_no_finding(words, capfd):
    options = ["--scenario", "bom,cut"]
    command = ["--", python_with("openai==3.76.1"), SHARED / words[0], *words[1:]]
    forked = timed(*options, *command)
    assert "fresh process" not in capfd.readouterr().err
    assert forked.verdicts
    assert forked.verdicts == timed(*options, "--fresh", "--jobs", 1, *command).verdicts
