"""Each history that a provider refuses, beside one that it accepts."""

import pytest
from hypothesis import given

from streamdoctor.dialects import signing
from streamdoctor.dialects.registry import dialect_at
from tests import answers
from tests import provider_requests as r

USER = r.HI[0]
SIGNED = signing.signature("Hm.", "salt")


def call(id, **more):
    return {"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}, **more}


def result(id):
    return {"role": "tool", "tool_call_id": id, "content": "done"}


def chat_history(**more):
    extra = {"extra_content": {"google": {"thought_signature": SIGNED}}}
    turn = {"role": "assistant", "content": None, "reasoning_content": "Hm."}
    turn["tool_calls"] = [call("a", **extra), call("b")]
    return r.chat(messages=[USER, turn, result("b"), result("a")], **more)


def responses_history(**more):
    *_, done = r.events_of(
        r.turn_for(r.responses(model="gpt-5", tools=[{"type": "function", **r.FUNCTION}]))
    )
    items = done["response"]["output"]
    outputs = [
        {"type": "function_call_output", "call_id": each["call_id"], "output": ""}
        for each in items[1:]
    ]
    return r.responses(model="gpt-5", input=[USER, *items, *outputs], **more)


def anthropic_history():
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": SIGNED},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
        {"type": "text", "text": "Looking.", "citations": None},
        {"type": "tool_use", "id": "a", "name": "f", "input": {}, "caller": {"type": "direct"}},
        {"type": "tool_use", "id": "b", "name": "f", "input": {}},
    ]
    results = [{"type": "tool_result", "tool_use_id": id, "content": ""} for id in "ab"]
    turns = [USER, {"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return r.messages(messages=turns, thinking=r.THINKING)


def gemini_history(model="gemini-3-pro"):
    calls = [{"functionCall": {"name": "f", "args": {}}} for _ in range(2)]
    calls[0]["thoughtSignature"] = SIGNED
    replies = [{"functionResponse": {"name": "f", "response": {}}} for _ in range(2)]
    turns = [("user", [{"text": "Hi"}]), ("model", calls), ("user", replies)]
    return r.gemini(model, contents=[{"role": role, "parts": parts} for role, parts in turns])


def converse_history(model="anthropic.claude-sonnet-4-5"):
    blocks = [
        {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": SIGNED}}},
        *({"toolUse": {"toolUseId": id, "name": "f", "input": {}}} for id in "ab"),
    ]
    results = [{"toolResult": {"toolUseId": id, "content": [{"text": ""}]}} for id in "ab"]
    turns = [("user", [{"text": "Hi"}]), ("assistant", blocks), ("user", results)]
    return r.converse(
        model,
        messages=[{"role": role, "content": content} for role, content in turns],
        toolConfig={"tools": [{"toolSpec": {"name": "f"}}]},
        additionalModelRequestFields={"thinking": r.THINKING},
    )


def ollama_history():
    calls = [{"function": {"name": "f", "arguments": {}}}]
    return r.ollama(messages=[USER, {"role": "assistant", "content": "", "tool_calls": calls}])


def cohere_history():
    return r.cohere(messages=[USER, {"role": "assistant", "tool_calls": [call("a")]}, result("a")])


HISTORIES = {
    "chat": chat_history(),
    "deepseek": chat_history(model="deepseek-reasoner"),
    "gemini-chat": chat_history(model="gemini-3-pro"),
    "llama": chat_history(model="llama3.1"),
    "responses": responses_history(),
    "stateless": responses_history(store=False),
    "anthropic": anthropic_history(),
    "gemini": gemini_history(),
    "gemini-2": gemini_history("gemini-2.5-flash"),
    "converse": converse_history(),
    "nova": converse_history("amazon.nova-pro-v1:0"),
    "gpt-oss": converse_history("openai.gpt-oss-120b-1:0"),
    "ollama": ollama_history(),
    "cohere": cohere_history(),
}
# In each edit, `t` is the list of turns or items, and `b` the blocks or calls of the model's turn.
REFUSED = [
    ("chat", "del t[2]", "messages[1].tool_calls[1]"),
    ("chat", "del t[1]", "messages[1].tool_call_id"),
    ("chat", "t.append(result('c'))", "messages[4].tool_call_id"),
    ("chat", "t.append(result('a'))", "messages[4].tool_call_id"),
    ("chat", "t.insert(2, USER)", "messages[1].tool_calls[0] messages[3].tool_call_id"),
    (
        "chat",
        "t[1:] = [{'role': 'assistant', 'content': 'Hi', 'tool_calls': []}]",
        "messages[1].tool_calls",
    ),
    ("chat", "b[0]['function']['name'] = ''", "messages[1].tool_calls[0].function.name"),
    ("chat", "b[0]['id'] = t[3]['tool_call_id'] = 'a' * 65", "messages[1].tool_calls[0].id"),
    ("chat", "body.clear()", "model"),
    ("deepseek", "del t[1]['reasoning_content']", "messages[1].reasoning_content"),
    ("gemini-chat", "del b[0]['extra_content']", "messages[1].tool_calls[0].extra_content"),
    ("responses", "del t[5]", "input[3].call_id"),
    ("responses", "del t[3]", "input[4].call_id"),
    ("responses", "del t[1]", "input[1].id"),
    ("responses", "t[2:] = [USER]", "input[1]"),
    ("responses", "t[2:] = [{'role': 'assistant', 'content': 'Hi'}, USER]", "input[1]"),
    ("responses", "t[1]['status'] = None", "input[1].status"),
    ("responses", "t[3]['parsed_arguments'] = {}", "input[3].parsed_arguments"),
    ("responses", "t[3]['id'] = t[3]['call_id']", "input[3].id"),
    ("responses", "t.insert(1, t[1])", "input[2].id"),
    (
        "responses",
        "t.append({'role': 'assistant', 'content': [{'type': 'input_text'}]})",
        "input[6].content[0].type",
    ),
    ("responses", "body['previous_response_id'] = t[1]['id']", "previous_response_id"),
    ("responses", "body['previous_response_id'] = reply_id(store=False)", "previous_response_id"),
    ("stateless", "del t[1]['encrypted_content']", "input[1].encrypted_content"),
    ("anthropic", "t[2]['content'].pop()", "messages[1].content[5]"),
    ("anthropic", "b.pop()", "messages[2].content[1].tool_use_id"),
    ("anthropic", "b[3]['text'] = ''", "messages[1].content[3].text"),
    ("anthropic", "b[3]['index'] = 3", "messages[1].content[3].index"),
    ("anthropic", "b[4]['partial_json'] = '{}'", "messages[1].content[4].partial_json"),
    ("anthropic", "b[4]['input'] = '{}'", "messages[1].content[4].input"),
    ("anthropic", "del b[0]", "messages[1].content[0].type"),
    ("anthropic", "b.append(b.pop(0))", "messages[1].content[0].type"),
    ("anthropic", "b[0]['thinking'] = ''", "messages[1].content[0].thinking"),
    ("anthropic", "b[0]['signature'] *= 2", "messages[1].content[0].signature"),
    ("anthropic", "t[2]['role'] = 'tool'", "messages[2].role"),
    ("anthropic", "del b[1]", "messages[1].content[1].tool_use_id"),
    ("anthropic", "b.append({'type': 'input_json_delta'})", "messages[1].content[6].type"),
    (
        "anthropic",
        "b[5]['id'] = t[2]['content'][1]['tool_use_id'] = 'a'",
        "messages[1].content[5].id",
    ),
    ("anthropic", "t[2]['content'].insert(0, b[3])", "messages[2].content[1]"),
    ("anthropic", "t[1:] = [{'role': 'assistant', 'content': []}, USER]", "messages[1].content"),
    ("gemini", "del b[0]['thoughtSignature']", "contents[1].parts[0].thoughtSignature"),
    ("gemini", "b.reverse()", "contents[1].parts[0].thoughtSignature"),
    (
        "gemini",
        "t.insert(2, {'role': 'model', 'parts': [b.pop()]})",
        "contents[2].parts[0].thoughtSignature",
    ),
    ("gemini", "t[2]['parts'].pop()", "contents[1].parts"),
    ("gemini", "t.append({'role': 'user', 'parts': [t[2]['parts'].pop()]})", "contents[1].parts"),
    ("gemini", "t[2]['role'] = 'function'", "contents[2].role"),
    ("gemini", "del t[0]", "contents[0]"),
    ("gemini", "del t[1]", "contents[1].parts[0]"),
    ("gemini", "b[1]['functionCall'] = {}", "contents[1].parts[1].functionCall.name"),
    (
        "gemini",
        "t[2]['parts'][0]['functionResponse']['response'] = 'ok'",
        "contents[2].parts[0].functionResponse.response",
    ),
    ("gemini", "t[1:] = [{'role': 'model', 'parts': []}, t[0]]", "contents[1].parts"),
    (
        "converse",
        "t.append({'role': 'user', 'content': [t[2]['content'].pop()]})",
        "messages[1].content[2].toolUse",
    ),
    ("converse", "b.insert(1, {'text': ''})", "messages[1].content[1].text"),
    (
        "gpt-oss",
        "b[0]['reasoningContent']['reasoningText']['signature'] = ''",
        "messages[1].content[0].reasoningContent.reasoningText.signature",
    ),
    ("converse", "del b[0]", "messages[1].content[0]"),
    ("converse", "del body['toolConfig']", "toolConfig"),
    ("converse", "t[2]['content'] *= 2", "messages[2].content[2].toolResult"),
    (
        "converse",
        "t[2]['content'][0]['toolResult'] |= {'status': 'error', 'content': []}",
        "messages[2].content[0].toolResult.content",
    ),
    (
        "gpt-oss",
        "del b[0]['reasoningContent']['reasoningText']['text']",
        "messages[1].content[0].reasoningContent.reasoningText.text",
    ),
    (
        "converse",
        "b[0]['reasoningContent']['reasoningText']['text'] = '.'",
        "messages[1].content[0].reasoningContent",
    ),
    ("converse", "b[1]['toolUse']['input'] = ''", "messages[1].content[1].toolUse.input"),
    ("nova", "del t[0]", "messages[0].role"),
    ("nova", "t[1:] = [{'role': 'assistant', 'content': []}, t[0]]", "messages[1].content"),
    (
        "ollama",
        "b[0]['function']['arguments'] = '{}'",
        "messages[1].tool_calls[0].function.arguments",
    ),
    ("ollama", "t[1]['content'] = [{'type': 'text', 'text': 'Hi'}]", "messages[1].content"),
    ("cohere", "t[1:] = [{'role': 'assistant', 'content': []}, USER]", "messages[1].content"),
]
DOUBTED = [
    ("chat", "t[1]['role'] *= 2", "messages[1].role"),
    ("chat", "t[1:] = [{'role': 'assistant', 'content': None}]", "messages[1].content"),
    ("chat", "del b[1]['type']", "messages[1].tool_calls[1].type"),
    ("chat", "b[1]['id'] = None", "messages[1].tool_calls[1].id"),
    ("chat", "b[1]['function']['arguments'] = {}", "messages[1].tool_calls[1].function.arguments"),
    ("chat", "del t[2]['tool_call_id']", "messages[2].tool_call_id"),
    ("chat", "t[2]['content'] = {}", "messages[2].content"),
    ("llama", "del t[2]", "messages[1].tool_calls[1]"),
    ("responses", "t[2]['arguments'] = {}", "input[2].arguments"),
    ("responses", "del t[1]['summary']", "input[1].summary"),
    ("anthropic", "del b[0]['signature']", "messages[1].content[0].signature"),
    ("cohere", "del t[2]['tool_call_id']", "messages[2].tool_call_id"),
    (
        "cohere",
        "b[0]['function']['arguments'] = {}",
        "messages[1].tool_calls[0].function.arguments",
    ),
]
ACCEPTED = [
    *((name, "pass") for name in HISTORIES),
    ("chat", "t[1:] = [{'role': 'assistant', 'content': '', 'tool_calls': None}, USER]"),
    ("chat", "b[0]['function']['arguments'] = '{\"cut'"),
    ("chat", "del t[1]['reasoning_content'], b[0]['extra_content']"),
    ("deepseek", "del t[1]['reasoning_content']; t.append(USER)"),
    ("gemini-chat", "del b[0]['extra_content']; t.append(USER)"),
    ("responses", "del t[1]; del t[1]['id']"),
    ("responses", "del t[1]['encrypted_content']"),
    ("responses", "t[1] = {'type': 'item_reference', 'id': t[1]['id']}"),
    ("responses", "body |= {'previous_response_id': reply_id(), 'input': t[4:]}"),
    ("responses", "body['previous_response_id'] = 'resp_' + '0a' * 25"),
    ("stateless", "del t[1]"),
    ("anthropic", "t.append({'role': 'user', 'content': [t[2]['content'].pop()]})"),
    ("anthropic", "t[2]['content'].append(b[3])"),
    ("anthropic", "del b[0]; body['thinking'] = {'type': 'adaptive'}"),
    ("anthropic", "del b[0]; t += [{'role': 'assistant', 'content': 'Done.'}, USER]"),
    ("anthropic", "b[0] = {'type': 'redacted_thinking', 'data': 'eA=='}"),
    ("anthropic", "b[0] |= {'thinking': '', 'signature': 'from a real answer'}"),
    ("anthropic", "b[3]['text'] = ' '"),
    ("anthropic", "t[1:] = [{'role': 'assistant', 'content': ''}]"),
    ("gemini", "b[0]['thoughtSignature'] = 'skip_thought_signature_validator'"),
    ("gemini", "del b[0]['thoughtSignature']; t.append(t[0])"),
    ("gemini", "t.insert(2, {'role': 'model', 'parts': [{'text': ''}]})"),
    ("gemini", "t[2]['role'] = 'tool'"),
    ("gemini-2", "del b[0]['thoughtSignature']"),
    ("gemini-2", "t.insert(2, {'role': 'model', 'parts': [b.pop()]})"),
    ("converse", "b[0] = {'reasoningContent': {'redactedContent': 'eA=='}}"),
    ("converse", "t[2]['content'][0]['toolResult']['content'] = []"),
    ("converse", "del t[0]"),
    ("gpt-oss", "del b[0]"),
    ("gpt-oss", "del b[0]['reasoningContent']['reasoningText']['signature']"),
    ("ollama", "t[1]['content'] = None"),
    ("cohere", "t[1:] = [{'role': 'assistant', 'content': 'Hi'}, USER]"),
]


def reply_id(**more):
    return r.turn_for(r.responses(**more)).answer.id


def violations(history, edit):
    def run(body):
        turns = body.get("messages") or body.get("input") or body["contents"]
        inner = (turns[1].get(key) for key in ("tool_calls", "content", "parts"))
        exec(edit, globals() | {"body": body, "t": turns, "b": next(filter(None, inner), None)})

    return r.violations_in(r.edited(HISTORIES[history], run))


@pytest.mark.parametrize("history, edit, fields", REFUSED)
def test_what_a_public_source_shows_is_refused(history, edit, fields):
    found = violations(history, edit)
    assert [each.field for each in found] == fields.split()
    assert all(each.status in (400, 404) and each.source.startswith("https://") for each in found)


@pytest.mark.parametrize("history, edit, field", DOUBTED)
def test_what_only_a_type_or_another_provider_forbids_is_in_doubt(history, edit, field):
    assert [(each.field, each.status) for each in violations(history, edit)] == [(field, None)]


@pytest.mark.parametrize("history, edit", ACCEPTED)
def test_what_a_provider_accepts_is_accepted(history, edit):
    assert violations(history, edit) == ()


def test_the_excerpt_is_the_block_with_its_long_strings_cut():
    (found,) = violations("anthropic", "b[3] |= {'index': 3, 'text': 'long ' * 99}")
    assert found.excerpt.startswith('{"type":"text","text":"long long') and len(found.excerpt) < 99
    assert found.excerpt.endswith('"index":3}')


def test_the_keys_of_a_block_are_those_of_the_sdk():
    from anthropic import types

    from streamdoctor.dialects.anthropic.history import BLOCK_KEYS

    for kind, keys in BLOCK_KEYS.items():
        name = f"{kind.title().replace('_', '')}BlockParam"
        classes = getattr(types, name), getattr(types.beta, f"Beta{name}")
        assert keys == {key for each in classes for key in each.__annotations__}


@given(answers.values, answers.st.data())
def test_any_json_in_any_place_is_judged_with_no_crash(value, data):
    def put(holder):
        key = data.draw(
            answers.st.sampled_from(
                list(holder if isinstance(holder, dict) else range(len(holder)))
            )
        )
        if (
            holder[key]
            and isinstance(holder[key], dict | list)
            and data.draw(answers.st.integers(0, 4))
        ):
            put(holder[key])
        else:
            holder[key] = value

    for request in HISTORIES.values():
        target, body = r.edited(request, put)
        dialect = dialect_at(target.partition("?")[0])
        found = dialect.violations(dialect.requests.read(target, body), body)
        assert all(each.field and each.excerpt for each in found)
