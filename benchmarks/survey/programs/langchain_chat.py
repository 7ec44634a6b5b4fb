# pins: langchain-openai==1.8.11 langchain-core==1.9.6 openai==3.76.1
"""A LangChain tool loop on Chat Completions."""

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


model = ChatOpenAI(model="gpt-4o", stream_usage=True).bind_tools([get_weather])
messages = [HumanMessage("What is the weather in Oban?")]
while True:
    whole = None
    for chunk in model.stream(messages):
        whole = chunk if whole is None else whole + chunk
        print(chunk.text, end="")
    if whole.response_metadata.get("finish_reason") not in ("stop", "tool_calls"):
        raise SystemExit("the answer is not whole")
    if not whole.tool_calls:
        break
    messages += [whole, *map(get_weather.invoke, whole.tool_calls)]
print()
print(whole.usage_metadata)
