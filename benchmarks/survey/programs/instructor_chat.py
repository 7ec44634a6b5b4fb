# pins: instructor==1.18.0 openai==3.76.1
# title: Instructor
"""Instructor, which gives a partial object for each chunk, and no finish reason."""

import instructor
from pydantic import BaseModel


class Forecast(BaseModel):
    city: str
    summary: str
    degrees: int


client = instructor.from_provider("openai/gpt-4o")
*_, forecast = client.create_partial(
    response_model=Forecast,
    messages=[{"role": "user", "content": "What is the weather in Oban?"}],
)
print(forecast)
