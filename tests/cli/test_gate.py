"""`--accept` and a baseline pass what is known, and fail on anything new or worse."""

import json
import sys

import pytest

from streamdoctor.diff.fields import changes
from streamdoctor.model.span_values import normalised_text
from tests import builders as b
from tests.programs import chat_body, write

pytestmark = pytest.mark.slow

LEAK = """
    import httpx
    client, held = httpx.Client(), []
    def peek():
        response = client.send(client.build_request("POST", URL, json=BODY), stream=True)
        held.append(response.iter_lines())
        next(held[-1])
"""
APP = ("--", sys.executable, "app.py")


@pytest.fixture
def leaky(tmp_path, save):
    save("calls/chat.sse", chat_body())
    write(tmp_path, LEAK, "peek()")


def test_an_accepted_finding_passes_though_its_line_moves(cli, tmp_path, leaky):
    gate = ("replay", "calls", "--accept", "known.jsonl")
    assert cli(*gate, "--update", *APP).code == 0
    write(tmp_path, "\n\n", LEAK, "peek()")
    ran = cli(*gate, "--json", *APP)
    (finding,) = ran.records("finding")
    assert (ran.code, finding["accepted"], finding["function"]) == (0, True, "peek")

    write(tmp_path, LEAK, "peek(); peek()")
    assert cli(*gate, *APP).code == 1

    write(tmp_path, "import httpx; httpx.post(URL, json=BODY)")
    ran = cli(*gate, *APP)
    assert ran.code == 0 and "gone[response-unclosed]: app.py, peek" in ran.out


def test_a_worse_finding_is_not_accepted_and_other_scenarios_keep_their_entries(cli, save):
    save("a.sse", b.chat("a")[:-30])
    save("b.sse", b.chat("b")[:-30])
    gate = ("--engine", "reference", "--accept", "known.jsonl")
    cli("replay", "a.sse", "--fault", "close", "--engine", "legacy", *gate[2:], "--update")
    known = save("b.sse", b.chat("b", "c").partition(b"\n\n")[0] + b"\n\n").with_name("known.jsonl")
    before = known.read_text()
    assert cli("replay", "b.sse", *gate).code == 1
    cli("replay", "b.sse", *gate, "--update")
    assert set(before.splitlines()) < set(known.read_text().splitlines())
    assert cli("replay", "b.sse", *gate).code == 0
    known.write_text(known.read_text().replace('"error"', '"warning"'))
    assert cli("replay", "b.sse", *gate).code == 1


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "--update writes"),
        ('{"type": "result"}', "not a file of accepted findings"),
        ('{"type": "accepted", "version": 2}', "newer version"),
        ('{"type": "accepted", "version": 1}\n{"name": "a"}', "line 2 has no valid `rule`"),
    ],
)
def test_a_bad_file_of_findings_is_refused(cli, save, content, cause):
    if content:
        save("known.jsonl", content)
    ran = cli("replay", "-", "--accept", "known.jsonl", stdin=b.chat("a"))
    assert ran.code == 2 and cause in ran.err


def test_a_second_leak_is_a_difference_unless_the_baseline_could_not_hold_it(cli, tmp_path, leaky):
    gate = ("diff", "baseline.jsonl", "calls")
    cli(*gate, "--update", *APP)
    write(tmp_path, LEAK, "peek(); peek()")
    difference, _calls = cli(*gate, "--json", *APP).records("difference")
    assert difference["field"] == "findings[response-unclosed in app.py, peek]"
    assert (difference["old"], difference["new"]) == ({"error": 1}, {"error": 2})

    result = json.loads((tmp_path / "baseline.jsonl").read_text())
    del result["findings"], result["calls"]
    (tmp_path / "baseline.jsonl").write_text(json.dumps(result))
    ran = cli(*gate, *APP)
    assert ran.code == 0 and "the program has response-unclosed" in " ".join(ran.out.split())


