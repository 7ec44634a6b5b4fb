"""SARIF 2.1.0, for code scanning. An input that could not be done is a tool notification."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from streamdoctor.model.excerpt import printable
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Finding, Summary
from streamdoctor.report.checklist import Checklist, FilePlace, Remark, place_of, problem_text
from streamdoctor.rules.catalogue import RULES
from streamdoctor.version import __version__

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_DIFFERENCE = {
    "id": "difference",
    "shortDescription": {"text": "Two results disagree on a field."},
    "help": {"text": "If the change is meant, accept it with `streamdoctor diff --update`."},
}


class Writer(Checklist):
    def write(self, summary: Summary) -> None:
        remarks = self.remarks(self.checks)
        rules = list(dict.fromkeys(remark.rule for remark in remarks))
        driver = {"name": "streamdoctor", "version": __version__, "rules": [*map(_rule, rules)]}
        invocation = {
            "executionSuccessful": not self.problems,
            "toolExecutionNotifications": self._notifications(),
        }
        subject = _place_of_subject(self.context.checks or "")
        run = {
            "tool": {"driver": driver},
            "invocations": [invocation],
            "results": [_result(remark, rules.index(remark.rule), subject) for remark in remarks],
        }
        json.dump({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, self.out, indent=2)
        self.out.write("\n")

    def _notifications(self) -> list[Json]:
        errors = [_located("error", problem_text(p), place_of(p.source)) for p in self.problems]
        return errors + [_located("note", line, None) for line in self.effects]


def _rule(name: str) -> Json:
    if name not in RULES:
        return _DIFFERENCE
    rule = RULES[name]
    return {
        "id": name,
        "shortDescription": _message(rule.title),
        "fullDescription": _message(rule.doc),
        "help": {**_message(rule.help), "markdown": _message(rule.doc)["text"]},
        "defaultConfiguration": {"level": "note" if rule.severity == "info" else rule.severity},
    }


def _place_of_subject(command: str) -> FilePlace:
    """Return the first file of the project that the command names, or else the project's folder."""
    words = (word.strip("'\"") for word in command.split())
    places = filter(None, (place_of(word) for word in words if os.path.isfile(word)))  # noqa: PTH113 - a word may be too long for a path
    inside = (place for place in places if not place.path.is_absolute())
    return next(inside, FilePlace(Path(), None))


def _result(remark: Remark, rule_index: int, subject: FilePlace) -> Json:
    """GitHub refuses the whole file if one result has no location."""
    record = remark.record
    properties = {
        "source": printable(record.source),
        "index": record.index,
        "faults": remark.faults,
        "subject": record.subject,
        "event": record.event,
    }
    if isinstance(record, Finding):
        properties |= {"severity": record.severity, "counted": record.counted}
    located = _located(remark.level, remark.text, remark.place or subject)
    return {"ruleId": remark.rule, "ruleIndex": rule_index, **located, "properties": properties}


def _located(level: str, text: str, place: FilePlace | None) -> Json:
    locations = [{"physicalLocation": _physical(place)}] if place else []
    return {"level": level, "message": _message(text), "locations": locations}


def _physical(place: FilePlace) -> Json:
    path = place.path
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    return {"artifactLocation": {"uri": uri}, "region": {"startLine": place.line or 1}}


def _message(text: str) -> Json:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[a](b)` as a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "]\\(")}
