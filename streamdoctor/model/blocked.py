"""Telling a program that failed for lack of something from one that failed on its stream."""

import re

from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.exchanges import is_made_up
from streamdoctor.model.facts import Contained, Missed
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import ServiceResponse

# How the system, and the HTTP and database clients of several languages, say each thing.
_NO_CONNECTION = re.compile(
    r"ECONNREFUSED|fetch failed|connect(ion)? ?(error|refused)|refused a connection"
    r"|(can(no|')t|could ?n(o|')t|failed to|unable to) connect|connect call failed",
    re.IGNORECASE,
)
_NO_SUCH_HOST = re.compile(
    r"EAI_AGAIN|\bENOTFOUND\b|failure in name resolution|could not (resolve|translate) host"
    r"|no such host|dial tcp: lookup|UnknownHost",
    re.IGNORECASE,
)
_NO_WRITE = re.compile(
    r"EROFS|read-only file system|EOVERFLOW|value too large for defined data type"
    r"|EXDEV|invalid cross-device link|EBUSY|device or resource busy|readonly database",
    re.IGNORECASE,
)
_QUOTED_PATH = re.compile(r"""['"‘]([^'"’]+)['"’]|([^\s:]+): (?=Read-only|Value too)""")  # noqa: RUF001
_LAST_FRAME = re.compile(r'(?s).*\n +File "[^\n]*\n(?:    [^\n]*\n)*')
_LAST_LINES = 2
_MOST_NAMED = 3


def reach_advice(seen: Observation) -> str | None:
    """Return what to do about the addresses that the program could not reach, if it tried any."""
    contained = seen.first(Contained)
    if not contained or not contained.unreached:
        return None
    # The last one is the likeliest cause of a failure, unless the program names another.
    last_words = "\n".join(_last_lines(seen))
    latest_first = contained.unreached[::-1]
    ordered = sorted(latest_first, key=lambda each: not _is_named(each, last_words))
    named = [printable(shorten(each, 200)) for each in ordered[:_MOST_NAMED]]
    return f"it was kept from {', '.join(named)}; if it needs that, add --reach {named[0]}"


def help_with_failure(seen: Observation) -> str | None:
    """Return the help for `program-failed`, if an address that was out of reach may be why."""
    advice = reach_advice(seen)
    return advice and f"run the command under `rerun`, and read the whole error; {advice}"


def why_blocked(seen: Observation) -> str | None:
    """Return what the program lacked and how to give it that, if its last words blame that."""
    contained, lines = seen.first(Contained), _last_lines(seen)
    if not contained:
        return None
    if any(map(_NO_CONNECTION.search, lines)) and (advice := reach_advice(seen)):
        return advice
    if contained.by != "sandbox":
        return None
    for line in lines[::-1]:
        said = printable(shorten(line, 200))
        if _NO_SUCH_HOST.search(line):
            return f"its sandbox has no name server (`{said}`); add --reach HOST:PORT for that host"
        if _NO_WRITE.search(line):
            path = _QUOTED_PATH.search(line)
            name = printable(shorten(path[1] or path[2], 200)) if path else "a file"
            return (
                f"its sandbox cannot change {name} (`{said}`); "
                "add --writable with its folder to change the real one"
            )
    return None


def is_about_sandbox(error: str) -> bool:
    return any(pattern.search(error) for pattern in (_NO_CONNECTION, _NO_SUCH_HOST, _NO_WRITE))


def why_unjudged(seen: Observation) -> str | None:
    """Return a message if the program failed on a sound stream, and only for lack of something."""
    relayed = seen.first(ServiceResponse)
    has_service_failed = relayed and ((relayed.status or 0) >= 500 or relayed.ending == "cut")
    has_failed = seen.ran.has_failed or has_service_failed
    if has_failed and is_made_up(seen) and (missed := seen.first(Missed)):
        return f"the program cannot be checked, since {printable(missed.why)}"
    if seen.ran.is_whole and has_failed and (why := why_blocked(seen)):
        return f"the program failed, since {why}"
    return None


def _last_lines(seen: Observation) -> list[str]:
    """Return the program's last error. What it logged before that did not stop it."""
    printed = (seen.ran.errors_to_message or seen.ran.output or "")[-4096:]
    if traceback := _LAST_FRAME.match(printed):
        # The exception's message may take several lines, and a server may log more after it.
        lines = printed[traceback.end() :].splitlines()[:_LAST_LINES]
    else:
        lines = printed.strip().splitlines()[-_LAST_LINES:]
    relayed = seen.first(ServiceResponse)
    if relayed and (relayed.status or 0) >= 500:
        lines.append(relayed.body[-4096:])
    return [line.strip() for line in lines]


def _is_named(address: str, text: str) -> bool:
    host, _, port = address.rpartition(":")
    return (port if host in ("", "localhost") else host) in text
