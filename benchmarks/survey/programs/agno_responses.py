# pins: agno==3.1.10 openai==3.76.1
"""An Agno agent on Responses, which draws its answer in a panel."""

from agno.agent import Agent
from agno.models.openai import OpenAIResponses


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


agent = Agent(model=OpenAIResponses(id="gpt-4o"), tools=[get_weather], telemetry=False)
agent.print_response("What is the weather in Oban?", stream=True)
