# pins: anthropic==2.25.0
"""A tool loop with thinking, on the Messages stream helper."""

from anthropic import Anthropic

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}

client, messages = Anthropic(), [{"role": "user", "content": "What is the weather?"}]
while True:
    with client.messages.stream(
        model="claude-sonnet-4-5",
        max_tokens=4000,
        thinking={"type": "enabled", "budget_tokens": 2000},
        tools=[{"name": "get_weather", "input_schema": CITY}],
        messages=messages,
    ) as stream:
        for text in stream.text_stream:
            print(text, end="")
        message = stream.get_final_message()
    if message.stop_reason not in ("end_turn", "tool_use"):
        raise SystemExit("the answer is not whole")
    calls = [block for block in message.content if block.type == "tool_use"]
    if not calls:
        break
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": f"Sun in {call.input['city']}"}
        for call in calls
    ]
    messages.append({"role": "assistant", "content": message.content})
    messages.append({"role": "user", "content": results})
print(f"\n{message.usage.input_tokens} tokens in, {message.usage.output_tokens} out")
