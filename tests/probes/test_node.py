"""The Node probe, in programs that need no package."""

import json
import os
import shutil
import subprocess
import textwrap

import pytest

from streamdoctor.model.settings import Bounds, Settings
from streamdoctor.model.trace import Chunks, End, Trace, held
from streamdoctor.probes import node
from streamdoctor.runner.programs import replay_into
from streamdoctor.subjects.access import Access
from streamdoctor.subjects.program import Program
from tests.programs import Replayed, chat_body

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("node"), reason="no node")]

PRELUDE = """\
const ADDRESS = `${process.env.OPENAI_BASE_URL}/chat/completions`;
const BODY = JSON.stringify({ model: "m", stream: true });
const POST = { method: "POST", body: BODY };
"""
READ_ONCE = """
    const controller = new AbortController();
    const response = await fetch(ADDRESS, { ...POST, signal: controller.signal }); // opens
    const reader = response.body.getReader();
    await reader.read();
"""
OVER_HTTP = """
    const request = require("node:http").request(ADDRESS, POST, (response) => { // opens
      %s
    });
    request.end(BODY);
"""
# It calls many promises after it was called, and reads to the end whether or not anyone listens.
SDK = """
    export function stream(address, options) {
      const listeners = { text() {}, error() {}, end() {} };
      (async () => {
        await new Promise((resolve) => setTimeout(resolve));
        for await (const text of (await fetch(address, options)).body) listeners.text(text);
      })().catch((error) => listeners.error(error)).then(() => listeners.end());
      return listeners;
    }
"""
ON_THE_SDK = """
    const { stream } = await import("./node_modules/sdk/index.mjs");
    const listeners = stream(ADDRESS, POST); // opens
"""


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "node_modules/sdk").mkdir(parents=True)
    (tmp_path / "node_modules/sdk/index.mjs").write_text(SDK)

    def run(*parts, fault=None, name="app.mjs", command=None, stall=0.2, **options):
        source = PRELUDE + "".join(map(textwrap.dedent, parts))
        (tmp_path / name).write_text(source)
        bounds = Bounds(stall_seconds=stall)
        program = Program(command=command or ("node", name), bounds=bounds, **options)
        body = chat_body().replace(b"two", "café".encode())
        trace = Trace(body=held(Chunks([body]), End()), source="chat.sse", name="chat.sse")
        records = replay_into([trace], [fault] if fault else [], program, Settings())
        return Replayed(list(records), source)

    return run


def test_a_released_reader_leaks_though_the_whole_body_has_arrived(replay):
    replayed = replay(READ_ONCE, "reader.releaseLock();")
    assert replayed.rules == ["response-unclosed"]
    assert replayed.line("response-unclosed").endswith("// opens")
    assert "AbortController" in replayed.finding("response-unclosed").help


@pytest.mark.parametrize(
    "ending",
    [
        "await new Promise((resolve) => setTimeout(resolve, 50)); await reader.cancel();",
        "controller.abort(); process.exit();",
        "while (!(await reader.read()).done);",
    ],
)
def test_a_body_that_is_cancelled_aborted_or_finished_is_closed(replay, ending):
    assert replay(READ_ONCE, ending).rules == []


def test_a_leak_that_keeps_the_process_alive_is_said_to(replay):
    source = OVER_HTTP % 'response.once("data", () => response.pause());'
    replayed = replay(source, name="app.cjs", fault="stall", stall=20)
    assert replayed.rules == ["response-unclosed"]
    assert replayed.line("response-unclosed").endswith("// opens")
    assert "kept the process alive" in replayed.finding("response-unclosed").message


@pytest.mark.parametrize("stop, rules", [("data", ["response-unclosed"]), ("[DONE]", [])])
def test_readline_leaks_a_short_body_unless_it_stops_at_the_end(replay, stop, rules):
    source = f"""(async () => {{
        const lines = require("node:readline").createInterface({{ input: response }});
        for await (const line of lines) if (line.includes("{stop}")) break;
        lines.close();
      }})();"""
    assert replay(OVER_HTTP % source, name="app.cjs").rules == rules


@pytest.mark.parametrize("result, blame", [("'text'", "@acme/ask@1.2.3"), ("reader", "program")])
def test_a_library_is_blamed_if_it_returns_nothing_to_close(replay, tmp_path, result, blame):
    library = tmp_path / "node_modules/@acme/ask"
    library.mkdir(parents=True)
    (library / "package.json").write_text('{"name": "@acme/ask", "version": "1.2.3"}')
    (library / "index.mjs").write_text(
        f"export async function ask(ADDRESS, POST) {{ {READ_ONCE} return {result}; }}"
    )
    replayed = replay("""
        const { ask } = await import("./node_modules/@acme/ask/index.mjs");
        await ask(ADDRESS, POST); // opens
    """)
    assert replayed.finding("response-unclosed").blame == blame
    assert replayed.line("response-unclosed").endswith("// opens")


