import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests import builders as b

ROOT = Path(__file__).parents[2]
CORRUPTED = b.responses(*b.SECOND_IMPORT)
HOSTILE = "\x1b[2J\x1b]0;title\x07\x9b31m\u202e\r"


def test_a_healthy_stream_takes_one_line(cli, save):
    ran = cli("replay", save("a.sse", b.chat("Hello", " there")).name)
    assert (ran.code, ran.out, ran.err) == (
        0,
        'ok    a.sse: openai-chat, completed: "Hello there"\n',
        "",
    )


def test_standard_input_is_a_path(cli):
    result = cli("replay", "-", "--json", stdin=b.chat("hi")).records("result")[0]
    assert (result["source"], result["text"]) == ("-", "hi")


def test_show_prints_the_whole_text_and_code(cli):
    ran = cli("replay", "-", "--show", "--engine", "reference", stdin=CORRUPTED)
    assert "  code[0]\n   |  import os\n   |  import sys\n" in ran.out


@pytest.mark.parametrize(
    ("body", "options", "code"),
    [
        (CORRUPTED, [], 0),
        (CORRUPTED, ["--fail-on", "info"], 0),
        (CORRUPTED, ["--engine", "legacy"], 1),
        (CORRUPTED, ["--engine", "legacy", "--fix", "marker-merge"], 0),
        (CORRUPTED, ["--engine", "legacy", "--ignore", "merge-corrupts"], 0),
        (CORRUPTED, ["--fault", "all"], 0),
        (b.chat("a", finish="error"), [], 1),
        (b.chat("a", finish="length"), ["--fail-on", "warning"], 0),
        (b.chat("a", finish="length"), ["--fail-on", "info"], 1),
        (b"<html>", [], 1),
        (b"", [], 1),
        (CORRUPTED, ["--fault", "cut@99"], 2),
    ],
)
def test_the_exit_code(cli, body, options, code):
    assert cli("replay", "-", *options, stdin=body).code == code


def test_a_folder_is_walked_in_order_and_other_files_are_skipped_and_counted(cli, save):
    for name in ("d/b.sse", "d/a/z.txt"):
        save(name, b.chat("hi"))
    save("d/README.md", b"An example:\n\n" + b.chat("hi"))
    save("d/settings.json", '{"a": 1}')
    save("d/app.log", '{"level": "info"}\n' * 3)
    ran = cli("replay", "d", "--json", "--engine", "reference")
    assert [result["name"] for result in ran.records("result")] == ["a/z.txt", "b.sse"]
    assert (ran.code, ran.records("summary")[0]["skipped"]) == (0, 3)


def test_numbered_files_are_in_the_order_of_their_numbers(cli, save):
    names = ["099-chat.sse", "101-chat.sse", "1000-chat.sse"]
    for name in names:
        save(f"d/{name}", b.chat("hi"))
    results = cli("replay", "d", "--json", "--engine", "reference").records("result")
    assert [result["name"] for result in results] == names


def test_one_bad_path_does_not_stop_the_rest(cli, save):
    save("chat.sse", b.chat("hi"))
    ran = cli("replay", "chat.ss", "chat.sse", "--json")
    assert ran.err == "error: chat.ss: no such file or folder; did you mean chat.sse?\n"
    assert (ran.code, len(ran.records("result"))) == (2, 2)


def test_a_folder_with_no_stream_is_exit_2(cli, save):
    save("d/notes.txt", "hello")
    ran = cli("replay", "d")
    assert (ran.code, ran.out, ran.err) == (
        2,
        "",
        "error: no stream was found (1 other file skipped)\n",
    )


def test_the_summary_denies_no_warning_that_was_printed(cli):
    printed = cli("replay", ROOT / "samples/second-import.jsonl").out
    assert "warning[merge-corrupts]" in printed
    assert printed.endswith("\n1 stream: 1 finding in the legacy engine\n")
    counted = cli("replay", ROOT / "samples/second-import.jsonl", "--engine", "legacy").out
    assert counted.endswith("\n1 stream: 1 error, 0 warnings\n")


def test_the_summary_counts_findings_by_rule_dialect_and_model(cli):
    (summary,) = cli("replay", ROOT / "samples", "--json").records("summary")
    assert summary["by_rule"] == {
        "in-band-error": 2,
        "runaway-output": 1,
        "index-missing": 1,
        "field-missing": 1,
    }
    assert (summary["by_dialect"]["langflow"], summary["by_model"]["demo-model"]) == (1, 2)
    assert list(summary["time_to_first_token"]) == ["p50", "p90", "p99"]


