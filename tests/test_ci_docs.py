"""The jq recipes of docs/ci.md, run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.report.pages import SECOND_IMPORT, code_events, record

DOC = Path(__file__).parents[1] / "docs" / "ci.md"
SECTION = DOC.read_text("utf-8").partition("## jq recipes")[2]
RECIPES = dict(re.findall(r"^(.+):\n\n```sh\n([^`]+)```", SECTION, re.MULTILINE))

PRINTS = {
    "The answer of each stream": "Hi there\n\nHi\n",
    "How often each rule fired": {"stream-truncated": 1},
}

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")


@pytest.fixture
def folder(tmp_path):
    deltas = [{"role": "assistant", "content": "Hi"}, {"content": " there"}]
    chat = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    finish = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    for chunk in (*chat, finish):
        chunk |= {"id": "chat-1", "object": "chat.completion.chunk"}
    recordings = tmp_path / "recordings"
    recordings.mkdir()
    record(recordings / "chat.jsonl", [*chat, finish, "[DONE]"])
    record(recordings / "code.jsonl", code_events(*SECOND_IMPORT))
    record(recordings / "cut.jsonl", chat[:1])
    return tmp_path


@pytest.mark.parametrize("title", {**RECIPES, **PRINTS})
def test_a_recipe_prints_what_its_title_says(title, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-c", RECIPES[title]],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    wanted = PRINTS[title]
    assert (done.stdout if isinstance(wanted, str) else json.loads(done.stdout)) == wanted
