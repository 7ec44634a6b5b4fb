# pins: litellm[proxy]==1.108.22
# title: LiteLLM proxy
# role: gateway
# check: --through /v1/chat/completions -H 'Authorization: Bearer sk-made-up-for-the-survey'
"""LiteLLM's proxy, with Chat Completions on both sides."""

import json
import os
import tempfile
from pathlib import Path

from litellm import run_server

PROVIDER = {"model": "openai/gpt-4o", "api_base": os.environ["OPENAI_BASE_URL"], "api_key": "none"}
CONFIG = {
    "model_list": [{"model_name": "*", "litellm_params": PROVIDER}],
    "general_settings": {"master_key": "sk-made-up-for-the-survey"},
    "litellm_settings": {"telemetry": False},
    # One scenario's failure must not take the provider away from the next.
    "router_settings": {"disable_cooldowns": True},
}

with tempfile.TemporaryDirectory() as folder:
    config = Path(folder, "config.yaml")
    config.write_text(json.dumps(CONFIG))
    run_server(["--config", str(config), "--host", "127.0.0.1", "--port", os.environ["PORT"]])
