"""What a reader notes when it has to be lenient. How much that matters is for `rules/` to say."""

from dataclasses import dataclass
from enum import Enum, auto


class Anomaly(Enum):
    # In the file that holds the stream.
    FILE_ENDS_EARLY = auto()
    CHUNKS_MISCOUNTED = auto()
    PASTE_MENDED = auto()
    # In the framing.
    EVENT_IN_UNKNOWN_FIELD = auto()
    NO_BLANK_LINE = auto()
    BAD_CHECKSUM = auto()
    # In one event.
    NOT_UTF8 = auto()
    NOT_JSON = auto()
    DATA_PREFIX_DOUBLED = auto()
    SEVERAL_JSON_VALUES = auto()
    WRONG_TYPE = auto()
    # In the order of events.
    PART_NOT_OPEN = auto()
    DELTA_MISPLACED = auto()
    INDEX_MISSING = auto()
    CONTENT_AFTER_END = auto()
    OPENS_AGAIN = auto()
    OPENS_AGAIN_OVER_CONTENT = auto()
    ENDS_AGAIN = auto()
    HALF_AN_ENDING = auto()
    SNAPSHOT_DIFFERS = auto()
    ITEM_ID_CHANGES = auto()
    CALL_INDEX_ODD = auto()
    CALL_IDENTITY_REPEATS = auto()


@dataclass(slots=True)
class Occurrence:
    """The first time that an anomaly was seen, and how often it was."""

    event: int
    detail: str
    evidence: tuple[str, ...] = ()
    count: int = 1
