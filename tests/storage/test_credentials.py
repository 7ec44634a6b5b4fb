"""Which values are credentials, and that masking them leaves all else as it was."""

import json
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamdoctor
from streamdoctor.probes.python import credentials, masking
from streamdoctor.storage import redact
from streamdoctor.storage.scrubber import BodyScrubber
from tests.programs import chat, chat_body, replay

KEY = "Zq7key0123456789abcdef"


@pytest.fixture(autouse=True)
def nothing_learnt(monkeypatch):
    monkeypatch.setattr(masking, "_learnt", set())


def public(body):
    return redact.public_request("POST", "http://127.0.0.1/v1", [], json.dumps(body))[0].body


@pytest.mark.parametrize(
    "body",
    [
        {"token": KEY},
        {"extra": [{"clientSecret": KEY}]},
        {"data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": KEY}}}]},
        {"vertex_credentials": json.dumps({"private_key": f"a\n{KEY}\n"})},
        {"settings": json.dumps({"inner": json.dumps({"password": f'"{KEY}'})})},
        {"database": f"mongodb://user:{KEY}@host/"},
        {"database": f"Server=host;Password={KEY};"},
        {"storage": f"AccountName=a;AccountKey={KEY}==;"},
        {"tools": [{"headers": {"X-Gateway": KEY}}]},
        {"messages": [{"content": f"use postgres://user:{KEY}@host"}]},
        {"messages": [{"content": json.dumps({"access_token": KEY})}]},
    ],
)
def test_a_credential_is_masked_at_any_depth_and_the_body_stays_json(body):
    assert KEY not in public(body)
    assert json.loads(public(body)).keys() == body.keys()


def test_a_password_that_is_a_word_is_masked_only_where_it_is_a_password():
    body = {"password": "dragon", "db": "redis://:dragon@host", "prompt": "a dragon"}
    expected = {"password": "REDACTED", "db": "redis://:REDACTED@host", "prompt": "a dragon"}
    assert json.loads(public(body)) == expected


def test_schemas_arguments_and_other_kinds_of_key_survive():
    schema = {"properties": {"key": {"type": "string"}, "password": {"description": "Yours"}}}
    body = {
        "max_tokens": 100,
        "prompt_cache_key": KEY,
        "eos_token": "<|end_of_text|>",
        "tools": [{"parameters": schema | {"required": ["key", "token"]}}],
        "messages": [
            {"arguments": json.dumps({"key": KEY, "token": KEY}), "signature": KEY},
            {"content": "password = settings.password; postgres://user:password@localhost"},
        ],
    }
    assert public(body) == json.dumps(body)


@pytest.mark.parametrize(
    "name, value, is_secret",
    [
        ("AWS_BEARER_TOKEN_BEDROCK", KEY, True),
        ("OPENAI_API_KEY_2", KEY, True),
        ("AZURE_OPENAI_KEY1", KEY, True),
        ("PGPASSWORD", KEY, True),
        ("OPENAI_API_KEYS", f"{KEY},another0123456789", True),
        ("DATABASE_URL", f"postgres://user:{KEY}@host/db", True),
        ("TOKENIZER", KEY, False),
        ("CACHE_KEY", KEY, False),
        ("GOOGLE_APPLICATION_CREDENTIALS", f"/etc/{KEY}.json", False),
    ],
)
def test_a_variable_is_known_by_the_words_of_its_name(name, value, is_secret):
    found = list(credentials.in_variables([(name, value)]))
    assert KEY in found if is_secret else not found


def test_a_variable_or_a_token_needs_no_digit_but_a_plain_key_does():
    names = ("OPENAI_KEY", "token", "key")
    known = [name for name in names if credentials.is_credential(name, "only-plain-letters")]
    assert known == ["OPENAI_KEY", "token"]


def test_a_secret_that_an_excerpt_cuts_is_masked():
    masking.learn([KEY])
    assert masking.masked_text(f"…{KEY[9:]} and {KEY[:9]}…") == "…REDACTED and REDACTED…"


