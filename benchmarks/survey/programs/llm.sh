# pins: llm==0.36 openai==3.76.1
# role: application
llm -m gpt-4o-mini --no-log --functions 'def get_weather(city: str): return "Sunny in " + city' Weather?
