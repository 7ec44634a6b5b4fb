"""The official SDKs hold conversations with made-up answers, and their requests are read right."""

import json
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import anthropic
import boto3
import cohere
import ollama
import openai
import pydantic
import pytest
from google import genai

from streamdoctor.dialects.registry import dialect_at
from streamdoctor.dialects.side_calls import side_reply
from streamdoctor.model.ask import Tool, ToolResult
from streamdoctor.scenarios.made_up.keys import Keys
from streamdoctor.scenarios.made_up.replies import Plan, Replier
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.shapes.sending import unstreamed

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
FUNCTION = {"name": "tide", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
QUESTION = {"role": "user", "content": "When is high tide?"}
THINKING = {"type": "enabled", "budget_tokens": 1024}


class Tide(pydantic.BaseModel):
    port: str
    metres: int = pydantic.Field(ge=20, le=30)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(sent or "{}")
        if (reply := side_reply(self.command, self.path, body)) is not None:
            turn = unstreamed(reply, None)
        else:
            dialect = dialect_at(self.path.partition("?")[0])
            self.server.asks.append(dialect.requests.read(self.path, body))
            keyed = self.server.keys.keyed(dialect, self.server.asks[-1], sent, body)
            turn = self.server.replier.reply(keyed)
            self.server.keys.note_answer(keyed, sent, turn.answer, is_broken=False)
            self.server.answers.append(turn.answer)
        data = b"".join(chunk for _, chunk in turn.script.chunks)
        self.send_response(200)
        self.send_header("content-type", turn.script.response.headers["content-type"])
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.url = f"http://127.0.0.1:{made.server_port}"
        made.replier = Replier(Plan(tools=AllowedTools({"*": None})))
        made.keys, made.asks, made.answers = Keys(), [], []
        Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def gpt(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="made-up") as client:
        yield client


@pytest.fixture
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="made-up") as client:
        yield client


@pytest.fixture
def gemini(server):
    options = {"base_url": server.url}
    with genai.Client(vertexai=False, api_key="made-up", http_options=options) as client:
        yield client


@pytest.fixture
def bedrock(server, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    session = boto3.Session("made-up", "made-up", region_name="eu-west-1")
    with closing(session.client("bedrock-runtime", endpoint_url=server.url)) as client:
        yield client


@pytest.fixture
def llama(server):
    with ollama.Client(server.url) as client:
        yield client


@pytest.fixture
def command(server):
    with cohere.ClientV2("made-up", base_url=server.url) as client:
        yield client


def parsed(parts):
    return [replace(part, value=json.loads(part.value)) if part.name else part for part in parts]


def assert_the_turn_came_back(server, kinds, results):
    first, second = server.asks
    assert (first.tools, first.history, first.ends_with_result) == ((Tool("tide", SCHEMA),), (), 0)
    assert [part.kind for part in second.history] == kinds
    assert parsed(second.history) == parsed(server.answers[0].parts)
    assert list(second.results) == results
    assert second.ends_with_result


def results_by_id(server):
    return [ToolResult(call.id, None, "noon") for call in server.answers[0].calls]


def test_chat_sends_back_its_calls(server, gpt):
    messages = [QUESTION]
    for _ in range(2):
        with gpt.chat.completions.stream(model="m", messages=messages, tools=TOOLS) as stream:
            message = stream.get_final_completion().choices[0].message
        messages.append(message)
        for call in message.tool_calls or []:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "noon"})
    assert_the_turn_came_back(server, ["call", "call"], results_by_id(server))
    assert (server.asks[0].stream, server.asks[0].wants_usage) == (True, False)


def test_chat_sends_back_a_legacy_function_call(server, gpt):
    messages = [QUESTION]
    for _ in range(2):
        with gpt.chat.completions.stream(model="m", messages=messages, functions=[FUNCTION]) as s:
            messages.append(s.get_final_completion().choices[0].message)
        messages.append({"role": "function", "name": "tide", "content": "noon"})
    assert_the_turn_came_back(server, ["call"], [ToolResult(None, "tide", "noon")])
    assert messages[1].tool_calls is None


def test_responses_sends_back_its_items_whose_ids_all_differ(server, gpt):
    items, replies = [QUESTION], []
    request = {"tools": [{"type": "function", **FUNCTION}], "reasoning": {"summary": "auto"}}
    for _ in range(2):
        with gpt.responses.stream(model="m", input=items, **request) as stream:
            replies.append(stream.get_final_response())
        items += replies[-1].output
        for call in (item for item in replies[-1].output if item.type == "function_call"):
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": "noon"}
            )
    assert_the_turn_came_back(server, ["reasoning", "call", "call"], results_by_id(server))
    assert len({item.id for reply in replies for item in reply.output}) == 5
    assert replies[0].tools[0].name == "tide"


