"""docs/frameworks.md and the stored results. `make frameworks` runs the libraries themselves."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.survey.confirm.findings import NotConfirmed, confirm
from benchmarks.survey.page import PAGE, ROOT, page
from benchmarks.survey.results import Finding, load
from benchmarks.survey.subjects import every_subject

CLIENT = """
import http.client, os, sys
server = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
server.request("POST", "/v1/chat/completions", b"{}")
body = server.getresponse().read()
"""


def test_the_page_is_what_the_stored_results_give():
    assert PAGE.read_text("utf-8") == page(), "run `python -m benchmarks.survey --page`"


def test_every_subject_has_a_result_at_its_pins_and_every_failure_is_confirmed():
    for name, subject in every_subject().items():
        result, advice = load(subject), f"run `make frameworks SUBJECTS={name}`"
        assert result and result.pins == subject.pins, advice
        assert all(failure.confirmed for failure in result.failures), advice


def test_a_confirmation_imports_nothing_of_streamdoctor():
    code = (
        "import sys; sys.modules['streamdoctor'] = None; import benchmarks.survey.confirm.findings"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def confirm_early_end(ending):
    command = [sys.executable, "-S", "-c", CLIENT + ending]
    subject = SimpleNamespace(name="client", role="library", command=lambda folder: command)
    finding = Finding("eof", "failure-ignored", "warning", "")
    ((_, comparison),) = confirm(subject, "openai-chat", [finding])
    return comparison.got


def test_a_failure_that_the_program_has_is_confirmed():
    assert confirm_early_end("print('fine')") == "prints 'fine' and exits 0"


@pytest.mark.parametrize(
    "ending, reason",
    [("sys.exit(b'[DONE]' not in body)", "nothing is wrong"), ("sys.exit(1)", "control failed")],
)
def test_a_false_alarm_or_a_broken_program_confirms_nothing(ending, reason):
    with pytest.raises(NotConfirmed, match=reason):
        confirm_early_end(ending)
