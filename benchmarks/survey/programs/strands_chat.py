# pins: strands-agents==1.70.0 openai==3.76.1
# title: Strands
"""A Strands agent on Chat Completions. The library prints the answer as it comes."""

from strands import Agent, tool
from strands.models.openai import OpenAIModel


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


agent = Agent(model=OpenAIModel(model_id="gpt-4o"), tools=[get_weather])
result = agent("What is the weather in Oban?")
if result.stop_reason != "end_turn":
    raise SystemExit("the answer is not whole")
print()
print(result.metrics.accumulated_usage)
