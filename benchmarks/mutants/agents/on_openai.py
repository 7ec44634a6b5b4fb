"""An agent on openai's stream helper, which prints each answer in full."""

import json

from openai import OpenAI

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
client = OpenAI(timeout=5)
messages = []


def turn():
    text = ""
    usage = {"include_usage": True}
    with client.chat.completions.stream(
        model="gpt-4o", messages=messages, tools=TOOLS, stream_options=usage
    ) as stream:
        for event in stream:
            if event.type == "content.delta":
                text += event.delta
        reply = stream.get_final_completion()
    if not reply.choices[0].finish_reason:
        raise SystemExit("the answer is not whole")
    return text, reply


for question in ("Weather in two cities?", "Thank you."):
    messages.append({"role": "user", "content": question})
    while True:
        text, reply = turn()
        message = reply.choices[0].message
        made = [
            {
                "id": call.id,
                "type": call.type,
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in message.tool_calls or ()
        ]
        said = {"role": message.role, "content": message.content, "refusal": message.refusal}
        messages.append(said | ({"tool_calls": made} if made else {}))
        for call in made:
            result = f"Sunny in {json.loads(call['function']['arguments'])['city']}"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        if not made:
            break
    shown = {
        "id": reply.id,
        "text": text,
        "refusal": message.refusal,
        "reasoning": getattr(message, "reasoning_content", None),
        "finish_reason": reply.choices[0].finish_reason,
        "usage": reply.usage and reply.usage.model_dump(),
    }
    print(json.dumps(shown))
