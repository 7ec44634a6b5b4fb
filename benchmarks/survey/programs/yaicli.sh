# pins: yaicli==0.17.0
# role: application
# Its first run only writes its settings.
YAI_PROVIDER=openai YAI_API_KEY=made-up sh -c 'export YAI_BASE_URL=$OPENAI_BASE_URL; ai Weather? > /dev/null; ai Weather?'