def test_a_line_cut_after_the_word_stream_is_not_taken_for_the_dummy_key():
    masking.learn([masking.DUMMY_KEY])
    assert masking.masked_text("create(tools=TOOLS, stream…") == "create(tools=TOOLS, stream…"


def scrubbed(body, size):
    scrubber = BodyScrubber([KEY])
    chunks = [body[at : at + size] for at in range(0, len(body), size)]
    ready = [chunk for data in chunks for chunk in scrubber.feed(None, data)] + scrubber.flush()
    assert [len(data) for _, data in ready] == list(map(len, chunks))
    return b"".join(data for _, data in ready)


@given(st.integers(1, len(KEY)), st.integers(1, 400))
def test_a_secret_is_masked_alike_in_deltas_and_in_a_snapshot(step, size):
    def body(key):
        deltas = [key[at : at + step] for at in range(0, len(key), step)]
        return chat_body('Z "Zq7k', *deltas, "!") + json.dumps({"echo": key}).encode()

    assert scrubbed(body(KEY), size) == body(KEY[:3] + "*" * (len(KEY) - 3))


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_binary_frame_keeps_a_right_checksum(size):
    def frame(text):
        payload = json.dumps({"text": text}).encode()
        start = (len(payload) + 16).to_bytes(4) + bytes(4)
        start += crc32(start).to_bytes(4) + payload
        return start + crc32(start).to_bytes(4)

    masked = KEY[:3] + "*" * (len(KEY) - 3)
    assert scrubbed(frame(KEY) + frame("more"), size) == frame(masked) + frame("more")


READ = """
    import http.client, urllib.parse
    def ask(headers={}):
        connection = http.client.HTTPConnection(urllib.parse.urlsplit(URL).netloc)
        connection.request("POST", "/v1/chat/completions", json.dumps(BODY), headers)
        return "".join(map(piece, connection.getresponse().read().decode().splitlines()))
"""


def test_no_secret_of_a_program_is_in_its_records_or_its_saved_run(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN_2", KEY + "a")
    source = """
        from opentelemetry import trace
        os.environ["LOADED_LATE_API_KEY"] = late = "Zq7key" + "late0123456789"
        sent = "Zq7key" + "sent0123456789"
        ask({"Authorization": "Bearer " + sent})
        said = " ".join([os.environ["SOME_TOKEN_2"], late, sent])
        trace.get_tracer("app").start_span("chat", attributes={"said": said}).end()
        print(said)
        sys.exit(said)
    """
    replayed = replay(tmp_path, READ, source, save_to=tmp_path / "runs")
    (saved,) = (tmp_path / "runs").iterdir()
    assert replayed.result.output == "REDACTED REDACTED REDACTED\n"
    assert "Zq7key" not in repr(replayed.records) + saved.read_text()


@pytest.mark.parametrize("printed, is_wrong", [("ask()", False), (repr(KEY[::-1]), True)])
def test_the_output_is_judged_before_it_is_masked(tmp_path, monkeypatch, printed, is_wrong):
    monkeypatch.setenv("FIRST_API_KEY", KEY)
    monkeypatch.setenv("SECOND_API_KEY", KEY[::-1])
    source = f"ask(); print({printed})"
    replayed = replay(tmp_path, READ, source, traces=[chat(KEY[:9], KEY[9:])], expect="text")
    assert ("merge-corrupts" in {finding.rule for finding in replayed.findings}) == is_wrong
    assert replayed.result.output == "REDACTED\n" and KEY not in repr(replayed.records)


def test_a_watch_log_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)

    @streamdoctor.watch(path=tmp_path / "log.jsonl")
    def pieces():
        yield from (KEY[:3], KEY[3:], {"tool": {"authorization": "other0123456789"}, "key": "up"})
        raise ValueError(f"bad key {KEY}")

    with pytest.raises(ValueError, match=KEY):
        list(pieces())
    log = (tmp_path / "log.jsonl").read_text()
    assert "0123456789" not in log and '"key":"up"' in log and len(log.splitlines()) == 5