def test_anthropic_sends_back_its_signed_thinking(server, claude):
    messages = [QUESTION]
    request = {"tools": [{"name": "tide", "input_schema": SCHEMA}], "thinking": THINKING}
    for _ in range(2):
        with claude.messages.stream(
            model="m", max_tokens=900, messages=messages, **request
        ) as stream:
            content = stream.get_final_message().content
        ids = [block.id for block in content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": id, "content": "noon"} for id in ids]
        messages += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": results},
        ]
    assert_the_turn_came_back(server, ["reasoning", "call", "call"], results_by_id(server))
    assert server.asks[0].wants_signatures


def test_gemini_sends_back_each_delta_of_its_thoughts(server, gemini):
    config = {
        "tools": [{"function_declarations": [FUNCTION]}],
        "thinking_config": {"include_thoughts": True},
    }
    chat = gemini.chats.create(model="gemini-3-pro", config=config)
    list(chat.send_message_stream("When is high tide?"))
    result = genai.types.Part.from_function_response(name="tide", response={"at": "noon"})
    list(chat.send_message_stream([result, result]))
    results = [ToolResult(None, "tide", '{"at":"noon"}')] * 2
    assert_the_turn_came_back(server, ["reasoning", "call", "call"], results)
    assert (server.asks[0].model, server.asks[0].wants_signatures) == ("gemini-3-pro", True)


def test_converse_sends_back_its_signed_reasoning(server, bedrock):
    messages = [{"role": "user", "content": [{"text": "When is high tide?"}]}]
    request = {
        "modelId": "arn:aws:bedrock:profile/claude:0",
        "toolConfig": {"tools": [{"toolSpec": {"name": "tide", "inputSchema": {"json": SCHEMA}}}]},
        "additionalModelRequestFields": {"thinking": THINKING},
    }
    message = bedrock.converse(messages=messages, **request)["output"]["message"]
    ids = [block["toolUse"]["toolUseId"] for block in message["content"][1:]]
    results = [{"toolResult": {"toolUseId": id, "content": [{"text": "noon"}]}} for id in ids]
    messages += [message, {"role": "user", "content": results}]
    list(bedrock.converse_stream(messages=messages, **request)["stream"])
    assert_the_turn_came_back(server, ["reasoning", "call", "call"], results_by_id(server))
    assert [(ask.model, ask.stream) for ask in server.asks] == [
        (request["modelId"], False),
        (request["modelId"], True),
    ]


def test_ollama_sends_back_its_calls_without_ids(server, llama):
    message = llama.chat("m", [QUESTION], tools=TOOLS, think=True).message
    result = {"role": "tool", "tool_name": "tide", "content": "noon"}
    list(llama.chat("m", [QUESTION, message, result, result], tools=TOOLS, stream=True))
    sent = server.answers[0]
    server.answers[0] = replace(sent, parts=[replace(part, id=None) for part in sent.parts])
    results = [ToolResult(None, "tide", "noon")] * 2
    assert_the_turn_came_back(server, ["reasoning", "call", "call"], results)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cohere_sends_back_its_thinking(server, command):
    request = {"model": "m", "tools": TOOLS, "thinking": {"type": "enabled"}}
    message = command.chat(messages=[QUESTION], **request).message
    ids = [call.id for call in message.tool_calls]
    results = [{"role": "tool", "tool_call_id": id, "content": "noon"} for id in ids]
    list(command.chat_stream(messages=[QUESTION, message, *results], **request))
    assert_the_turn_came_back(server, ["reasoning", "call", "call"], results_by_id(server))


def test_structured_output_fits_the_model_that_each_sdk_was_given(gpt, claude, gemini, llama):
    chat = gpt.chat.completions.parse(model="m", messages=[QUESTION], response_format=Tide)
    response = gpt.responses.parse(model="m", input="When?", text_format=Tide)
    config = {"response_mime_type": "application/json", "response_schema": Tide}
    content = gemini.models.generate_content(model="m", contents="When?", config=config)
    line = llama.chat("m", [QUESTION], format=Tide.model_json_schema())
    assert isinstance(chat.choices[0].message.parsed, Tide)
    assert isinstance(response.output_parsed, Tide)
    assert response.text.format.type == "json_schema"
    assert isinstance(content.parsed, Tide)
    assert Tide.model_validate_json(line.message.content)
    config = {"format": {"type": "json_schema", "schema": Tide.model_json_schema()}}
    message = claude.messages.create(
        model="m", max_tokens=900, messages=[QUESTION], output_config=config
    )
    assert Tide.model_validate_json(message.content[0].text)


