"""The five defects of the legacy engine, named by what mends them."""

from enum import StrEnum


class Fix(StrEnum):
    MARKER_MERGE = "marker-merge"
    GUARD_TRANSFORMS = "guard-transforms"
    RELEASE_ITERATOR = "release-iterator"
    CLOSE_RESPONSE = "close-response"
    MARK_SPAN = "mark-span"


Fixes = frozenset[Fix]
ALL_FIXES: Fixes = frozenset(Fix)
