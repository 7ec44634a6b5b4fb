"""Keeping prompts out of the page, which is made to be shared."""

import re
import shlex
from dataclasses import replace

from streamdoctor.model.facts import RequestChanged
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Finding

_LEFT_OUT = "…"
# The options of a rerun whose values are parts of a request.
_OF_THE_REQUEST = ("-d", "-H", "--before", "--type")
_SCRIPT = re.compile(r"[\w./-]+\.\w+")
_SOURCE_LINE = re.compile(r"\d+ \|")
_PHRASE_IN_QUOTES = re.compile(r"""(["'`])(?:\\.|(?!\1).)*(?:\1|$)""")


def public_finding(finding: Finding, seen: Observation) -> Finding:
    evidence = tuple(map(_public_line, finding.evidence))
    if finding.rule == "request-changed":
        # Each line names a field, and then quotes both its values.
        evidence = tuple(line.partition(": ")[0] for line in finding.evidence)
    elif any(changed.was_refused for changed in seen.all(RequestChanged)):
        # The stand-in's refusal quotes them too, and the program's error repeats it.
        evidence = tuple(filter(_SOURCE_LINE.match, evidence))
    suspects = tuple(
        replace(each, source=_without_phrases(each.source)) for each in finding.suspects
    )
    return replace(finding, evidence=evidence, suspects=suspects, rerun=public_rerun(finding.rerun))


def public_rerun(rerun: str | None) -> str | None:
    if rerun is None:
        return None
    words = _words(rerun)
    end = words.index("--") if "--" in words else len(words)
    shown = []
    for before, word in zip(["", *words], words[:end], strict=False):
        if before in _OF_THE_REQUEST:
            shown.append(_LEFT_OUT)
        else:
            is_address = before in ("--through", "--browser")
            shown.append(shlex.quote(word.partition("?")[0] if is_address else word))
    if command := words[end + 1 :]:
        shown += ["--", public_command(shlex.join(command))]
    return " ".join(shown)


def public_command(command: str) -> str:
    """Return the program and its script. Any other argument may be a prompt."""
    words = _words(command)
    kept = 2 if words[1:] and _SCRIPT.fullmatch(words[1]) else 1
    program = shlex.join(word.partition("?")[0] for word in words[:kept])
    return f"{program} {_LEFT_OUT}" if words[kept:] else program


def _public_line(line: str) -> str:
    return _without_phrases(line) if _SOURCE_LINE.match(line) else line


def _without_phrases(source: str) -> str:
    """The line that makes a call may hold its prompt, as a string of several words."""
    return _PHRASE_IN_QUOTES.sub(
        lambda text: f"{text[1]}{_LEFT_OUT}{text[1]}" if " " in text[0] else text[0], source
    )


def _words(line: str) -> list[str]:
    """Masking may have taken a quotation mark with it."""
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()[:2]
