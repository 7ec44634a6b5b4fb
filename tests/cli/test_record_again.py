"""Recording into a folder or over a file that already holds something."""

import json
import subprocess
import sys

import pytest

from tests.net.parts import Provider, chat_events, dead_url, run, run_on_a_full_disk, sending

pytestmark = pytest.mark.slow

AGENT = """
import json, os, urllib.request
import pytest

def ask(prompt):
    body = json.dumps({"model": "m", "stream": True, "prompt": prompt}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        return reply.read().decode()

@pytest.mark.streamdoctor("calls")
def test_agent():
    for prompt in "plan", "search", "answer":
        assert f"did {prompt}" in ask(prompt)
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "streamdoctor.pytest_plugin"]
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
BODY = b"".join(chat_events(*"many words" * 20))
OLD = b"what was there\n"


def do_as_asked(exchange):
    sending(*chat_events(f"did {json.loads(exchange.body)['prompt']}"))(exchange)


def test_only_the_changed_turn_of_an_agent_is_recorded_again(tmp_path, save):
    def here(*arguments):
        return run(*arguments, cwd=tmp_path, env=NO_PLUGINS)

    def strictly():
        command = [*PYTEST, "--streamdoctor-match", "strict"]
        return subprocess.run(command, cwd=tmp_path, env=NO_PLUGINS, capture_output=True, text=True)

    def names():
        return sorted(path.name[:3] for path in (tmp_path / "calls").iterdir())

    live = "--", *PYTEST, "--streamdoctor-live"
    with Provider(do_as_asked) as provider:
        record = "record", "-o", "calls", "--upstream", provider.url, "--missing", "--prune"
        save("test_agent.py", AGENT)
        assert here(*record, *live).returncode == 0

        save("test_agent.py", AGENT.replace("search", "look it up"))
        assert strictly().returncode == 1
        replayed = here("replay", "calls", "--match", "strict", *live)
        report = replayed.stdout.decode()
        assert replayed.returncode == 1 and "error[request-changed]" in report
        assert 'prompt: "search" is now "look it up"' in report
        assert "003-chat.jsonl: unused" in report

        assert here(*record, "--", "sh", "-c", "exit 3").returncode == 3
        assert names() == ["001", "002", "003"]
        assert here(*record, *live).returncode == 0
    prompts = [json.loads(body)["prompt"] for _, _, body, _ in provider.seen]
    assert prompts == ["plan", "search", "answer", "look it up"]
    assert names() == ["001", "003", "004"]
    assert strictly().returncode == 0


def test_only_a_whole_stream_replaces_a_recording(save):
    old = save("old.jsonl", OLD)
    with dead_url() as dead, Provider(sending(b"first\n", then="cut")) as cutting:
        for source in (dead, cutting.url, "-"):
            assert run("record", source, "-o", old, "--force", input=b"").returncode == 2
            assert old.read_bytes() == OLD
    [partial] = old.parent.glob(".*")
    assert "first" in partial.read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "export chat.sse --to recording --force -o old",
        "replay chat.sse --report jsonl=old",
        "diff old chat.sse --update",
    ],
)
def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path, save, arguments):
    save("chat.sse", b"".join(chat_events("before")))
    assert run(*arguments.split(), cwd=tmp_path).returncode == 0
    before = (tmp_path / "old").read_bytes()
    save("chat.sse", BODY)
    done = run_on_a_full_disk(100, *arguments.split(), cwd=tmp_path)
    assert done.returncode == 2 and "cannot write" in done.stderr
    assert (tmp_path / "old").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chat.sse", "old"]


@pytest.mark.parametrize(
    "arguments",
    ["replay calls", "diff calls calls", "view calls", "export calls --to otlp", "serve calls"],
)
def test_a_damaged_recording_in_a_folder_is_refused_by_name(tmp_path, save, arguments):
    save("calls/chat.sse", BODY)
    save("calls/__init__.py", "")
    save("calls/emptied.jsonl", "")
    save("calls/pointer.sse", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    done = run(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 2 and "emptied.jsonl: it is empty" in done.stderr
    assert "__init__" not in done.stderr
    if arguments.startswith("replay"):
        assert "pointer.sse: it is a Git LFS pointer" in done.stderr
