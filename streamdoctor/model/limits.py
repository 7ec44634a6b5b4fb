"""The sizes past which input is refused. docs/performance.md states them for users."""

from streamdoctor.model.errors import LimitExceeded

MIB = 1 << 20

EVENT_BYTES = 64 * MIB
NESTING = 200
# Cassettes and HAR files are parsed whole.
DOCUMENT_BYTES = 256 * MIB
# Compressed input may grow to the larger of these two.
INFLATED_BYTES = 256 * MIB
INFLATED_RATIO = 200

REQUEST_BYTES = 64 * MIB
REQUEST_HEAD_BYTES = 64 * 1024
SILENT_CLIENT_SECONDS = 30.0


def check_event_size(size: int) -> None:
    if size > EVENT_BYTES:
        raise LimitExceeded(f"an event is larger than the limit of {EVENT_BYTES // MIB} MiB")


def check_inflated_size(inflated: int, compressed: int) -> None:
    if inflated > max(INFLATED_BYTES, compressed * INFLATED_RATIO):
        raise LimitExceeded(
            f"it decompresses past the limit of {INFLATED_BYTES // MIB} MiB and "
            f"{INFLATED_RATIO} times its size; decompress it yourself if you trust it"
        )


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"a value is nested deeper than the limit of {NESTING} levels")


# Programs have size limits of their own. A made-up answer of this many characters is within them.
ORDINARY_LENGTH = 400
