# pins: langchain-anthropic==1.9.3 langchain-core==1.9.6 anthropic==2.25.0
"""A LangChain tool loop on Anthropic's Messages, with thinking turned on."""

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


model = ChatAnthropic(
    model="claude-sonnet-4-5",
    max_tokens=4000,
    thinking={"type": "enabled", "budget_tokens": 2000},
).bind_tools([get_weather])
messages = [HumanMessage("What is the weather in Oban?")]
while True:
    whole = None
    for chunk in model.stream(messages):
        whole = chunk if whole is None else whole + chunk
        print(chunk.text, end="")
    if whole.response_metadata.get("stop_reason") not in ("end_turn", "tool_use"):
        raise SystemExit("the answer is not whole")
    if not whole.tool_calls:
        break
    messages += [whole, *map(get_weather.invoke, whole.tool_calls)]
print()
print(whole.usage_metadata)
