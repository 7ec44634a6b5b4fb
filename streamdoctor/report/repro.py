"""The two files of `--repro`. Whatever came from a stream is a literal, or stands in a block."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from importlib.resources import files
from string import Template

from streamdoctor.model.excerpt import printable, printable_lines
from streamdoctor.model.repro import CannedReply, Claim, Repro, ReproTest
from streamdoctor.report.markdown import code_span, fenced

SECONDS = 60
_MOST_LINES = 60
_PLAIN_WORDS = r"[A-Za-z0-9 ,']+"
_WORDS_IN = '''
def words_in(text):
    """Return those that are no part of the answer."""
    words = re.findall(r"\\b[^\\W\\d]+\\b|!", text.lower())
    return {word for word in words if word not in EXPECTED}
'''
_SPELLINGS = """
def spellings(text):
    return text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
"""
_VALUES_IN = '''
def values_in(value):
    """Yield a JSON value and all that it holds, in its strings of JSON too."""
    yield value
    if isinstance(value, str) and isinstance(parsed(value), (dict, list)):
        yield from values_in(parsed(value))
    elif isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from values_in(member)
'''
_WHOLE = 'whole = run_command(WHOLE_REPLIES, tmp_path / "whole")\n'
_SENT_BACK = "sent_back = list(values_in(run.requests[1:]))\n"
# The lines of each claim, and the helper that they need.
_ASSERTIONS: dict[Claim, tuple[str, str]] = {
    "succeeds": ("assert run.exit_code == 0, run.errors", ""),
    "ends": ('assert run.exit_code is not None, "the command did not end"', ""),
    "tells": (
        _WHOLE
        + "new_words = words_in(run.output + run.errors) - words_in(whole.output + whole.errors)\n"
        'assert run.exit_code != whole.exit_code or new_words, "nothing tells of the failure"',
        _WORDS_IN,
    ),
    "tells-client": (
        _WHOLE + "has_other_words = words_in(run.body) != words_in(whole.body)\n"
        'assert run.exit_code or has_other_words, "its client is not told that the stream failed"',
        _WORDS_IN,
    ),
    "shows-words": (
        'shown = " ".join(run.output.split())\n'
        'assert any(" ".join(text.split()) in shown for text in spellings(EXPECTED)), run.output',
        _SPELLINGS,
    ),
    "shows-exactly": (
        "assert any(text in run.output for text in spellings(EXPECTED)), run.output",
        _SPELLINGS,
    ),
    "shows-once": ("assert run.output.count(EXPECTED) == 1, run.output", ""),
    "shows-count": (
        'numbers = re.findall(r"\\d+", re.sub(r"(?<=\\d),(?=\\d{3}\\b)", "", run.output))\n'
        "assert any(str(count) in numbers for count in EXPECTED), run.output",
        "",
    ),
    "sends-text": (
        _SENT_BACK + "texts = [value for value in sent_back if isinstance(value, str)]\n"
        'assert any(EXPECTED in text for text in texts), "the answer is not sent back whole"',
        _VALUES_IN,
    ),
    "sends-calls": (
        _SENT_BACK + "for arguments in EXPECTED:\n"
        '    assert sent_back.count(arguments) >= EXPECTED.count(arguments), "a call is lost"',
        _VALUES_IN,
    ),
    "names-calls": (
        "before, after = list(values_in(run.requests[0])), list(values_in(run.requests[-1]))\n"
        "for name in EXPECTED:\n"
        "    times = after.count(name) - before.count(name)\n"
        '    assert times >= EXPECTED.count(name), f"a call of {name} is not sent back"',
        _VALUES_IN,
    ),
    "answers-calls": (
        _SENT_BACK + "for call_id in EXPECTED:\n"
        '    assert sent_back.count(call_id) >= 2, "a call is not sent back with its result"',
        _VALUES_IN,
    ),
    "logs-nothing": ("assert EXPECTED not in run.errors + run.output", ""),
}


def test_source(test: ReproTest, name: str) -> str:
    """`name` must be fit for a function's."""
    lines, helper = _ASSERTIONS[test.assertion.claim]
    source = Template(_part("test")).substitute(
        name=name,
        settings="\n".join(_settings(test)),
        assertion="\n".join(f"    {line}" for line in lines.split("\n")),
        run_program=_part("service" if test.request else "command"),
        helpers=f"\n{helper}",
    )
    return _without_unused_imports(source).rstrip() + "\n"


