"""The Node probe on OpenTelemetry's SDK, and in a service."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from streamdoctor.probes.node import PRELOAD
from tests.shared.test_node_ai import AI, check, findings, node, place, replay

OWN = Path(__file__).parent / "node"
OTEL_1 = "@opentelemetry/api@1.9.1 @opentelemetry/sdk-trace-node@1.30.1"
OTEL_2 = (
    f"{AI} @opentelemetry/api@1.9.1 @opentelemetry/sdk-trace-node@2.12.2"
    " @opentelemetry/sdk-node@0.223.3 @opentelemetry/exporter-trace-otlp-http@0.223.3"
)


def test_the_sdks_spans_are_tied_to_their_call_and_counted_once_though_exported(tmp_path):
    command = node(OWN / "telemetry.mjs", tmp_path, OTEL_2)
    found = replay("error", command, "-o", tmp_path / "runs")
    assert findings(found, "rule", "blame", "location", "count") == {
        ("span-hides-failure", "ai", place(command, "// starts"), 1)
    }
    assert all('"exported"' in run.read_text() for run in (tmp_path / "runs").iterdir())
    [outer] = found[0]["spans"]
    assert [inner["name"] for inner in outer["children"]] == ["ai.streamText.doStream"]


@pytest.mark.parametrize(
    "pins, mode, rule",
    [
        (OTEL_2, "right", None),
        (OTEL_1, "ok", "span-hides-failure"),
        (OTEL_2, "unended", "span-never-ended"),
        (OTEL_2, "early", "span-ended-early"),
    ],
    ids=["2-right", "1-ok", "2-unended", "2-early"],
)
def test_of_two_calls_at_once_each_is_held_to_its_own_span(tmp_path, pins, mode, rule):
    command = node(OWN / "spans.cjs", tmp_path, pins)
    found = replay("ok,error", [*command, mode])
    assert found[0]["spans"]
    expected = {(rule, place(command, "// starts"))} if rule else set()
    assert findings(found, "rule", "location") == expected


def test_credentials_in_attributes_do_not_reach_the_probes_log(tmp_path):
    log = tmp_path / "facts.jsonl"
    environ = os.environ | {"STREAMDOCTOR_FACTS": str(log), "STREAMDOCTOR_CONTENT": "1"}
    environ["OPENAI_BASE_URL"] = ""  # So the calls fail before they are made.
    program, script = node(OWN / "spans.cjs", tmp_path, OTEL_2)
    subprocess.run([program, "--require", PRELOAD, script], env=environ, timeout=60)
    facts = map(json.loads, log.read_text().splitlines())
    stated = [fact["data"]["attributes"] for fact in facts if "data" in fact]
    masked = {"http.request.header.authorization": "REDACTED", "note": "called with REDACTED"}
    assert stated == 4 * [{"gen_ai.request.model": "gpt-4o", **masked}]


@pytest.mark.parametrize("mode", ["clean", "leaky"])
def test_a_service_is_asked_what_a_request_left_open(mode):
    command = ["node", OWN / "service.mjs", mode]
    found = check("disconnect", command, "--through=/v1/chat/completions")
    leaks = {each for each in findings(found, "rule", "fault") if each[0] == "response-unclosed"}
    assert leaks == ({("response-unclosed", "disconnect")} if mode == "leaky" else set())
    assert mode == "leaky" or not findings(found, "rule")
