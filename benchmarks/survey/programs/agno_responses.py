# pins: agno==3.1.10 openai==3.76.1
# title: Agno
"""An Agno agent on Responses, which gives no finish reason."""

from agno.agent import Agent, RunEvent
from agno.models.openai import OpenAIResponses


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


agent = Agent(model=OpenAIResponses(id="gpt-4o"), tools=[get_weather], telemetry=False)
for event in agent.run("What is the weather in Oban?", stream=True, stream_events=True):
    if event.event == RunEvent.run_error:
        raise SystemExit(event.content)
    if event.event == RunEvent.run_content:
        print(event.content or "", end="")
    if event.event == RunEvent.run_completed and event.metrics:
        print(f"\n{event.metrics.input_tokens} tokens in, {event.metrics.output_tokens} out")
