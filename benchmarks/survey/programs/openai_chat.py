# pins: openai==3.76.1
"""A tool loop on Chat Completions, which merges the chunks by hand."""

import json

from openai import OpenAI

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]

client, messages = OpenAI(), [{"role": "user", "content": "What is the weather?"}]
while True:
    text, calls, usage = "", {}, None
    with client.chat.completions.create(
        model="gpt-4o",
        messages=messages,
        tools=TOOLS,
        stream=True,
        stream_options={"include_usage": True},
    ) as stream:
        for chunk in stream:
            usage = chunk.usage or usage
            for choice in chunk.choices:
                text += choice.delta.content or ""
                for piece in choice.delta.tool_calls or []:
                    function = {"name": piece.function.name, "arguments": ""}
                    call = {"id": piece.id, "type": "function", "function": function}
                    call = calls.setdefault(piece.index, call)
                    call["function"]["arguments"] += piece.function.arguments or ""
    if not calls:
        break
    messages.append({"role": "assistant", "content": text, "tool_calls": list(calls.values())})
    for call in calls.values():
        city = json.loads(call["function"]["arguments"])["city"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"Sun in {city}"})
print(text)
print(usage and usage.total_tokens, "tokens")
