"""Programs on the official SDKs, beside a stand-in that behaves as their providers do."""

import json
import sys

import httpx
import openai
import pytest

from streamdoctor.net.standin import StandIn
from streamdoctor.runner.serving import made_up
from streamdoctor.scenarios.made_up.tools import AllowedTools
from tests import provider_requests as r

pytestmark = pytest.mark.slow
ASKING = """\
import json, os
from urllib.request import urlopen
def events(path="/chat/completions", url="OPENAI_BASE_URL", **body):
    with urlopen(os.environ[url] + path, json.dumps({"stream": True, **body}).encode()) as reply:
        return [json.loads(line[6:]) for line in reply if line.startswith(b"data: {")]
def choices(*messages, **more):
    chunks = events(model="gpt-4o", messages=messages or [USER], **more)
    return [choice for chunk in chunks for choice in chunk["choices"]]
def ask(*messages):
    return "".join(each["delta"].get("content") or "" for each in choices(*messages))
USER = {"role": "user", "content": "CODE or CHAT?"}
"""


@pytest.fixture
def check(cli, tmp_path):
    def run(source, *words, scenario="plain"):
        (tmp_path / "app.py").write_text(ASKING + source)
        return cli("check", f"--scenario={scenario}", *words, "--", sys.executable, "app.py")

    return run


def found(done):
    records = map(json.loads, done.out.splitlines())
    return [(each["rule"], each["severity"]) for each in records if each["type"] == "finding"]


@pytest.fixture
def client(request):
    with (
        StandIn(made_up(getattr(request, "param", None), 0, None, AllowedTools())) as server,
        openai.OpenAI(
            base_url=f"{server.url}/v1",
            api_key="made-up",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        ) as client,
    ):
        yield client


def test_a_refused_history_is_named_with_its_reason_and_its_excerpt(check):
    source = "print(ask(USER, {'role': 'assistant', 'content': 'Hi', 'tool_calls': %s}, USER))"
    assert found(check(source % None, "--json")) == []
    done = check(source % [])
    said = " ".join(done.out.split())
    assert done.code == 1 and "error[request-invalid]" in said
    assert "messages[1].tool_calls: the array needs" in said and '"tool_calls":[]' in said


def test_a_server_refuses_that_history_as_the_provider_does(client):
    turn = {"role": "assistant", "content": "Hi", "tool_calls": []}
    with pytest.raises(openai.BadRequestError, match=r"messages\[1\].tool_calls") as raised:
        client.chat.completions.create(model="gpt-4o", messages=[*r.HI, turn])
    assert raised.value.type == "invalid_request_error"


def test_the_module_level_client_is_checked(check):
    source = (
        "import openai\n"
        "with openai.chat.completions.create(model='m', messages=[USER], stream=True) as chunks:\n"
        "    print(''.join(each.choices[0].delta.content or '' for each in chunks))"
    )
    assert found(check(source, "--json")) == []


@pytest.mark.parametrize(
    "kept, expected", [((0,), []), ((1,), []), ((0, 1), [("answer-corrupted", "error")])]
)
def test_a_program_may_read_either_choice_but_not_mix_them(check, kept, expected):
    texts = f"c['delta'].get('content') or '' for c in choices(n=2) if c['index'] in {kept}"
    assert found(check(f"print(''.join({texts}))", "--json")) == expected


@pytest.mark.parametrize(
    "shown, expected",
    [
        ("ask()", []),
        ("ask().rpartition('</think>')[2]", []),
        (
            "''.join(d[d.index('</think>') + 1 :] if '</think>' in d else d)",
            [("answer-corrupted", "warning")],
        ),
    ],
)
def test_think_tags_may_be_kept_or_removed_but_not_only_when_whole(check, shown, expected):
    source = f"d = [each['delta'].get('content') or '' for each in choices()]\nprint({shown})"
    assert found(check(source, "--json", scenario="think-tags,think-tags-split")) == expected


