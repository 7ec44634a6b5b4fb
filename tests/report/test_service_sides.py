"""`diff` and `view` of a saved run of a service."""

from tests.report.pages import data_in, saved_service_run, view


def differences(cli, run):
    found = cli("diff", run, "--json").records("difference")
    return {each["field"]: (each["old"], each["new"]) for each in found}


def test_a_faithful_service_has_no_difference(cli, tmp_path):
    assert differences(cli, saved_service_run(tmp_path, "Hello")) == {}


def test_what_it_changed_stands_beside_what_it_was_sent(cli, tmp_path):
    run = saved_service_run(tmp_path, "Hullo")
    assert differences(cli, run) == {"text": ("Hello", "Hullo")}
    assert "- upstream, + downstream" in cli("diff", run).out
    rows = data_in(view(run))[1]["service"]["rows"]
    assert [(row["field"], row["values"], row["differs"]) for row in rows] == [
        ("text", ["Hello", "Hullo"], True),
        ("outcome", ["completed", "completed"], False),
    ]


def test_after_a_break_the_text_may_be_shorter_but_not_a_success(cli, tmp_path):
    told = saved_service_run(tmp_path, "Hel", finish="error", is_broken=True)
    assert differences(cli, told) == {}
    hidden = saved_service_run(tmp_path, "Hello", is_broken=True)
    assert differences(cli, hidden) == {"outcome": ("failed", "completed")}


def test_a_vague_finish_after_a_break_is_only_a_warning(tmp_path):
    def severities(finish):
        run = saved_service_run(tmp_path, "Hello", finish=finish, is_broken=True)
        found = data_in(view(run))[1]["findings"]
        return [each["severity"] for each in found if each["rule"] == "failure-ignored"]

    assert (severities("stop"), severities("other")) == (["error"], ["warning"])
