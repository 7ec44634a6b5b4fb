# pins: langchain-google-genai==4.6.0 langchain-core==1.9.6 google-genai==3.12.0
"""A LangChain tool loop on Gemini."""

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_google_genai import ChatGoogleGenerativeAI


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


model = ChatGoogleGenerativeAI(model="gemini-2.5-flash").bind_tools([get_weather])
messages = [HumanMessage("What is the weather in Oban?")]
while True:
    whole = None
    for chunk in model.stream(messages):
        whole = chunk if whole is None else whole + chunk
        print(chunk.text, end="")
    if whole.response_metadata.get("finish_reason") != "STOP":
        raise SystemExit("the answer is not whole")
    if not whole.tool_calls:
        break
    messages += [whole, *map(get_weather.invoke, whole.tool_calls)]
print()
print(whole.usage_metadata)
