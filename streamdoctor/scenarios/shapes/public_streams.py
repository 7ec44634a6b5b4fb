"""Where other projects keep streams that they recorded from real servers."""

FIREBASE = (
    "https://github.com/FirebaseExtended/vertexai-sdk-test-data/blob/2d6adfde6a/mock-responses"
)
OPENLLMETRY = "https://github.com/traceloop/openllmetry/blob/93429cfb97/packages"
PYDANTIC_AI = "https://github.com/pydantic/pydantic-ai/blob/4fda38988f/tests/models/cassettes"
RIG = "https://github.com/0xPlaygrounds/rig/blob/b75850e899/tests/cassettes"
RUBY_LLM = "https://github.com/crmne/ruby_llm/blob/fb5a49bf04/spec/fixtures/vcr_cassettes"
VERCEL = "https://github.com/vercel/ai/blob/ed857f50f1/packages"
