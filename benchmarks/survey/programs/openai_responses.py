# pins: openai==3.76.1
"""A tool loop on the Responses stream helper."""

import json

from openai import OpenAI

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "name": "get_weather", "parameters": CITY, "strict": False}]

client, items = OpenAI(), [{"role": "user", "content": "What is the weather?"}]
while True:
    with client.responses.stream(model="gpt-5", input=items, tools=TOOLS) as stream:
        for event in stream:
            if event.type == "response.output_text.delta":
                print(event.delta, end="")
        response = stream.get_final_response()
    if response.status != "completed":
        raise SystemExit("the answer is not whole")
    calls = [item for item in response.output if item.type == "function_call"]
    if not calls:
        break
    items += response.output
    for call in calls:
        result = f"Sun in {json.loads(call.arguments)['city']}"
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
print(f"\n{response.usage and response.usage.total_tokens} tokens")
