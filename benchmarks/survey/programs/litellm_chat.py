# pins: litellm==1.114.2 openai==3.76.1
# title: LiteLLM
"""A tool loop on LiteLLM, whose `stream_chunk_builder` merges the chunks."""

import json

import litellm

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]

messages = [{"role": "user", "content": "What is the weather?"}]
while True:
    stream = litellm.completion(
        "openai/gpt-4o", messages, tools=TOOLS, stream=True, stream_options={"include_usage": True}
    )
    completion = litellm.stream_chunk_builder(list(stream), messages=messages)
    choice = completion.choices[0]
    if choice.finish_reason not in ("stop", "tool_calls"):
        raise SystemExit("the answer is not whole")
    if not choice.message.tool_calls:
        break
    messages.append(choice.message)
    for call in choice.message.tool_calls:
        city = json.loads(call.function.arguments)["city"]
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"Sun in {city}"})
print(choice.message.content)
print(f"{completion.usage.prompt_tokens} tokens in, {completion.usage.completion_tokens} out")
