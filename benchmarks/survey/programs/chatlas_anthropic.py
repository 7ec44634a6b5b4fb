# pins: chatlas==0.23.0 anthropic==2.25.0
"""A chatlas chat with a tool, on Anthropic's Messages."""

from chatlas import ChatAnthropic


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


chat = ChatAnthropic(model="claude-sonnet-4-5")
chat.register_tool(get_weather)
for text in chat.stream("What is the weather in Oban?"):
    print(text, end="")
if any(turn.finish_reason not in ("success", "tool_use") for turn in chat.get_turns()[1::2]):
    raise SystemExit("the answer is not whole")
print()
print(chat.get_tokens())
