"""Public recordings and reports of what each vendor sends, as the grounds of shapes."""

from streamdoctor.scenarios.shapes.evidence import GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence

_RIG = f"{GITHUB}/0xPlaygrounds/rig/blob/b75850e899/tests/cassettes"
_PYDANTIC = f"{GITHUB}/pydantic/pydantic-ai/blob/4fda38988f/tests/models/cassettes"
_CHATLAS = f"{GITHUB}/posit-dev/chatlas/blob/ea4531130e/tests/_vcr"
_RUBY_LLM = f"{GITHUB}/crmne/ruby_llm/blob/fb5a49bf04/spec/fixtures/vcr_cassettes"
_OPENLLMETRY = f"{GITHUB}/traceloop/openllmetry/blob/93429cfb97/packages"
_MISTRAL = f"{GITHUB}/vercel/ai/blob/ed857f50f1/packages/mistral/src/__fixtures__"

ALIBABA = Evidence(
    "Alibaba",
    f"{GITHUB}/vercel/ai/blob/ed857f50f1/packages/alibaba/src/__fixtures__"
    "/alibaba-tool-call.chunks.txt",
)
CLOUDFLARE = Evidence(
    "Cloudflare", f"{_CHATLAS}/test_provider_cloudflare/test_cloudflare_simple_request.yaml"
)
COPILOT = Evidence("GitHub Copilot", f"{_RIG}/copilot/streaming_tools/streaming_tools_smoke.yaml")
DATABRICKS = Evidence(
    "Databricks", f"{_CHATLAS}/test_provider_databricks/test_databricks_tool_variations_async.yaml"
)
DEEPSEEK = Evidence(
    "DeepSeek", f"{_RIG}/deepseek/permission_control/permission_control_streaming_example.yaml"
)
GPUSTACK = Evidence(
    "GPUStack",
    f"{_RUBY_LLM}/chat_with_extended_thinking_gpustack_qwen3_streams_thinking_content"
    "_when_available.yml",
)
GROQ = Evidence("Groq", f"{_PYDANTIC}/test_groq/test_groq_model_web_search_tool_stream.yaml")
GROQ_FAILING = Evidence("Groq", f"{_PYDANTIC}/test_groq/test_tool_use_failed_error_streaming.yaml")
MISTRAL = Evidence(
    "Mistral", f"{_RIG}/mistral/agent_tool_sessions/parallel_tool_calls_single_turn_streaming.yaml"
)
MISTRAL_CALLING = Evidence("Mistral", f"{_MISTRAL}/mistral-tool-call.chunks.txt")
MISTRAL_REASONING = Evidence("Mistral", f"{_MISTRAL}/mistral-reasoning.chunks.txt")
NOVITA = Evidence(
    "Novita, through OpenRouter",
    f"{GITHUB}/simonw/llm/blob/f3f4f29c6e/tests/cassettes/test_tools_streaming"
    "/test_tools_streaming_variant_a.yaml",
)
OLLAMA = Evidence("Ollama", f"{GITHUB}/ollama/ollama/issues/7886")
OPENROUTER = Evidence(
    "OpenRouter", f"{_RIG}/openrouter/tool_lifecycle_matrix/streaming_gpt41_parallel_model.yaml"
)
OPENROUTER_CITING = Evidence(
    "OpenRouter", f"{_PYDANTIC}/test_openrouter/test_openrouter_web_search_annotations_stream.yaml"
)
OPENROUTER_FAILING = Evidence(
    "OpenRouter", f"{_PYDANTIC}/test_openrouter/test_openrouter_stream_error.yaml"
)
PERPLEXITY = Evidence(
    "Perplexity",
    f"{_RUBY_LLM}/chat_streaming_responses_perplexity_sonar_supports_streaming_responses.yml",
)
SNOWFLAKE = Evidence(
    "Snowflake", f"{_PYDANTIC}/test_snowflake/test_snowflake_thinking_streaming.yaml"
)
TOGETHER = Evidence(
    "Together",
    f"{GITHUB}/traceloop/openllmetry-js/blob/1faf69deed/packages/instrumentation-together"
    "/recordings/Test-Together-instrumentation_114631371"
    "/should-set-attributes-in-span-for-streaming-chat_72904453/recording.har",
)
VENICE = Evidence("Venice", f"{_RIG}/venice/streaming_tools/streaming_tools_smoke.yaml")
WRITER = Evidence(
    "Writer",
    f"{_OPENLLMETRY}/opentelemetry-instrumentation-writer/tests/cassettes/test_chat"
    "/test_writer_async_streaming_chat_multiple_tool_call_requests_legacy.yaml",
)
