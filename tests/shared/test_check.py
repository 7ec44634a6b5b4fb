"""`check` on published frameworks, and on releases with publicly reported bugs.

One agent and two of the bugs are tried, each on the scenario that shows it. `make test-wide` tries
all of them, and has a whole check come upon each bug.
"""

import json
import os
import random
import subprocess

import pytest

from benchmarks.environments import OFFLINE, python_with
from tests.shared.parts import SHARED
from tests.shared.test_programs import AGENTS_BAD, AGENTS_GOOD, CLI, FRAMEWORK_BAD, SEED

ROWS = [line.split("\t") for line in (SHARED / "agents/observed.tsv").read_text().splitlines()[1:]]
AGENTS = sorted({(row[0], row[1]) for row in ROWS})
BUGS = sorted(path.parent for path in SHARED.glob("regressions/*/case.json"))
ABOUT_THE_ANSWER = {"answer-corrupted", "tool-call-corrupted", "program-failed", "usage-wrong"}
ABOUT_THE_ANSWER |= {"consumer-shape-assumed", "not-checked"}
SHOWN_BY = {
    "agents-reasoning-lost": "reasoning",
    "anthropic-output-tokens": "plain",
    "langchain-failed-swallowed": "response-failed",
    "openai-done-leak": "plain",
    "openinference-span-open": "runaway",
    "openllmetry-span-ok": "error",
    "pydantic-empty-choices": "filter-first",
}


def sample(every, size):
    return every if os.environ.get("ALL_OBSERVED") else random.Random(SEED).sample(every, size)


def rules_by_scenario(python, program, scenarios=()):
    chosen = [f"--scenario={name}" for name in scenarios]
    command = [*CLI, "check", "--json", "--stall-seconds=1", *chosen, "--", python, program]
    done = subprocess.run(command, env=os.environ | OFFLINE, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    records = list(map(json.loads, done.stdout.splitlines()))
    rules = {record["fault"]: set() for record in records if record["type"] == "result"}
    for finding in (record for record in records if record["type"] == "finding"):
        rules[finding["fault"]].add(finding["rule"])
    return rules


@pytest.mark.parametrize("program, pins", sample(AGENTS, 1))
def test_an_agent_has_findings_in_just_the_shapes_that_it_gets_wrong(program, pins):
    is_right = {row[2]: row[3] == "right" for row in ROWS if row[0] == program}
    found = rules_by_scenario(python_with(pins), SHARED / "agents" / program, is_right)
    assert {name: not rules & ABOUT_THE_ANSWER for name, rules in found.items()} == is_right


@pytest.mark.parametrize("folder", sample(BUGS, 2), ids=lambda folder: folder.name)
def test_a_reported_bug_is_found_and_its_fix_passes(folder):
    case = json.loads((folder / "case.json").read_text())

    def failing(release, scenarios=()):
        python = python_with(" ".join((folder / release).read_text().split()))
        found = rules_by_scenario(python, folder / "program.py", scenarios)
        return {name for name, rules in found.items() if rules & set(case["rules"])}

    showing = case.get("scenario") or SHOWN_BY[folder.name]
    before = failing("bad.txt", () if os.environ.get("ALL_OBSERVED") else [showing])
    assert showing in before
    if (folder / "good.txt").exists():
        assert not failing("good.txt", [showing])


@pytest.mark.parametrize(
    "pins, program, scenario, rule, is_found",
    [
        (FRAMEWORK_BAD, "af_code.py", "code", "merge-corrupts", True),
        (FRAMEWORK_BAD, "af_hook.py", "runaway", "cleanup-skipped", True),
        (AGENTS_BAD, "agents_chat.py", "error", "span-hides-failure", True),
        (AGENTS_GOOD, "agents_chat.py", "error", "span-hides-failure", False),
    ],
)
def test_the_first_failures_need_no_recording(pins, program, scenario, rule, is_found):
    found = rules_by_scenario(python_with(pins), SHARED / "programs" / program, [scenario])
    assert (rule in found[scenario]) == is_found
