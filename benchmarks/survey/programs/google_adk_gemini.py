# pins: google-adk==2.17.1 google-genai==3.12.0
# title: Google ADK
"""An agent of Google's Agent Development Kit, on a Gemini model that signs its calls."""

import asyncio

from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai import types


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


async def main():
    agent = Agent(name="forecaster", model="gemini-3-flash-preview", tools=[get_weather])
    runner = InMemoryRunner(agent=agent, app_name="weather")
    session = await runner.session_service.create_session(app_name="weather", user_id="me")
    question = types.Content(role="user", parts=[types.Part(text="What is the weather in Oban?")])
    finish = None
    async for event in runner.run_async(
        user_id="me",
        session_id=session.id,
        new_message=question,
        run_config=RunConfig(streaming_mode=StreamingMode.SSE),
    ):
        if event.error_code:
            raise SystemExit(event.error_code)
        if not event.get_function_responses():
            finish = event.finish_reason
        if event.is_final_response() and event.content:
            print("".join(part.text or "" for part in event.content.parts if not part.thought))
            if usage := event.usage_metadata:
                print(f"{usage.prompt_token_count} tokens in, {usage.candidates_token_count} out")
    if finish != "STOP":
        raise SystemExit("the answer is not whole")


asyncio.run(main())
