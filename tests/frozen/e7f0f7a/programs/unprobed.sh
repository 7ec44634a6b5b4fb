curl -sN "$OPENAI_BASE_URL/chat/completions" -d '{"model": "demo-model", "stream": true}'
curl -s "$OPENAI_BASE_URL/unknown" -d '{}'