@pytest.mark.parametrize(
    "options", [[], ["--show", "--events"], ["--json", "--events"], ["--fault", "all"]]
)
def test_control_sequences_never_reach_the_terminal(cli, save, options):
    error = {"error": {"message": HOSTILE, "code": HOSTILE}}
    body = b.sse(
        b.chunk(HOSTILE, model=HOSTILE), b.chunk(HOSTILE), b.chunk(b.call(name=HOSTILE)), error
    )
    save("d/a\x1b[31m.sse" if sys.platform != "win32" else "d/a.sse", body)
    save("d/b.sse", body)
    ran = cli("replay", "d", *options)
    assert "2J" in ran.out and not set(ran.out + ran.err) & set("\x1b\x07\x9b\u202e\r")


def test_nothing_in_the_log_is_a_command_to_a_ci_runner(cli, save):
    save("::error::a.sse", b.chat("##[error]x"))
    ran = cli("replay", "::error::a.sse", "x##[error]y", "--fault", "rechunk", "--show", "--events")
    log = ran.out + ran.err
    assert "error]x" in log and "error]y" in log and "##[" not in log
    assert not [line for line in log.splitlines() if line.lstrip().startswith("::")]


def test_half_a_character_in_an_event_is_still_json_that_jq_takes(cli):
    ran = cli("replay", "-", "--json", "--events", stdin=b.chat("\ud83d", "\\ud83d \U0001f600"))
    deltas = [each["data"]["choices"][0]["delta"] for each in ran.records("event")[1:3]]
    assert deltas == [{"content": "\ufffd"}, {"content": "\\ud83d \U0001f600"}]


def test_an_ascii_terminal_is_no_crash(cli):
    assert cli("replay", "-", stdin=CORRUPTED, env={"PYTHONIOENCODING": "ascii"}).code == 0


@pytest.mark.parametrize("options", [["--events"], ["--events", "--json"]])
def test_a_closed_pipe_is_quiet(save, options):
    path = save("long.sse", b.chat(*["word "] * 5000))
    command = [sys.executable, "-m", "streamdoctor", "replay", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_every_record_fits_the_published_schema_and_is_the_same_each_time(cli, save):
    validator = jsonschema.Draft202012Validator(
        json.loads((ROOT / "docs/records.schema.json").read_text())
    )
    paths = [ROOT / "samples/second-import.jsonl", ROOT / "tests/frozen", save("a.sse", "<html>")]
    replayed = cli(
        "replay", *paths, "--json", "--events", "--fault", "all", "--ignore", "file-torn"
    ).out
    lines = {line.partition('"data"')[0][:40] + line[-60:]: line for line in replayed.splitlines()}
    records = [
        *map(json.loads, [*lines.values(), *cli("diff", paths[0], "--json").out.splitlines()])
    ]
    for record in records:
        validator.validate(record)
    assert {r["type"] for r in records} == {"result", "finding", "event", "difference", "summary"}
    assert not validator.is_valid({**records[-1], "streams": "one"})
    assert (
        cli("replay", *paths, "--json", "--events", "--fault", "all", "--ignore", "file-torn").out
        == replayed
    )


def test_settings_come_from_the_nearest_pyproject(cli, save):
    body = b.chat("a", " " * 20)
    save("pyproject.toml", '[tool.streamdoctor]\nrunaway-characters = 10\nfail-on = "warning"')
    assert cli("replay", "-", stdin=body).code == 1
    assert cli("replay", "-", "--fail-on", "error", stdin=body).code == 0
    save("pyproject.toml", '[tool.streamdoctor]\nignore = ["not-a-stream"]')
    assert cli("replay", "-").code == 0


@pytest.mark.parametrize(
    ("table", "options", "said"),
    [
        ("stall-second = 3", [], "did you mean `stall-seconds`?"),
        ('ignore = ["in-band-eror"]', [], "did you mean `in-band-error`?"),
        ('ignore = "in-band-error"', [], "`ignore` should be a list of rules"),
        ('fail-on = "fatal"', [], "`fail-on` should be 'error', 'warning' or 'info'"),
        ("stall-seconds = -1", [], "above 0"),
        ("stall-seconds =", [], "not valid TOML"),
        ("", ["--ignore", "truncated"], "did you mean `stream-truncated`?"),
        ("", ["--format", "json"], "did you mean `jsonl`?"),
        ("", ["--expect", "code"], "--expect needs a program"),
        ("", ["--engine", "reference", "--fix", "mark-span"], "--fix mends the legacy engine"),
        ("", ["--report", "out.xml"], "FORMAT=FILE"),
        ("", ["--expect", "code", "--", "app"], "try --expect text"),
        ("", ["--"], "give a command after --"),
    ],
)
def test_a_mistake_gets_one_clear_message(cli, save, table, options, said):
    save("pyproject.toml", f"[tool.streamdoctor]\n{table}")
    ran = cli("replay", "-", *options, stdin=b.chat("a"))
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert said in ran.err


def test_a_plain_replay_imports_nothing_heavy(cli):
    ran = cli("replay", "-", stdin=b.chat("a"), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert "orjson" in imported
    assert not imported & {"asyncio", "httpx", "pydantic", "rapidfuzz", "rich.console", "yaml"}
