"""`check` of a service behind a login, with a known front end, or on a real WebSocket."""

import pytest

from tests.web import LOG_IN, check, found

pytestmark = pytest.mark.slow

JOB = '--before=POST /jobs {"prompt": "Hi {marker}"}', "--through=GET /jobs/{id}"
FLOW = LOG_IN, *JOB, "-HX-Token: {token}"
SOCKET = "--through=ws://127.0.0.1:{port}/ws"


def test_a_flow_keeps_cookies_carries_fields_on_and_reads_snapshots(cli):
    ran = check(cli, "", "plain,paragraphs,eof,disconnect", *FLOW)
    assert found(ran) == set() and "whole each time" in ran.err


def test_a_bug_behind_a_login_is_found_and_the_password_is_in_no_report(cli):
    ran = check(cli, "swallows", "eof", *FLOW)
    assert found(ran) == {("eof", "failure-ignored")}
    assert "POST /login" in ran.out and "pw1" not in ran.out + ran.err


@pytest.mark.parametrize(
    "options, message",
    [
        (JOB, "`POST /jobs` was answered HTTP 401 `log in first`"),
        ((LOG_IN, "--through=GET /jobs/{id}"), "no earlier reply has the field `id`"),
        (("--before=/login", "--through=/chat"), "give each --before as 'METHOD /PATH'"),
        (("--through=/unknown",), "HTTP 422 `the field 'ticket' is required`"),
        (("--through=/nowhere",), "HTTP 404"),
        (("--through=ws://127.0.0.1:{port}/nowhere",), "refused the WebSocket with HTTP 404"),
    ],
)
def test_a_request_that_does_not_work_gets_the_services_reply(cli, options, message):
    ran = check(cli, "", "plain", *options)
    assert ran.code == 2 and message in ran.err and "BASE_URL" not in ran.err


@pytest.mark.parametrize("path", ["/typed", "/use-chat", "/ag-ui"])
def test_a_known_front_end_needs_no_body(cli, path):
    ran = check(cli, "swallows", "plain,eof", "--through", path)
    assert found(ran) == {("eof", "failure-ignored")}


@pytest.mark.parametrize("habits", ["", "takes-json"])
def test_a_correct_websocket_chat_gets_no_finding(cli, habits):
    ran = check(cli, habits, "plain,blank-lines,eof,disconnect", SOCKET)
    assert found(ran) == set() and "WebSocket messages" in ran.err


@pytest.mark.parametrize(
    "bug, scenario, rule",
    [
        ("swallows", "eof", "failure-ignored"),
        ("says-nothing", "eof", "consumer-hung"),
        ("forgets", "plain", "answer-corrupted"),
        ("keeps-reading", "disconnect", "upstream-left-open"),
        ("sticks", "disconnect", "stuck-after-stop"),
    ],
)
def test_a_bug_in_a_websocket_chat_is_found(cli, bug, scenario, rule):
    assert found(check(cli, bug, scenario, SOCKET)) == {(scenario, rule)}
