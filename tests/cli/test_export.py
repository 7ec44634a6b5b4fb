import gzip
import json
from pathlib import Path

import pytest
import yaml
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests import builders as b

CHAT = Path(__file__).parents[2] / "samples/chat.jsonl"


@pytest.mark.parametrize("name", ["r.jsonl", "r.jsonl.zst", "r.jsonl.gz"])
@pytest.mark.parametrize(
    "body",
    [b.chat("é") + b": tail", b.every_dialect("a")["bedrock-converse"]],
    ids=["sse", "binary"],
)
def test_a_body_survives_the_round_trip(cli, tmp_path, name, body):
    assert cli("export", "-", "--to", "recording", "-o", name, stdin=body).code == 0
    assert cli("export", name, "--to", "body", "-o", "back").code == 0
    assert (tmp_path / "back").read_bytes() == body


def test_a_compressed_recording_is_the_same_file(cli, tmp_path):
    cli("export", CHAT, "--to", "recording", "-o", "r.jsonl.gz")
    assert gzip.decompress((tmp_path / "r.jsonl.gz").read_bytes()) == CHAT.read_bytes()


def test_a_folder_will_do_if_it_holds_one_stream(cli, save):
    save("calls/a.sse", b.chat("a"))
    assert cli("export", "calls", "--to", "body").out == b.chat("a").decode()
    save("calls/b.sse", b.chat("b"))
    assert "give one of its files, such as calls" in cli("export", "calls", "--to", "body").err


def test_nothing_is_overwritten_unasked_and_never_the_input(cli, save):
    mine = save("mine.sse", b.chat("mine"))
    assert "add --force" in cli("export", CHAT, "--to", "body", "-o", mine).err
    assert "is the input too" in cli("export", mine, "--to", "recording", "-o", mine, "--force").err
    assert mine.read_bytes() == b.chat("mine")
    assert cli("export", CHAT, "--to", "body", "-o", mine, "--force").code == 0


def test_one_call_of_a_cassette_is_chosen_by_index(cli, save):
    calls = [{"when": {"path": "/"}, "then": {"body": b.chat(text).decode()}} for text in "ab"]
    path = save("c.yaml", yaml.dump_all(calls, sort_keys=False))
    assert "choose one with --index: 0, 1" in cli("export", path, "--to", "body").err
    assert cli("export", path, "--to", "body", "--index", "1").out == b.chat("b").decode()


def test_otlp_is_what_the_protocols_own_parser_takes(cli):
    exported = json.loads(
        cli("export", "-", "--to", "otlp", stdin=b.responses("a", end="failed")).out
    )
    (span,) = (
        ParseDict(exported, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans
    )
    assert (span.name, span.kind, span.status.code) == ("chat m", 3, 2)
    assert (
        len(bytes.fromhex(exported["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]))
        == 16
    )
