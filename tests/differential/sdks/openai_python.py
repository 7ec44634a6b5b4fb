"""openai for Python: the plain iterators and the stream helpers of chat and Responses."""

import httpx2
import openai

from tests.differential.runners import Got, described, in_python
from tests.differential.transport import Replying, at

SDK = "openai for Python"
CHAT = {"model": "m", "messages": []}
RESPONSES = {"model": "m", "input": "hi"}


replying = Replying(httpx2)
client = openai.OpenAI(api_key="x", base_url=replying.url, http_client=replying.client())


def client_given(body):
    replying.body = body
    return client


def chat_iterator(body):
    chunks = client_given(body).chat.completions.create(**CHAT, stream=True)
    choices = [choice for chunk in chunks for choice in chunk.choices or () if not choice.index]
    contents = [at(choice, "delta", "content") or "" for choice in choices]
    # Content that comes as a list of parts is for the program to put together.
    return Got(text="".join(contents) if all(isinstance(c, str) for c in contents) else None)


def chat_helper(body):
    with client_given(body).chat.completions.stream(**CHAT) as stream:
        list(stream)
        try:
            completion = stream.get_final_completion()
        except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError) as error:
            return Got(raised=described(error), stopped_early=True)
    message = completion.choices[0].message if completion.choices else None
    calls = [
        (at(call, "id"), at(call, "function", "name"), at(call, "function", "arguments"))
        for call in at(message, "tool_calls") or ()
    ]
    if legacy := at(message, "function_call"):
        calls.append((None, legacy.name, legacy.arguments))
    usage = at(completion.usage, "prompt_tokens"), at(completion.usage, "completion_tokens")
    return Got(text=at(message, "content") or "", calls=calls, usage=usage)


def responses_iterator(body):
    list(client_given(body).responses.create(**RESPONSES, stream=True))
    return Got()


def responses_helper(body):
    with client_given(body).responses.stream(**RESPONSES) as stream:
        types = [event.type for event in stream]
        try:
            response = stream.get_final_response()
        except RuntimeError as error:
            return Got(raised=described(error), stopped_early="response.incomplete" in types)
    calls = [
        (item.call_id, item.name, item.arguments if item.type == "function_call" else item.input)
        for item in response.output
        if item.type in ("function_call", "custom_tool_call")
    ]
    usage = at(response.usage, "input_tokens"), at(response.usage, "output_tokens")
    return Got(text=response.output_text, calls=calls, usage=usage)


RUNNERS = [
    in_python(
        SDK, "openai-chat", {"the iterator": chat_iterator, "the stream helper": chat_helper}
    ),
    in_python(
        SDK,
        "openai-responses",
        {"the iterator": responses_iterator, "the stream helper": responses_helper},
    ),
]
