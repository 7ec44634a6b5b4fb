import json
import sys
from pathlib import Path

import pytest

from streamdoctor.diff.selection import Selection
from tests import builders as b

SAMPLES = Path(__file__).parents[2] / "samples"


def fields(ran):
    return [difference["field"] for difference in ran.records("difference")]


def test_one_path_shows_what_the_prefix_merge_would_do(cli):
    body = b.responses("#", " one\n", "x = 1\n", "#", " two\n", "y = 2\n")
    ran = cli("diff", "-", stdin=body)
    assert ran.code == 1
    assert "   |  -  two\n   |  + # two\n" in ran.out and "   |  - x = 1\n" in ran.out
    (difference,) = cli("diff", "-", "--json", stdin=body).records("difference")
    assert (difference["field"], difference["event"]) == ("code[0]", 6)


def test_an_unaffected_stream_has_no_difference_and_findings_do_not_fail_it(cli):
    ran = cli("diff", "-", stdin=b.chat("a", {"content": 1}, "not json" * 2))
    assert (ran.code, ran.out) == (0, "1 stream: 0 differences\n")


def test_a_fault_shows_the_span_and_the_lifecycle(cli):
    found = fields(cli("diff", "-", "--fault", "hook-raises", "--json", stdin=b.chat("a", "b")))
    assert {"span.status", "lifecycle.cleanup_ran", "lifecycle.response_closed"} <= set(found)


def test_ids_times_and_boundaries_are_no_difference(cli, save):
    cli("export", SAMPLES / "second-import.jsonl", "--to", "body", "-o", "a.sse")
    call = b.chat(b.call(0, '{"a":1}', id="call_x", name="f"))
    other = b.chat(b.call(0, '{"a"', id="call_y", name="f"), b.call(0, ": 1}")).replace(
        b"c1", b"c2"
    )
    assert cli("diff", SAMPLES / "second-import.jsonl", "a.sse").code == 0
    ran = cli("diff", save("b.sse", call), save("c.sse", other), "--json")
    assert fields(ran) == ["usage.output_tokens", "span.attributes.gen_ai.usage.output_tokens"]


def test_true_is_not_one_in_arguments(cli, save):
    old, new = (
        save(f"{v}.sse", b.chat(b.call(0, f'{{"a":{v}}}', name="f"))) for v in ("1", "true")
    )
    assert fields(cli("diff", old, new, "--json")) == ["tool_calls[0].arguments"]


@pytest.fixture
def folders(save):
    for name, body in {"same": "a", "changed": "a", "gone": "a"}.items():
        save(f"old/{name}.sse", b.chat(body))
    save("new/same.sse", b.chat("a"))
    save("new/changed.sse", b.chat("b", finish="length"))
    save("new/added.sse", b.chat("a"))


def test_folders_pair_by_name_and_an_added_or_missing_one_differs(cli, folders):
    ran = cli("diff", "old", "new", "--json", "--ignore-field", "span")
    found = [(Path(d["source"]).name, d["field"]) for d in ran.records("difference")]
    assert found == [
        ("added.sse", "result"),
        ("changed.sse", "text"),
        ("changed.sse", "outcome"),
        ("gone.sse", "result"),
    ]


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["--only-field", "text"], ["text"]),
        (
            ["--only-field", "span.attributes.gen_ai.*"],
            ["span.attributes.gen_ai.response.finish_reasons"],
        ),
        (["--ignore-field", "text,outcome", "--ignore-field", "spans"], []),
    ],
)
def test_fields_can_be_selected(cli, folders, options, left):
    ran = cli("diff", "old/changed.sse", "new/changed.sse", "--json", *options)
    assert (fields(ran), ran.code) == (left, int(bool(left)))


def test_either_side_may_be_saved_output_however_it_was_saved(cli, folders, save):
    saved = cli("replay", "old", "--json").out
    pretty = "\n".join(
        json.dumps(json.loads(line), indent=2, sort_keys=True) for line in saved.splitlines()
    )
    listed = json.dumps(list(map(json.loads, saved.splitlines())))
    for form in (
        saved.encode(),
        saved.replace("\n", "\r\n").encode("utf-16"),
        pretty.encode(),
        listed.encode(),
    ):
        save("saved.jsonl", form)
        assert cli("diff", "saved.jsonl", "old").code == 0
    assert "text" in fields(cli("diff", "new", "saved.jsonl", "--json"))


