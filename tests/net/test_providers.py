import pytest

from streamdoctor.dialects.environment import DUMMY_KEY, VARIABLES, no_proxy, stand_in_environment
from streamdoctor.runner.recording import route_of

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
def test_an_unset_variable_means_the_providers_usual_address(unset):
    assert route("OPENAI_BASE_URL", unset) == ("https://api.openai.com", "/v1")
    assert route("ANTHROPIC_BASE_URL", unset) == ("https://api.anthropic.com", "")
    assert route("AZURE_OPENAI_ENDPOINT", unset) is None


def test_an_existing_value_is_the_upstream_and_keeps_its_path():
    found = route("OPENAI_BASE_URL", "https://me:pw@gateway.example/api/v1/")
    assert found == ("https://me:pw@gateway.example", "/api/v1")


@pytest.mark.parametrize(
    ("value", "upstream"),
    [("gpu", "http://gpu:11434"), ("gpu:81", "http://gpu:81"), (":81", "http://127.0.0.1:81")],
)
def test_ollamas_variable_needs_no_scheme(value, upstream):
    assert route("OLLAMA_HOST", value) == (upstream, "")
