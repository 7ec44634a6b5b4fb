# pins: clai==2.62.0
# role: application
clai --model openai-chat:gpt-4o Weather?
