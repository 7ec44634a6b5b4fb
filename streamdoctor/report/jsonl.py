"""One JSON object to a line."""

import re

from streamdoctor.model import jsonio
from streamdoctor.model.records import Problem, Record, Skipped, Summary
from streamdoctor.report.writer import BaseWriter

# JSON lets these stand bare, but a terminal acts on them, and some line readers split at them.
_BARE_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")
# jq refuses half of a surrogate pair.
_LONE_HALF = re.compile(rb"(?<!\\)((?:\\\\)*)(?:(\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..)")


class Writer(BaseWriter):
    def add(self, record: Record) -> None:
        # Errors go to standard error; the summary counts them.
        if not isinstance(record, Problem | Skipped):
            self._write(record)

    def finish(self, summary: Summary) -> None:
        self._write(summary)

    def _write(self, record: Record | Summary) -> None:
        name = self.context.check_name
        line = jsonio.dumps(jsonio.plain(record) | {"check": name} if name else record)
        if not line.isascii() or b"\x7f" in line:
            line = _BARE_CONTROLS.sub(lambda bare: b"\\u%04x" % ord(bare[0].decode()), line)
        if b"\\ud" in line:
            line = _LONE_HALF.sub(lambda half: half[1] + (half[2] or b"\\ufffd"), line)
        self.out.buffer.write(line)
        self.out.buffer.write(b"\n")
