# pins: instructor==1.18.0 openai==3.76.1
"""Structured output with Instructor, which gives a partial object for each chunk."""

import instructor
from pydantic import BaseModel


class Forecast(BaseModel):
    city: str
    summary: str
    degrees: int


client = instructor.from_provider("openai/gpt-4o")
forecast = None
for forecast in client.create_partial(
    response_model=Forecast,
    messages=[{"role": "user", "content": "What is the weather in Oban?"}],
):
    print(forecast)
