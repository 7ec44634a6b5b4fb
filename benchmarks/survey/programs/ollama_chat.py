# pins: ollama==0.6.5
"""A tool loop on Ollama's own client."""

import ollama


def get_weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun in {city}"


messages = [{"role": "user", "content": "What is the weather?"}]
while True:
    text, calls, finish = "", [], None
    for chunk in ollama.chat("qwen3", messages, tools=[get_weather], stream=True):
        text += chunk.message.content or ""
        calls += chunk.message.tool_calls or []
        finish = chunk.done_reason
    if finish != "stop":
        raise SystemExit("the answer is not whole")
    if not calls:
        break
    messages.append({"role": "assistant", "content": text, "tool_calls": calls})
    for call in calls:
        result = get_weather(**call.function.arguments)
        messages.append({"role": "tool", "tool_name": call.function.name, "content": result})
print(text)
