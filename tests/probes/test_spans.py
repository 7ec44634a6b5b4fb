import pytest

from streamdoctor.model.records import Span
from tests.programs import replay

pytestmark = pytest.mark.slow

API = """
    import httpx
    from opentelemetry import trace
    tracer = trace.get_tracer("app")
    MODEL = {"gen_ai.operation.name": "chat", "server.address": URL}
    def read():
        with httpx.stream("POST", URL, json=BODY) as response:
            return "".join(map(piece, response.iter_lines()))
"""
SDK = """
    from opentelemetry.sdk.trace import TracerProvider
    trace.set_tracer_provider(TracerProvider())
"""
UNMARKED = """
    span = tracer.start_span("chat m", attributes=MODEL)  # starts
    try:
        read()
    finally:
        span.end()
"""
MARKED = """
    with tracer.start_as_current_span("request"):
        with tracer.start_as_current_span("chat m", attributes=MODEL):
            read()
"""


@pytest.mark.parametrize("setup", [SDK, ""], ids=["sdk", "no-op tracer"])
def test_a_span_with_no_error_hides_a_cut_but_not_an_early_end(tmp_path, setup):
    replayed = replay(tmp_path, API, setup, UNMARKED, faults=["cut", "malformed", "eof"])
    assert [(finding.fault, finding.rule) for finding in replayed.findings] == [
        ("cut", "span-hides-failure"),
        ("malformed", "span-hides-failure"),
        ("eof", "failure-ignored"),
    ]
    assert replayed.findings[0].evidence[0].endswith("# starts")


def test_marked_spans_come_back_as_a_tree_with_no_port(tmp_path):
    replayed = replay(tmp_path, API, SDK, MARKED, faults=["cut"])
    assert replayed.rules == []
    (request,) = replayed.result.spans
    attributes = {"gen_ai.operation.name": "chat", "server.address": "<local url>"}
    assert request.children == (Span("chat m", "error", attributes, request.error),)


def test_spans_that_are_marked_only_when_recorded_are_not_checked(tmp_path):
    replayed = replay(tmp_path, API, MARKED, faults=["cut"])
    assert [finding.rule for finding in replayed.findings] == ["not-checked"]
    assert replayed.result.not_checked[0].startswith("spans: ")
    assert "if you use no tracing" in replayed.finding("not-checked").help


def test_only_a_span_around_a_call_has_to_end(tmp_path):
    source = """
        tracer.start_span("chat m", attributes=MODEL)  # starts
        read()
        tracer.start_span("unrelated")
    """
    assert replay(tmp_path, API, SDK, source).line("span-never-ended").endswith("# starts")


def test_a_model_span_that_ends_at_the_headers_ended_early(tmp_path):
    source = """
        client = httpx.Client()
        with tracer.start_as_current_span("chat m", attributes=MODEL):
            response = client.send(client.build_request("POST", URL, json=BODY), stream=True)
        response.read()
    """
    assert replay(tmp_path, API, SDK, source, faults=["cut"]).rules == ["span-ended-early"]


def test_an_outer_span_need_not_fail_with_a_call_whose_error_was_handled(tmp_path):
    source = """
        with tracer.start_as_current_span("request"), contextlib.suppress(httpx.HTTPError):
            read()
    """
    assert replay(tmp_path, API, SDK, source, faults=["cut"]).rules == ["failure-ignored"]


def test_spans_of_an_unprobed_program_are_judged_from_otlp(tmp_path):
    exporting = """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    """
    outside = replay(tmp_path, API, SDK, exporting, UNMARKED, faults=["cut"], flags=["-E"])
    inside = replay(tmp_path, API, SDK, exporting, UNMARKED, faults=["cut"])
    assert inside.rules == ["span-hides-failure"]
    assert [finding.rule for finding in outside.findings] == [*inside.rules, "not-checked"]
    assert outside.result.spans == inside.result.spans


def test_a_span_of_the_no_op_tracer_keeps_what_is_done_to_it(tmp_path):
    source = """
        span = tracer.start_span("unnamed")
        span.update_name("chat m")
        span.set_attributes(MODEL)
        span.set_attribute("gen_ai.request.model", "m")
        try:
            read()
        except httpx.HTTPError:
            span.set_status(trace.Status(trace.StatusCode.ERROR, "cut"))
            raise
        finally:
            span.end()
    """
    replayed = replay(tmp_path, API, source, faults=["cut"])
    assert replayed.rules == []
    (span,) = replayed.result.spans
    assert (span.name, span.status) == ("chat m", "error")
    assert set(span.attributes) >= {"gen_ai.operation.name", "gen_ai.request.model"}
