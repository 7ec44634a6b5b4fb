"""What the stand-in sends and refuses, held against the real recordings in ../shared/corpus.

When a new recording fails here, send the name that is listed, or add it to those passed over.
"""

import csv
import json
import re
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

import pytest

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model import jsonio
from streamdoctor.runner.streams import to_serve
from streamdoctor.scenarios.pieces import Pieces
from tests.provider_requests import ALL_FEATURES, official_turns
from tests.shared.parts import SHARED

CORPUS = SHARED / "corpus"
VENDORS = {
    "openai-chat": "openai",
    "openai-responses": "openai",
    "anthropic": "anthropic",
    "gemini": "google|gemini|vertex",
    "bedrock-converse": "bedrock",
    "ollama": "ollama",
    "cohere": "cohere",
}
# What is inside these is the user's own JSON, or repeats the request.
OPAQUE = {"args", "input", "arguments", "metadata", "tools", "tool_choice", "format", "document"}
# For each dialect, why some names are never sent, and patterns for them.
PASSED_OVER = {
    "openai-chat": {"padding, which `unknown-fields` stands for": "obfuscation"},
    "openai-responses": {
        "files and logs of code that the provider ran": "*annotation*.container_id "
        "*annotation*.file* *=container_file_citation *.outputs.*",
        "MCP servers": "*mcp_list_tools* *.server_label item.tools response.output.tools",
        "one more code of an error": "error.type=insufficient_quota",
        "settings and accounts that say nothing of the answer": "response.*_penalty "
        "response.moderation response.prompt_cache_retention response.reasoning.context "
        "response.reasoning.mode response.text.verbosity response.tool_usage",
    },
    "anthropic": {
        "tools that the provider ran, beyond one search and one program": "content_block.content.* "
        "content_block.caller.* content_block.type=*_tool_* content_block.is_error "
        "content_block.server_name delta.container usage.server_tool_use",
        "citations of documents, which come as those of pages do": "delta.citation.*",
        "the accounts of a compaction": "context_management usage.iterations",
    },
    "gemini": {
        "tools that the provider ran, beyond one search and one program": "*.parts.tool* "
        "*Code.id *Result.id *.retrievedContext *.segment.text usageMetadata.toolUse*",
        "numbers in pieces of arguments, which come whole": "*.numberValue",
        "notes that say nothing of the answer": "*.citationMetadata *.finishMessage createTime "
        "*.safetyRatings error.details usageMetadata.serviceTier *.candidatesTokensDetails",
    },
    "bedrock-converse": {"the output of a tool or a guardrail": "delta.toolResult trace"},
    "cohere": {"where a citation belongs": "*.citations.content_index *=TEXT_CONTENT"},
}


def names_in(value, place=""):
    """Each field and each value of `type`, named by the fields that lead to it."""
    if isinstance(value, list):
        for item in value:
            yield from names_in(item, place)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{place}{key}={inner}" if key == "type" else place + key
            if key not in OPAQUE:
                yield from names_in(inner, f"{place}{key}.")


def names_of(reading):
    pieces = Pieces(reading).events
    events = {f"event {piece.name}" for piece in pieces if piece.name}
    return events | {name for each in pieces for name in names_in(jsonio.loads_or(each.data))}


@cache
def recorded_names(dialect):
    with (CORPUS / "SOURCES.tsv").open(encoding="utf-8") as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["file"].startswith(f"{dialect}/")
        ]
    paths = [str(CORPUS / row["file"]) for row in rows if re.match(VENDORS[dialect], row["vendor"])]
    assert paths
    return {name for trace in to_serve(paths) for name in names_of(Reading(trace))}


@cache
def sent_names(dialect):
    turns = (turn for _, turn in official_turns(ALL_FEATURES[dialect]) if turn.reading.is_stream)
    return {name for turn in turns for name in names_of(turn.reading)}


def unsent(dialect):
    """A field is left out if the one that holds it is unsent too."""
    lacking = recorded_names(dialect) - sent_names(dialect)
    return sorted(
        name for name in lacking if name.partition("=")[0].rpartition(".")[0] not in lacking
    )


@pytest.mark.parametrize("dialect", VENDORS)
def test_each_name_in_a_real_stream_is_sent_or_passed_over(dialect):
    patterns = " ".join(PASSED_OVER.get(dialect, {}).values()).split()
    names = [name.replace("event ", "") for name in unsent(dialect)]
    assert [name for name in names if not any(fnmatchcase(name, each) for each in patterns)] == []
    assert [each for each in patterns if not any(fnmatchcase(name, each) for name in names)] == []


def test_no_request_that_a_provider_answered_is_refused():
    judged = 0
    for trace in to_serve([str(CORPUS / "containers")]):
        request = getattr(trace, "request", None)
        url = urlsplit(request.url if request else "")
        dialect = dialect_at(url.path)
        if dialect and dialect.requests and request.body and trace.response.status == 200:
            body = json.loads(request.body)
            ask = dialect.requests.read(url.path, body)
            assert not ask or dialect.violations(ask, body) == (), trace.source
            judged += 1
    assert judged >= 10
