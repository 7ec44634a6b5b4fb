"""The scenarios of the survey, by column. A subject gets those that apply to its requests."""

GROUPS = {
    "Text": ("plain", "delta-repeated", "line-separator", "character-across-reads"),
    "Tool calls": (
        "no-arguments",
        "interleaved",
        "stop-with-calls",
        "identity-repeated",
        "index-absent",
        "index-shared",
        "arguments-only-in-done",
        "call-ids-absent",
        "signature-on-call",
    ),
    "Odd events": (
        "comments",
        "filter-first",
        "filter-without-delta",
        "unknown-event",
        "candidates-absent",
        "usage-running",
        "usage-absent",
        "usage-output-only",
    ),
    "Errors": ("cut", "error", "response-failed"),
    "Early end": ("eof", "length-in-call"),
}

SCENARIOS = tuple(name for names in GROUPS.values() for name in names)