def test_destroying_the_request_closes_its_response(replay):
    source = OVER_HTTP % 'response.once("data", () => request.destroy());'
    assert replay(source, name="app.cjs", fault="stall").rules == []


@pytest.mark.parametrize(
    "event, rule", [("text", "response-unclosed"), ("end", "consumer-unbounded")]
)
def test_a_library_that_reads_on_for_nobody_is_a_leak(replay, event, rule):
    wait = f"await new Promise((resolve) => (listeners.{event} = resolve));"
    report = "listeners.error = (error) => console.error(error);"
    replayed = replay(ON_THE_SDK, report, wait, fault="stall", stall=1)
    assert replayed.rules == [rule]
    assert replayed.line(rule).endswith("// opens")


@pytest.mark.parametrize(
    "on_error, rules", [("() => {}", ["failure-ignored"]), ("reject", [])], ids=["lost", "caught"]
)
def test_a_failure_must_reach_the_program(replay, on_error, rules):
    source = f"""
        const finished = new Promise((end, reject) => {{
          Object.assign(listeners, {{ end, error: {on_error} }});
        }});
        try {{ await finished; }} catch {{ console.log("failed"); }}
    """
    assert replay(ON_THE_SDK, source, fault="cut").rules == rules


@pytest.mark.parametrize(
    "act, rules", [("throw new Error()", ["failure-ignored"]), ("console.error('cut off')", [])]
)
def test_an_error_that_is_thrown_and_caught_tells_the_user_nothing(replay, act, rules):
    source = f"""
        const text = await (await fetch(ADDRESS, POST)).text();
        try {{ if (!text.includes("[DONE]")) {{ {act} }} }} catch {{}}
    """
    assert replay(source, fault="eof").rules == rules


@pytest.mark.parametrize("streams, rules", [("false", ["consumer-read-boundary"]), ("true", [])])
def test_the_reads_of_rechunk_arrive_apart(replay, streams, rules):
    source = f"""
        const response = await fetch(ADDRESS, POST);
        await new Promise((resolve) => setTimeout(resolve, 50));
        const decoder = new TextDecoder();
        let text = "";
        for await (const data of response.body) {{
          text += decoder.decode(data, {{ stream: {streams} }});
        }}
        console.log(text.includes("café"));
    """
    assert replay(source, fault="rechunk").rules == rules


def test_a_child_is_probed_and_its_line_is_found_through_a_source_map(replay, tmp_path):
    (tmp_path / "app.ts").write_text("// One.\nawait ask();\n")
    source_map = {"version": 3, "sources": ["app.ts"], "names": [], "mappings": "AACA"}
    (tmp_path / "app.map").write_text(json.dumps(source_map))
    parent = "require('child_process').execFileSync(process.execPath, ['app.mjs'])"
    replayed = replay(READ_ONCE, "//# sourceMappingURL=app.map", command=("node", "-e", parent))
    assert replayed.finding("response-unclosed").location == "app.ts:2"


def test_a_crash_is_shown_at_its_line(replay):
    replayed = replay("await (await fetch(ADDRESS, POST)).text();\nthrow new RangeError();\n")
    assert replayed.line("program-failed") == "throw new RangeError();"


def test_a_command_that_replaces_node_options_is_told_so(replay):
    replayed = replay(READ_ONCE, command=("env", "NODE_OPTIONS=", "node", "app.mjs"))
    assert "replaced or removed NODE_OPTIONS" in replayed.result.not_checked[0]


@pytest.mark.parametrize("allow_network", [False, True])
def test_another_host_is_refused_unless_the_network_is_allowed(replay, allow_network):
    # The made-up name leads to the stand-in, so nothing leaves loopback either way.
    source = """
        const lookup = (_name, _options, found) => found(null, "127.0.0.1", 4);
        const options = { ...POST, hostname: "provider.test", path: "/ping", family: 4, lookup };
        require("node:http").request(ADDRESS, options, (response) => response.resume()).end(BODY);
    """
    replayed = replay(source, name="app.cjs", access=Access(allow_network=allow_network))
    assert any("provider.test" in problem for problem in replayed.problems) != allow_network


def test_the_probe_changes_nothing_even_if_it_cannot_write(tmp_path):
    source = """
        console.log(new Error("e"), Error.stackTraceLimit, Promise.resolve(1));
        Promise.reject(new RangeError("nobody handles this"));
    """
    probed = {"NODE_OPTIONS": node.options(""), "STREAMDOCTOR_FACTS": str(tmp_path / "no/log")}
    plain, watched = (
        subprocess.run(["node", "-e", source], env=os.environ | added, capture_output=True)
        for added in ({}, probed)
    )
    assert (watched.returncode, watched.stdout, watched.stderr) == (1, plain.stdout, plain.stderr)


def test_a_crash_is_shown_by_its_message_and_not_by_nodes_version(replay):
    crash = 'throw Object.assign(new RangeError("no choices"), { code: "EMPTY" });'
    replayed = replay("await (await fetch(ADDRESS, POST)).text();\n", crash)
    assert replayed.finding("program-failed").evidence[-1] == "RangeError: no choices"
