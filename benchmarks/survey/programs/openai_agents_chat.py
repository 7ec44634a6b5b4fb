# pins: openai-agents==0.28.0 openai==3.76.1
"""An agent of OpenAI's Agents SDK on Chat Completions, which gives no finish reason."""

import asyncio

import agents


@agents.function_tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


async def main():
    agents.set_default_openai_api("chat_completions")
    agents.set_tracing_disabled(True)  # Traces would be uploaded to OpenAI.
    settings = agents.ModelSettings(include_usage=True)
    agent = agents.Agent("forecaster", model="gpt-4o", model_settings=settings, tools=[get_weather])
    run = agents.Runner.run_streamed(agent, "What is the weather in Oban?")
    async for event in run.stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.incomplete":
            raise SystemExit("the answer is not whole")
    print(run.final_output)
    usage = run.raw_responses[-1].usage
    print(f"{usage.input_tokens} tokens in, {usage.output_tokens} out")


asyncio.run(main())