def test_update_writes_and_accepts_a_baseline(cli, folders):
    assert cli("diff", "base.jsonl", "old", "--update").code == 0
    assert [cli("diff", "base.jsonl", side).code for side in ("old", "new")] == [0, 1]
    ran = cli("diff", "base.jsonl", "new", "--update")
    assert (ran.code, ran.out) == (0, "")
    assert ran.err == "wrote 3 results to base.jsonl, accepting 5 differences\n"
    assert cli("diff", "base.jsonl", "new").code == 0


def test_the_gate_shows_the_line_behind_a_difference(cli, save):
    gate = ["diff", "base.jsonl", SAMPLES / "chat.jsonl", "--fault", "runaway"]
    clean, leaky = (SAMPLES / f"programs/{kind}_app.py" for kind in ("clean", "leaky"))
    assert cli(*gate, "--update", "--", sys.executable, clean).code == 0
    ran = cli(*gate, "--", sys.executable, leaky)
    assert ran.code == 1 and "lifecycle.response_closed" in ran.out and "leaky_app.py:" in ran.out


def test_update_loses_nothing(cli, folders, tmp_path):
    ran = cli("diff", "old/same.sse", "new", "--update")
    assert (ran.code, (tmp_path / "old/same.sse").read_bytes()) == (2, b.chat("a"))
    assert cli("diff", "base.jsonl", "nowhere", "--update").code == 2
    assert not (tmp_path / "base.jsonl").exists()


def test_a_damaged_baseline_is_named_by_line(cli, folders, save):
    save("base.jsonl", cli("replay", "old/same.sse", "--json").out + "<<<<<<< HEAD\n")
    ran = cli("diff", "base.jsonl", "old")
    assert ran.code == 2 and "line 4 is not a JSON object; resolve the merge conflict" in ran.err


def test_a_stream_that_speaks_of_results_is_no_baseline(cli, folders, save):
    call = {"function": {"name": "f", "arguments": {"type": "result", "source": "a"}}}
    body = b.ndjson({"model": "m", "done": True, "message": {"tool_calls": [call]}})
    stream = save("s.jsonl", body)
    assert (cli("diff", stream, "old", "--update").code, stream.read_bytes()) == (2, body)


def test_a_report_never_replaces_an_input(cli, folders, tmp_path):
    for command in (["replay"], ["diff", "new/same.sse"]):
        ran = cli(*command, "old/same.sse", "--report", "junit=old/same.sse")
        assert (ran.code, (tmp_path / "old/same.sse").read_bytes()) == (2, b.chat("a"))


@pytest.mark.parametrize(
    ("only", "field", "is_kept"),
    [
        ("spans.status", "spans[run > chat]", True),
        ("spans[run > chat].status", "spans[run]", True),
        ("spans[run].status", "spans[other]", False),
        ("tool_calls.arguments", "tool_calls[1]", True),
        ("tool_calls.arguments", "tool_calls[1].name", False),
        ("span", "spans[run].status", True),
        ("code[1]", "code[0]", False),
    ],
)
def test_what_is_missing_differs_in_every_field_within_it(only, field, is_kept):
    assert Selection(only=(only,)).keeps(field) == is_kept


def test_an_empty_baseline_is_an_error_and_not_a_stream(cli, folders, save):
    ran = cli("diff", save("base.jsonl", "").name, "old")
    assert (ran.code, ran.err) == (2, "error: base.jsonl: it is empty\n")


def test_exported_spans_compare_as_trees(cli, folders):
    for name in ("old/same", "new/same", "new/changed"):
        cli("export", f"{name}.sse", "--to", "otlp", "-o", f"{name}.json")
    assert cli("diff", "old/same.json", "new/same.json").code == 0
    found = fields(cli("diff", "old/same.json", "new/changed.json", "--json"))
    assert found == ["spans[chat m].attributes.gen_ai.response.finish_reasons"]


def test_a_mistyped_field_gets_a_suggestion(cli, folders):
    assert "did you mean `code`?" in cli("diff", "old", "new", "--only-field", "cod").err
    assert "`usage.output_tokens`?" in cli("diff", "old", "--only-field", "usage.output_token").err
