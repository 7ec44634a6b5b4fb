"""Bringing what an earlier release stored up to today's form, by the version that it states.

Recordings, accept files and watch logs are all still of version 1, so they need nothing.
"""

from collections.abc import Iterable, Iterator, Sequence

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import RESULT_VERSION

FACTS_VERSION = 2
# It comes first among a file's facts. Those of version 1 lack it.
VERSION_FACT: Json = {"what": "version", "version": FACTS_VERSION}


def facts(stored: Sequence[Json]) -> Iterable[Json]:
    header = next((fact for fact in stored if fact.get("what") == VERSION_FACT["what"]), {})
    return _facts_from_1(stored) if _version_of(header, FACTS_VERSION) == 1 else stored


def result(stored: Json) -> Json:
    if _version_of(stored, RESULT_VERSION) > 1:
        return stored
    if stored.get("outcome") == "completed" and not stored.get("dialect"):
        stored = stored | {"outcome": "unknown"}
    if stored.get("exit_code") == 0 and isinstance(stored.get("findings"), list):
        stored = stored | {"findings": list(map(_program_finding_from_1, stored["findings"]))}
    return stored


def is_outdated(stored: Json, fields: Iterable[str]) -> bool:
    """Say whether one of these fields of a result may lack something that no upgrade can restore.

    Version 1 could drop numbers from a span, and could leave a lifecycle unwatched.
    """
    is_first_version = stored["subject"] != "spans" and _version_of(stored, RESULT_VERSION) == 1
    return is_first_version and any(field.startswith(("span", "lifecycle")) for field in fields)


def _program_finding_from_1(found: Json) -> Json:
    is_an_error_now = isinstance(found, dict) and found.get("rule") == "failure-ignored"
    return found | {"severity": "error"} if is_an_error_now else found


def _facts_from_1(stored: Sequence[Json]) -> Iterator[Json]:
    # The first probe did not follow a process under trio to its end.
    under_trio = [fact.get("pid") for fact in stored if fact.get("is_trio")]
    for fact in stored:
        what = fact.get("what")
        if what == "run" and fact.get("is_sound"):
            yield fact | {"delivery": "whole"}
        elif what == "run" and fact.get("is_healthy"):
            yield fact | {"delivery": "cut-short"}
        elif what != "bye" or fact.get("pid") not in under_trio:
            yield fact
        if fact.get("is_trio"):
            why = "the probe that saved this run could not follow trio"
            yield fact | {"what": "unwatched", "why": why}


def _version_of(stored: Json, newest: int) -> int:
    version = stored.get("version", 1)
    if not isinstance(version, int) or version > newest:
        raise StreamdoctorError("a later release wrote it; upgrade streamdoctor")
    return version
