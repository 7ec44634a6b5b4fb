# pins: cohere==7.4.0
"""Text from Cohere's second API."""

import cohere

messages = [{"role": "user", "content": "When is low tide?"}]
finish = None
for event in cohere.ClientV2().chat_stream(model="command-a-03-2025", messages=messages):
    if event.type == "content-delta":
        print(event.delta.message.content.text or "", end="")
    elif event.type == "message-end":
        finish = event.delta.finish_reason
if finish != "COMPLETE":
    raise SystemExit("the answer is not whole")