def _part(name: str) -> str:
    return (files(__package__) / "repro_parts" / f"{name}.txt").read_text("utf-8")


def _without_unused_imports(source: str) -> str:
    functions = source.partition("\n\n\ndef ")[2]
    for module in re.findall(r"(?m)^import (\S+)$", source):
        if not re.search(rf"\b{re.escape(module)}\.\w", functions):
            source = source.replace(f"import {module}\n", "", 1)
    return source


def _settings(test: ReproTest) -> Iterator[str]:
    yield _assigned("COMMAND", list(test.command))
    if test.request:
        yield _assigned("REQUEST", asdict(test.request))
    else:
        yield _assigned("INPUT", "".join(f"{line}\n" for line in test.typed))
    yield _assigned("FOLDER", test.folder)
    yield _assigned("IN_A_COPY", test.is_in_a_copy)
    yield _assigned("SECONDS", SECONDS)
    yield "# No sandbox holds the command here, so it runs only once you accept any effects."
    yield _assigned("EFFECTS", list(test.effects))
    yield _assigned("ACCEPT_EFFECTS", False)
    if test.assertion.expected is not None:
        yield _assigned("EXPECTED", test.assertion.expected)
    yield _assigned("REPLIES", list(map(_plain, test.replies)))
    if test.whole_replies:
        yield _assigned("WHOLE_REPLIES", list(map(_plain, test.whole_replies)))
    yield _assigned("VARIABLES", test.variables)


def _plain(reply: CannedReply) -> dict[str, object]:
    return asdict(reply) | {"chunks": [chunk for chunk in reply.chunks if chunk]}


def _assigned(name: str, value: object) -> str:
    return f"{name} = {_literal(value, '')}"


def _literal(value: object, indent: str) -> str:
    """Return it on one line if it is short, and else with a line for each member."""
    inner = indent + "    "
    if len(ascii(value)) < 70 or not isinstance(value, dict | list):
        return ascii(value)
    if isinstance(value, dict):
        members = (f"{inner}{key!a}: {_literal(each, inner)},\n" for key, each in value.items())
        return f"{{\n{''.join(members)}{indent}}}"
    return "[\n" + "".join(f"{inner}{_literal(each, inner)},\n" for each in value) + f"{indent}]"


def bug_report(repro: Repro) -> str:
    finding, reply = repro.finding, repro.reply
    title = printable(finding.message)
    blocks = [f"# {title if re.fullmatch(_PLAIN_WORDS, title) else code_span(title)}"]
    facts = [
        f"Rule: {code_span(finding.rule)}, under the scenario {code_span(finding.fault or '')}"
    ]
    if finding.location:
        facts.append(f"Where: {code_span(printable(finding.location))}")
    if repro.versions:
        versions = (f"{name} {version}" for name, version in repro.versions.items())
        facts.append(f"Versions: {code_span(printable(', '.join(versions)))}")
    blocks.append("\n".join(f"- {fact}" for fact in facts))
    blocks += ["## What the server sends", f"{repro.sentence} It is sent by {finding.sent_by}."]
    ending = "ends" if reply.then == "end" else f"is not ended ({reply.then})"
    blocks.append(
        f"A reply of {repro.dialect}, with status {reply.status}. After this, it {ending}:"
    )
    blocks.append(fenced(_body_of(reply)))
    if finding.evidence:
        blocks += ["## What happens", fenced("\n".join(map(printable, finding.evidence)))]
    if finding.suspects:
        said = (
            f"{each.file}:{each.line} in {each.function} {each.why}\n    {each.source}"
            for each in finding.suspects
        )
        blocks += ["## Suspect lines", fenced(printable_lines("\n".join(said)))]
    blocks += ["## The usual fix", fenced(printable(finding.help)), "## To reproduce"]
    if repro.test:
        blocks.append("The test beside this report needs only pytest. With streamdoctor:")
    blocks.append(fenced(printable(finding.rerun or ""), "sh"))
    return "\n\n".join(blocks) + "\n"


def _body_of(reply: CannedReply) -> str:
    lines = printable_lines(b"".join(reply.chunks).decode(errors="replace")).strip().split("\n")
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines[half:-half] = [f"… {len(lines) - _MOST_LINES:,} more lines"]
    return "\n".join(lines)
