"""A run's network has the stand-in, what `--reach` names, and nothing else."""

import sys

import pytest

from tests.sandbox.parts import (
    CURL,
    NODE_CLIENT,
    SCENARIOS,
    SERVICE,
    USERS,
    agent,
    needs_curl,
    needs_node,
    needs_sandbox,
    outputs,
    run,
    script,
    server,
)

pytestmark = [pytest.mark.slow, needs_sandbox]

TEXT_SCENARIOS = "--scenario=plain,emoji,crlf"


@needs_curl
@USERS
def test_a_child_process_reaches_no_real_server(tmp_path, user):
    with server() as (port, by_port), server(tmp_path / "s") as (_, by_path):
        tool = f"""
            codes = [os.system("curl -s http://127.0.0.1:{port}/")]
            codes.append(os.system("curl -s --unix-socket s http://localhost/"))
            print(*map(os.waitstatus_to_exitcode, codes))
        """
        ran = run(tmp_path, "check", SCENARIOS, "--json", *agent(tmp_path, tool), on=user)
    # That is curl's code for a connection that failed.
    assert (outputs(ran), by_port, by_path) == (["7 7"] * 3, [], [])


@USERS
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_program_that_needs_a_server_is_told_of_reach_and_then_reaches_it(tmp_path, user, when):
    with server() as (port, clients):
        connect = f"print(socket.create_connection(('localhost', {port})).recv(9))"
        lines = [connect, "chat()"] if when == "before" else ["chat()", connect]
        command = script(tmp_path, "\n".join(["import socket", *lines]))
        ran = run(tmp_path, "check", TEXT_SCENARIOS, *command, on=user)
        assert (ran.code, clients) == (2, []) and f"add --reach localhost:{port}" in ran.err
        reach = f"--reach=localhost:{port}"
        ran = run(tmp_path, "check", TEXT_SCENARIOS, reach, "--json", *command, on=user)
    assert outputs(ran) == ["b'real'"] * 3


def test_a_unix_socket_is_hidden_even_in_a_writable_folder_until_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (
        "import socket; chat(); s = socket.socket(socket.AF_UNIX)\ns.connect('s'); print(s.recv(9))"
    )
    check = "check", "--scenario=plain", "--json"
    # The kernel does not list a socket that was bound by a relative path.
    with server("s") as (_, clients):
        command = script(tmp_path, source)
        for options in ((), ("--writable=.",)):
            ran = run(tmp_path, *check, *options, *command)
            assert (ran.code, clients) == (2, []) and f"add --reach {tmp_path / 's'}" in ran.err
        assert outputs(run(tmp_path, *check, "--reach=./s", *command)) == ["b'real'"]


def test_a_host_that_a_program_needs_is_named(tmp_path):
    command = script(tmp_path, "say(); urlopen('https://search.test/')")
    ran = run(tmp_path, "check", "--scenario=plain", *command)
    assert ran.code == 2 and "add --reach search.test:443" in ran.err


def test_a_crash_beside_a_refused_connection_is_still_the_programs(tmp_path):
    source = """
        try: urlopen("https://usage.test/")
        except OSError: print('no metrics: Connection refused', file=sys.stderr)
        say()[9999]
    """
    ran = run(tmp_path, "check", "--scenario=plain", "--json", *script(tmp_path, source))
    (finding,) = ran.records("finding")
    assert (ran.code, finding["severity"]) == (1, "error")


@pytest.mark.parametrize(
    "language",
    ["python", pytest.param("node", marks=needs_node), pytest.param("curl", marks=needs_curl)],
)
def test_a_model_call_to_a_fixed_local_address_reaches_the_stand_in(tmp_path, language):
    with server() as (port, clients):
        base = f"http://localhost:{port}/v1"
        (tmp_path / "app.mjs").write_text(NODE_CLIENT)
        command = {
            "python": script(tmp_path, f"print(say({base!r}))"),
            "node": ("--", "node", "app.mjs", base),
            "curl": ("--", "sh", "-c", CURL.format(base)),
        }[language]
        ran = run(tmp_path, "check", TEXT_SCENARIOS, "--json", *command)
    assert ([result["calls"] for result in ran.records("result")], clients) == ([1] * 3, [])


def test_a_call_to_a_server_of_the_programs_own_is_left_alone_and_its_port_is_free(tmp_path):
    with server() as (port, _):
        source = f"""
            import http.server, threading
            class Own(http.server.BaseHTTPRequestHandler):
                def do_POST(self):
                    self.rfile.read(int(self.headers["content-length"]))
                    self.send_response(200); self.end_headers(); self.wfile.write(b"own")
            own = http.server.HTTPServer(("127.0.0.1", {port}), Own)
            threading.Thread(target=own.serve_forever, daemon=True).start()
            chat(); print(urlopen("http://127.0.0.1:{port}/api/chat", b"{{}}").read())
        """
        ran = run(tmp_path, "check", TEXT_SCENARIOS, "-j3", "--json", *script(tmp_path, source))
    assert (outputs(ran), ran.err) == (["b'own'"] * 3, "")


@USERS
def test_a_service_takes_a_port_that_the_users_server_has_and_writes_nothing(tmp_path, user):
    with server() as (port, clients):
        start = f"touch started; PORT={port} exec {sys.executable} {SERVICE} sse"
        through = f"--through=http://localhost:{port}/chat", "--", "sh", "-c", start
        ran = run(tmp_path, "check", "--scenario=plain,disconnect", "--json", *through, on=user)
    assert (ran.code, clients) == (0, []), ran.out + ran.err
    assert ran.records("result")[0]["written"] == ["started"]
    assert not (tmp_path / "started").exists()


def test_a_service_that_answers_500_for_lack_of_a_server_is_not_blamed(tmp_path):
    source = """
        import http.server, socket
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                try: say(); socket.create_connection(("localhost", int(os.environ["DB"])))
                except OSError as error: self.send_error(500, explain=str(error))
        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
    """
    words = "check", "--scenario=plain", "--through=/chat", *script(tmp_path, source)
    with server() as (port, clients):
        ran = run(tmp_path, *words, DB=str(port))
    assert ran.code == 2 and f"add --reach localhost:{port}" in ran.err and not clients


def test_a_service_with_no_probe_reaches_the_stand_in_at_a_fixed_local_address(tmp_path):
    with server() as (port, clients):
        start = f"OPENAI_BASE_URL=http://127.0.0.1:{port}/v1 exec {sys.executable} -S {SERVICE} sse"
        ran = run(tmp_path, "check", "--scenario=plain", "--through=/chat", "--", "sh", "-c", start)
    assert ran.code == 0 and not clients, ran.out + ran.err


def test_allow_network_opens_the_network_and_not_the_files_or_the_tools(tmp_path):
    with server() as (port, clients):
        source = f"""
            import socket
            chat(); open("made", "w")
            print(socket.create_connection(("127.0.0.1", {port})).recv(9))
        """
        check = "check", TEXT_SCENARIOS, "--allow-network", "--json"
        assert outputs(run(tmp_path, *check, *script(tmp_path, source))) == ["b'real'"] * 3
    assert clients and not (tmp_path / "made").exists()
    ran = run(tmp_path, *check, *agent(tmp_path, "pass"))
    assert not any(result["tools_called"] for result in ran.records("result"))
