import sys

import httpx
import pytest

from streamdoctor.dialects.environment import DUMMY_KEY, VARIABLES, no_proxy, stand_in_environment
from streamdoctor.net.server import Incoming
from streamdoctor.runner.routes import as_sent_directly, route_of
from tests.net.parts import Provider, run, sending

BY_NAME = {provider.name: provider for provider in VARIABLES}


def route(variable, value=None):
    found = route_of(BY_NAME[variable], {} if value is None else {variable: value})
    return found and (str(found[0]).rstrip("/"), found[1])


def test_each_sdk_gets_the_address_in_its_own_form():
    added = stand_in_environment("http://127.0.0.1:9", {})
    assert added["OPENAI_BASE_URL"] == added["OPENAI_API_BASE"] == "http://127.0.0.1:9/v1"
    assert added["ANTHROPIC_BASE_URL"] == added["OLLAMA_HOST"] == "http://127.0.0.1:9"


def test_a_dummy_key_is_given_only_where_none_is_set():
    added = stand_in_environment("", {"ANTHROPIC_AUTH_TOKEN": "mine", "OPENAI_API_KEY": ""})
    assert added["OPENAI_API_KEY"] == DUMMY_KEY
    assert "ANTHROPIC_API_KEY" not in added


def test_no_proxy_gains_loopback_and_keeps_what_it_had():
    value = "corp.example,localhost,127.0.0.1,::1"
    assert no_proxy({"NO_PROXY": "corp.example, localhost"}) == {
        "NO_PROXY": value,
        "no_proxy": value,
    }
    assert no_proxy({"no_proxy": "*"})["NO_PROXY"] == "*"


@pytest.mark.parametrize("unset", [None, ""])
def test_an_unset_variable_has_no_route(unset):
    assert route("OPENAI_BASE_URL", unset) is None


def test_an_existing_value_is_the_upstream_and_keeps_its_path():
    found = route("OPENAI_BASE_URL", "https://me:pw@gateway.example/api/v1/")
    assert found == ("https://me:pw@gateway.example", "/api/v1/")


@pytest.mark.parametrize(
    ("value", "upstream"),
    [("gpu", "http://gpu:11434"), ("gpu:81", "http://gpu:81"), (":81", "http://127.0.0.1:81")],
)
def test_ollamas_variable_needs_no_scheme(value, upstream):
    assert route("OLLAMA_HOST", value) == (upstream, "")


def test_a_gateway_in_a_rival_variable_gets_the_call(tmp_path):
    program = """if True:
        import os, urllib.request
        assert "OPENAI_BASE_URL" not in os.environ
        urllib.request.urlopen(os.environ["OPENAI_API_BASE"] + "/chat/completions", b"{}").read()
    """
    with Provider(sending(b"x")) as gateway:
        env = {"OPENAI_API_BASE": gateway.url + "/team/v1"}
        done = run("record", "-o", tmp_path, "--", sys.executable, "-c", program, env=env)
    assert (done.returncode, gateway.seen[0][0]) == (0, "/team/v1/chat/completions")
    assert (tmp_path / "001-chat.jsonl").exists()


@pytest.mark.parametrize(
    ("host", "path", "sent"),
    [
        ("api.anthropic.com", "/messages", "/v1/messages"),
        ("api.anthropic.com", "/v1/messages", "/v1/messages"),
        ("gateway.invalid", "/messages", "/messages"),
    ],
)
def test_the_official_address_gets_the_prefix_that_its_client_left_out(host, path, sent):
    upstream, request = httpx.URL(f"https://{host}"), Incoming("POST", path, [], b"")
    assert as_sent_directly(BY_NAME["ANTHROPIC_BASE_URL"], upstream, request).target == sent


def test_a_program_with_its_providers_key_is_offered_no_other_provider():
    environ = {"OPENAI_API_KEY": "mine"}
    added = stand_in_environment("", environ, ["openai"])
    assert DUMMY_KEY not in added.values() and "AZURE_OPENAI_ENDPOINT" not in added
    assert stand_in_environment("", environ, ["anthropic"])["ANTHROPIC_API_KEY"] == DUMMY_KEY


@pytest.mark.parametrize(
    "environ", [{"AZURE_OPENAI_ENDPOINT": "x"}, {"STREAMDOCTOR_LEAVE": "OTEL_*, OPENAI_B*"}]
)
def test_a_variable_that_would_break_the_program_is_left_out(environ):
    added = stand_in_environment("", environ)
    assert "OPENAI_BASE_URL" not in added and "AZURE_OPENAI_ENDPOINT" in added