def test_a_lost_call_differs_and_a_crash_that_is_not_compared_is_said(cli, tmp_path, leaky):
    gate, call = ("diff", "baseline.jsonl", "calls"), "\nurllib3.request('POST', URL, json=BODY)"
    write(tmp_path, "import urllib3", call, call)
    cli(*gate, "--update", *APP)
    write(tmp_path, "import urllib3", call)
    (difference,) = cli(*gate, "--json", *APP).records("difference")
    assert (difference["field"], difference["old"], difference["new"]) == ("calls", 2, 1)

    write(tmp_path, "import urllib3", call, "; 1 / 0")
    findings = cli(*gate, "--only-field", "outcome", "--json", *APP).records("finding")
    assert findings[-1]["rule"] == "not-checked" and "program-failed" in findings[-1]["message"]


@pytest.mark.parametrize(
    "option, code, said",
    [
        (("--only-field", "output"), 2, "no result has the field `output`"),
        (("--only-field", "span.attributes.nothing"), 2, "no result has the field"),
        (("--ignore-field", "*"), 2, "leaves no field"),
        (("--only-field", "code"), 0, "`code` is empty in every result"),
        (("--only-field", "text,span.attributes.gen_ai.*"), 0, "0 differences\n"),
    ],
)
@pytest.mark.parametrize("sides", [1, 2])
def test_a_comparison_of_nothing_is_refused_or_said(cli, save, option, code, said, sides):
    ran = cli("diff", *[save("a.sse", b.chat("a"))] * sides, *option)
    assert ran.code == code and said in ran.out + ran.err


def test_sides_with_no_result_in_common_are_refused_if_that_is_no_difference(cli, save):
    save("old/a.sse", b.chat("a"))
    save("new/b.sse", b.chat("b"))
    gate = ("diff", "old", "new", "--ignore-field", "result")
    ran = cli(*gate)
    assert ran.code == 2 and "nothing was compared" in ran.err
    save("new/a.sse", b.chat("a"))
    assert cli(*gate).code == 0


def differing(old, new, **options):
    return [change.field for change in changes(old, new, **options)]


def test_a_lost_id_or_signature_differs_and_a_changed_one_only_under_ids():
    def result(id, *signatures):
        return {"tool_calls": [{"id": id, "name": "f"}], "signatures": list(signatures)}

    both = ["tool_calls[0].id", "signatures"]
    assert differing(result("a", "s"), result(None)) == both
    assert differing(result("a", "s"), result("b", "t")) == []
    assert differing(result("a", "s"), result("b", "t"), ids=True) == both


def test_a_model_name_keeps_its_numbers():
    def run(model, **more):
        spans = [{"name": "chat", "attributes": {"model": normalised_text(model)}}]
        return {"exit_code": 0, "spans": spans, **more}

    now = run("ft:gpt-4o:2024", findings=[])
    assert differing(run("ft:gpt-4o:2025", findings=[]), now) == ["spans[chat].attributes.model"]


@pytest.mark.parametrize("is_ignored_from_the_start", [True, False])
def test_diff_leaves_out_the_rules_that_the_project_ignores(
    cli, save, leaky, is_ignored_from_the_start
):
    settings = b'[tool.streamdoctor]\nignore = ["response-unclosed"]\n'
    save("pyproject.toml", settings if is_ignored_from_the_start else b"")
    save("baseline.jsonl", cli("replay", "calls", "--json", *APP).out.encode())
    save("pyproject.toml", settings)
    assert cli("diff", "baseline.jsonl", "calls", *APP).code == 0


@pytest.mark.parametrize(
    "option",
    ["--stall-seconds=10", "--timeout=5", "--runaway-bytes=9", "--fresh", "--allow-network"],
)
def test_an_option_of_a_program_is_refused_where_there_is_none(cli, leaky, option):
    ran = cli("replay", "calls", option)
    assert ran.code == 2 and f"{option.partition('=')[0]} needs a program" in ran.err
