"""Telling an earlier report, which `--report` may replace, from any other file."""

import os
import re
from pathlib import Path

from streamdoctor.report.page import is_page

_SAMPLE_BYTES = 4096
_OPENINGS = re.compile(
    rb"""<\?xml [^>]*>\s*<testsuites [^>]*name="streamdoctor\""""
    rb"""|\{\s*"\$schema": "[^"]*sarif[^"]*",[^@]{0,200}"name": "streamdoctor\""""
    rb"|## streamdoctor (passed|failed|did not check|could not finish)"
    rb"|::\w+ title=streamdoctor "
)
# The terminal report has a verdict in its first lines, or its totals in the last.
_VERDICT = re.compile(rb"(?:.*\n)?(?:\x1b\[[\d;]*m)?(?:FAIL  |warn  |ok    |\?     )\S")
_TOTALS = re.compile(rb"(?m)^(?:\x1b\[[\d;]*m)?[\d,]+ streams?: [\d,]+ [a-z]")
# A baseline has results too, and no summary.
_SUMMARY = re.compile(rb'(?m)^\{"type":"summary","streams":.*\s*\Z')
_LONGEST_SUMMARY = 256 * 1024


def is_report(path: Path) -> bool:
    """Whether the file is empty, or in one of the output formats. Raises OSError."""
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_SUMMARY))
        tail = file.read()
    if not head.strip() or _OPENINGS.match(head) or _VERDICT.match(head) or is_page(path):
        return True
    return bool(_SUMMARY.search(tail) or _TOTALS.search(tail[-_SAMPLE_BYTES:]))
