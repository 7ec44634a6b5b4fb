# pins: openai==3.76.1
"""A tool loop on the Chat Completions stream helper, which merges the chunks."""

import json

from openai import OpenAI

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]

client, messages = OpenAI(), [{"role": "user", "content": "What is the weather?"}]
while True:
    with client.chat.completions.stream(
        model="gpt-4o", messages=messages, tools=TOOLS, stream_options={"include_usage": True}
    ) as stream:
        completion = stream.get_final_completion()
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
if usage := completion.usage:
    print(f"{usage.prompt_tokens} tokens in, {usage.completion_tokens} out")
