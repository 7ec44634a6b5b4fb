# pins: agent-framework-core==1.26.0 agent-framework-openai==1.18.2 openai==3.76.1
# title: Agent Framework
"""An agent of Microsoft's Agent Framework, on Chat Completions."""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


async def main():
    agent = Agent(client=OpenAIChatCompletionClient(model="gpt-4o"), tools=[get_weather])
    finishes = []
    async with agent.run("What is the weather in Oban?", stream=True) as stream:
        async for update in stream:
            print(update.text, end="")
            if update.finish_reason:
                finishes.append(update.finish_reason)
        response = await stream.get_final_response()
    replies = [message for message in response.messages if message.role == "assistant"]
    if len(finishes) < len(replies) or set(finishes) - {"stop", "tool_calls"}:
        raise SystemExit("the answer is not whole")
    print(f"\n{response.usage_details}")


asyncio.run(main())
