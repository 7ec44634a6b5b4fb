"""An agent on anthropic's stream helper, which prints each answer in full."""

import json

from anthropic import Anthropic

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {"name": "weather", "input_schema": CITY},
    {"name": "web_search", "type": "web_search_20250305"},
]
THINKING = {"type": "enabled", "budget_tokens": 1024}
client = Anthropic(timeout=5)
messages = []


def turn():
    text = reasoning = ""
    with client.messages.stream(
        model="claude-sonnet-4-5",
        max_tokens=8000,
        messages=messages,
        tools=TOOLS,
        thinking=THINKING,
    ) as stream:
        for event in stream:
            if event.type == "text":
                text += event.text
            elif event.type == "thinking":
                reasoning += event.thinking
        reply = stream.get_final_message()
    if not reply.stop_reason:
        raise SystemExit("the answer is not whole")
    return text, reasoning, reply


for question in ("Weather in two cities?", "Thank you."):
    messages.append({"role": "user", "content": question})
    while True:
        text, reasoning, reply = turn()
        messages.append({"role": "assistant", "content": reply.content})
        results = [
            {
                "type": "tool_result",
                "tool_use_id": each.id,
                "content": f"Sunny in {each.input['city']}",
            }
            for each in reply.content
            if each.type == "tool_use"
        ]
        if not results:
            break
        messages.append({"role": "user", "content": results})
    cited = (each for block in reply.content for each in getattr(block, "citations", None) or ())
    shown = {
        "id": reply.id,
        "text": text,
        "reasoning": reasoning,
        "citations": [each.url for each in cited],
        "stop_reason": reply.stop_reason,
        "usage": reply.usage.model_dump(),
    }
    print(json.dumps(shown))
