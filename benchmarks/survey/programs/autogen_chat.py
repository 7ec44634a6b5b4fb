# pins: autogen-agentchat==0.7.5 autogen-ext[openai]==0.7.5 openai==3.76.1
# title: AutoGen
"""An AutoGen assistant on Chat Completions, which gives no finish reason."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import TaskResult
from autogen_ext.models.openai import OpenAIChatCompletionClient


async def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


async def main():
    client = OpenAIChatCompletionClient(model="gpt-4o", stream_options={"include_usage": True})
    agent = AssistantAgent(
        "forecaster",
        model_client=client,
        tools=[get_weather],
        reflect_on_tool_use=True,
        model_client_stream=True,
    )
    async for event in agent.run_stream(task="What is the weather in Oban?"):
        if isinstance(event, TaskResult):
            print(event.messages[-1].content)
            print(event.messages[-1].models_usage)
    await client.close()


asyncio.run(main())