def texts_sent(server):
    return [answer.joined("text") for answer in server.answers]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_legacy_completions_are_text(server, gpt):
    chunks = gpt.completions.create(model="m", prompt="When?", stream=True)
    streamed = "".join(chunk.choices[0].text for chunk in chunks)
    whole = gpt.completions.create(model="m", prompt="When?").choices[0].text
    assert [streamed, whole] == texts_sent(server)


def test_ollama_generates(server, llama):
    streamed = "".join(line.response for line in llama.generate("m", "When?", stream=True))
    assert [streamed, llama.generate("m", "When?").response] == texts_sent(server)


def test_azure_is_answered_at_a_deployment(server):
    settings = {"api_key": "made-up", "api_version": "2024-10-21"}
    with openai.AzureOpenAI(base_url=f"{server.url}/openai", **settings) as client:
        reply = client.chat.completions.create(model="m", messages=[QUESTION])
    assert [reply.choices[0].message.content] == texts_sent(server)
    assert server.asks[0].path == "/openai/deployments/m/chat/completions"


@pytest.mark.parametrize("cloud", ["vertex", "bedrock"])
def test_anthropic_is_answered_in_a_cloud(server, cloud, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    if cloud == "vertex":
        settings = {"region": "r", "project_id": "p", "access_token": "made-up"}
        client = anthropic.AnthropicVertex(base_url=server.url, **settings)
    else:
        settings = {"aws_region": "r", "aws_access_key": "made-up", "aws_secret_key": "made-up"}
        client = anthropic.AnthropicBedrock(base_url=server.url, **settings)
    request = {"model": "claude-v1:0", "max_tokens": 900, "messages": [QUESTION]}
    with client, client.messages.stream(**request) as stream:
        texts = [stream.get_final_text(), client.messages.create(**request).content[0].text]
    assert texts == texts_sent(server)
    assert [ask.model for ask in server.asks] == ["claude-v1:0"] * 2


def test_openai_gets_through_its_side_calls(gpt):
    (listed,) = gpt.models.list()
    assert openai.types.Model.model_validate(listed.to_dict())
    assert gpt.models.retrieve("org/m").id == "org/m"
    request = {"model": "m", "input": ["ebb", "flood", "ebb"], "dimensions": 8}
    # Unless it is told a format, the SDK asks for base64 and decodes it.
    packed = gpt.embeddings.create(**request).data
    plain = gpt.embeddings.create(**request, encoding_format="float").data
    assert packed[0].embedding == pytest.approx(plain[0].embedding)
    assert plain[0].embedding == plain[2].embedding != plain[1].embedding
    assert len(plain[0].embedding) == 8
    assert len(gpt.embeddings.create(model="m", input=[1, 2, 3]).data) == 1
    moderation = gpt.moderations.create(input=["ebb", "flood"])
    assert [result.flagged for result in moderation.results] == [False, False]
    assert type(moderation).model_validate(moderation.to_dict())
    assert gpt.responses.input_tokens.count(model="m", input="ebb").input_tokens > 0
    assert gpt.conversations.create().id


def test_anthropic_gets_through_its_side_calls(claude):
    assert [model.type for model in claude.models.list()] == ["model"]
    assert claude.models.retrieve("m").display_name == "m"
    assert claude.messages.count_tokens(model="m", messages=[QUESTION]).input_tokens > 0


def test_gemini_gets_through_its_side_calls(gemini):
    assert len(list(gemini.models.list())) == 1
    assert gemini.models.get(model="m").name == "models/m"
    assert gemini.models.count_tokens(model="m", contents="ebb").total_tokens > 0
    config = {"output_dimensionality": 8}
    reply = gemini.models.embed_content(model="m", contents=["ebb", "flood"], config=config)
    assert [len(each.values) for each in reply.embeddings] == [8, 8]


def test_bedrock_gets_through_its_side_calls(bedrock):
    counted = bedrock.count_tokens(modelId="m", input={"converse": {"messages": []}})
    assert counted["inputTokens"] > 0
    reply = bedrock.invoke_model(modelId="amazon.titan-embed-text-v2:0", body='{"inputText":"a"}')
    assert len(json.load(reply["body"])["embedding"]) == 1024


def test_ollama_gets_through_its_side_calls(llama):
    assert len(llama.list().models) == len(llama.ps().models) == 1
    assert "tools" in llama.show("m").capabilities
    assert [step.status for step in llama.pull("m", stream=True)] == ["success"]
    assert llama.embed("m", ["ebb"]).embeddings == [llama.embeddings("m", "ebb").embedding]


def test_cohere_gets_through_its_side_calls(command):
    assert len(command.models.list().models) == 1
    reply = command.embed(model="m", texts=["ebb", "flood"], input_type="search_query")
    assert len(reply.embeddings.float_) == 2
    ranked = command.rerank(model="m", query="tide", documents=["ebb", "flood"], top_n=1)
    assert [result.index for result in ranked.results] == [0]
