"""Options whose whole effect is one field of a record."""

from tests import builders as b


def calling(id):
    return b.chat(b.call(arguments="{}", id=id, name="tide"), finish="tool_calls")


def test_a_changed_call_id_is_a_difference_only_with_ids(cli, tmp_path):
    (tmp_path / "old.sse").write_bytes(calling("call_1"))
    (tmp_path / "new.sse").write_bytes(calling("call_2"))
    assert cli("diff", "old.sse", "new.sse").code == 0
    ran = cli("diff", "old.sse", "new.sse", "--ids", "--json")
    assert [each["field"] for each in ran.records("difference")] == ["tool_calls[0].id"]


def test_a_span_holds_the_answer_only_with_span_content(cli, tmp_path):
    (tmp_path / "chat.sse").write_bytes(b.chat("High tide"))

    def span(*options):
        return str(cli("replay", "chat.sse", "--json", *options).records("result")[0]["span"])

    assert "High tide" not in span()
    assert "High tide" in span("--span-content")
