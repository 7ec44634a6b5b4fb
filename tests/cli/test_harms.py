"""Harms that no sandbox prevents, since streamdoctor itself would do them."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from streamdoctor.probes.python import masking
from streamdoctor.report.writer import FORMATS
from tests.net.parts import Provider, chat_events, eventually, sending, started
from tests.programs import chat_body
from tests.sandbox.parts import (
    CURL,
    NODE_CLIENT,
    needs_curl,
    needs_node,
    needs_sandbox,
    run,
    script,
)

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[2] / "samples"
PROMPT = "a private question"


@needs_curl
def test_a_login_in_the_command_is_in_no_report(tmp_path):
    curl = CURL.format("$OPENAI_BASE_URL") + " -u ci:hunter2 -H 'X-Api-Key: madeup0123456789'"
    reports = [f"--report={name}=report.{name}" for name in FORMATS]
    check = "check", "--no-sandbox", "--scenario=plain", "-o", "report.runs", *reports
    ran = run(tmp_path, *check, "--", "sh", "-c", curl)
    written = [path.read_text() for path in tmp_path.rglob("*.*") if path.is_file()]
    assert len(written) >= len(FORMATS) and any("ci:REDACTED" in text for text in written)
    assert not [text for text in (ran.out, *written) if "hunter2" in text or "madeup0" in text]


@pytest.mark.parametrize(
    "line",
    [
        "curl -u me:pw x",
        "curl -sNume:pw x",
        "curl --user='me:pw' x",
        "curl --proxy-user me:pw x",
        "sh -c 'http -a me:pw x'",
        "wget --http-password=pw x",
        "curl https://me:pw@host/",
    ],
)
def test_a_password_is_masked_by_its_place_however_short(line):
    assert masking.masked_command(line) == line.replace("pw", "REDACTED")


@pytest.mark.parametrize(
    "line",
    [
        "python -u app.py",
        "python -u -m uvicorn app:app",
        "docker run -u 1000:1000 image",
        "app -a localhost:8080 -u http://host/",
        "curl -u me:$PASSWORD x",
        "app --password-file secrets.txt",
    ],
)
def test_a_word_that_is_no_password_stays(line):
    assert masking.masked_command(line) == line


@needs_sandbox
def test_a_full_temporary_folder_leaves_the_baseline_as_it_was(tmp_path):
    (tmp_path / "chat.sse").write_bytes(chat_body())
    update = (
        "diff",
        "base.jsonl",
        "chat.sse",
        "--update",
        *script(tmp_path, "print(say() * 40_000)"),
    )
    assert run(tmp_path, *update).code == 0
    good = (tmp_path / "base.jsonl").read_bytes()
    small = "unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=256k none tmp; exec "$@"', "sh"
    ran = run(tmp_path, *update, on=small)
    assert ran.code == 2 and "cannot write to the temporary folder" in ran.err
    assert (tmp_path / "base.jsonl").read_bytes() == good


def has_a_call(log):
    with suppress(FileNotFoundError):
        return '"open"' in log.read_text()


def test_what_a_killed_check_left_is_removed_by_the_next_and_no_sooner(tmp_path):
    temporary, other = tmp_path / "tmp", tmp_path / "tmp" / "streamdoctor-notes"
    other.mkdir(parents=True)
    check = "check", "--scenario=plain", "--report=junit=r.xml"
    command = script(tmp_path, "import time; print(say()); time.sleep(float(sys.argv[1]))")
    with started(*check, *command, 99, cwd=tmp_path, env={"TMPDIR": str(temporary)}) as killed:
        log = eventually(lambda: next(filter(has_a_call, temporary.glob("*/facts.jsonl")), None))
        assert run(tmp_path, *check, *command, 0).code == 0 and log.exists()
        killed.kill()
        killed.wait()
    assert run(tmp_path, *check, *command, 0).code == 0
    assert (list(temporary.iterdir()), list(tmp_path.glob(".*"))) == ([other], [])


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"html"}))
@pytest.mark.parametrize("streams", [["chat.jsonl"], ["runaway.jsonl", "live-chat.jsonl"]])
def test_a_report_replaces_an_earlier_one(cli, name, streams):
    for _ in range(2):
        ran = cli("replay", *(SAMPLES / each for each in streams), f"--report={name}=report")
        assert ran.code in (0, 1), ran.err


@pytest.mark.parametrize(
    "content",
    [
        "# My project\n",
        "print('ok    ')\n",
        '<?xml version="1.0"?>\n<testsuites name="pytest"/>\n',
        (SAMPLES / "chat.jsonl").read_text(),
        (SAMPLES.parent / "tests/frozen/baseline-v1.jsonl").read_text(),
    ],
    ids=["readme", "source", "junit", "recording", "baseline"],
)
def test_a_report_replaces_no_other_file(cli, save, content):
    path = save("file", content)
    ran = cli("replay", SAMPLES / "live-chat.jsonl", "--report=jsonl=file")
    assert ran.code == 2 and "--report would replace file, which is no report" in ran.err
    assert path.read_text() == content


@pytest.mark.parametrize("match", ["loose", "strict"])
def test_the_page_of_saved_runs_quotes_no_prompt(tmp_path, match):
    source = f"""
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        try: kept = urlopen(url, b'{{"p": "{PROMPT}"}}')
        except OSError as error: sys.exit(error.read())
    """
    command = *script(tmp_path, source), PROMPT
    run(tmp_path, "replay", SAMPLES / "chat.jsonl", f"--match={match}", "-o", "runs", *command)
    assert PROMPT in run(tmp_path, "replay", "runs").out
    assert run(tmp_path, "view", "runs", "-o", "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "request-changed" in page and PROMPT not in page


def test_the_page_of_a_service_leaves_out_its_request(tmp_path):
    service = "--", sys.executable, Path(__file__).parents[1] / "service.py", "sse"
    body = f'{{"messages": [{{"role": "user", "content": "{PROMPT}"}}]}}'
    through = "--through=/chat?q=private", "-d", body
    run(tmp_path, "check", "--scenario=plain", "--report=html=page.html", *through, *service)
    page = (tmp_path / "page.html").read_text()
    assert "--through /chat -d" in page and "private" not in page


@pytest.mark.parametrize("language", ["python", pytest.param("node", marks=needs_node)])
def test_record_sets_no_address_and_a_call_goes_where_it_would_have(tmp_path, language):
    with Provider(sending(*chat_events("real"))) as gateway:
        base = gateway.url + "/v1"
        (tmp_path / "app.mjs").write_text(NODE_CLIENT)
        source = f"print(say(os.getenv('OLLAMA_HOST', {base!r})))"
        command = (
            script(tmp_path, source) if language == "python" else ("--", "node", "app.mjs", base)
        )
        assert run(tmp_path, "record", "-o", "calls", *command).out == "real\n"
        assert outputs_of_replay(tmp_path, command) == ["real\n"]
    assert len(gateway.seen) == 1
    assert base in (tmp_path / "calls" / "001-chat.jsonl").read_text()


def outputs_of_replay(folder, command):
    ran = run(folder, "replay", "calls", "--json", *command)
    return [result["output"] for result in ran.records("result")]


def test_record_gives_a_child_process_no_providers_variable(tmp_path):
    plain = subprocess.run(["env"], capture_output=True, text=True, check=True).stdout
    recorded = run(tmp_path, "record", "-o", "calls", "--", "env").out
    names = ({line.partition("=")[0] for line in text.splitlines()} for text in (recorded, plain))
    added = next(names) - next(names) - set(os.environ)
    assert added and not [
        name for name in added if "BASE" in name or name.endswith(("URL", "HOST"))
    ]