@pytest.mark.parametrize(
    "thoughts, expected", [("u['thoughtsTokenCount']", []), ("0", [("usage-wrong", "error")])]
)
def test_the_output_tokens_of_gemini_include_its_thoughts(check, thoughts, expected):
    target, body = r.gemini()
    source = f"u = events({target!r}, 'GOOGLE_GEMINI_BASE_URL', **{body})[-1]['usageMetadata']\n"
    source += f"print('tokens', u['candidatesTokenCount'] + {thoughts})"
    assert found(check(source, "--json", scenario="plain,reasoning-tokens")) == expected


def test_a_router_is_told_of_the_answer_option_and_then_passes(check):
    source = "print(ask({'CHAT': {'role': 'user', 'content': 'Go on.'}}[ask()]))"
    assert "failed on the made-up words" in " ".join(check(source).out.split())
    assert found(check(source, "--json", "--answer=or CHAT=>CHAT", scenario="plain,emoji")) == []
    mistyped = check(source, "--answer=or CHAP=>CHAT")
    assert mistyped.code == 2 and "no prompt matches" in mistyped.err


@pytest.mark.parametrize("prompt, loops", [("Again.", True), ("%s?", False)])
def test_a_program_that_asks_again_and_again_is_told_too(check, prompt, loops):
    source = (
        "turns = [USER]\n"
        "for word in ('Why', 'How', 'When', 'Where'):\n"
        "    print(text := ask(*turns))\n"
        "    turns.append(dict(role='assistant', content=text))\n"
        f"    turns.append(dict(USER, content={prompt!r}.replace('%s', word)))"
    )
    assert ("--answer" in check(source).out) == loops


@pytest.mark.parametrize("spec, said", [("CHAT", "PATTERN=>TEXT"), ("(=>x", "in the pattern")])
def test_a_bad_answer_option_gets_one_message(check, spec, said):
    done = check("", f"--answer={spec}")
    assert done.code == 2 and said in done.err


def test_a_program_is_not_blamed_for_an_api_that_is_not_spoken(check):
    done = check("print(ask()); events('/threads/thread_1/messages')", "--json")
    assert done.code == 2 and found(done) == [] and "not spoken" in done.out + done.err


@pytest.mark.parametrize(
    "path, status",
    [
        ("/model/meta.llama3-8b-instruct-v1:0/invoke-with-response-stream", 404),
        ("/model/anthropic.claude-sonnet-4-5/invoke-with-response-stream", 200),
        ("/v1/publishers/meta/models/llama:streamRawPredict", 404),
        ("/v1/publishers/mistralai/models/mistral-small:streamRawPredict", 200),
        ("/v1/agents/completions", 200),
    ],
)
def test_only_a_models_own_format_is_sent(client, path, status):
    reply = httpx.post(str(client.base_url.join(path)), json=r.chat()[1], trust_env=False)
    assert reply.status_code == status
    assert (b"not spoken" in reply.content) == (status == 404)
    assert (b"chat.completion.chunk" in reply.content) == ("mistral" in path or "agents" in path)


def test_a_background_response_is_queued_and_can_be_retrieved_and_deleted(client):
    queued = client.responses.create(model="m", input="Hi", background=True)
    assert (queued.status, queued.output) == ("queued", [])
    assert client.responses.retrieve(queued.id).output_text
    assert client.responses.cancel(queued.id).status == "cancelled"
    client.responses.delete(queued.id)
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(queued.id)


@pytest.mark.parametrize("client", ["eof"], indirect=True)
def test_a_broken_stream_is_resumed_where_it_stopped(client):
    events = list(client.responses.create(model="m", input="Hi", background=True, stream=True))
    id, last = events[0].response.id, events[-1].sequence_number
    assert events[1].type == "response.queued" and events[-1].type != "response.completed"
    events += client.responses.retrieve(id, stream=True, starting_after=last)
    deltas = (each.delta for each in events if each.type == "response.output_text.delta")
    assert "".join(deltas) == events[-1].response.output_text
