"""Showing a run's records, with one writer for each output format. Nothing is judged here.

- The *overview* is a line for each stream, or a table of its faults, and then the totals.
- A *diagnostic* is one finding or difference in full, with its place, evidence and help.
- The *tally* counts the records, for the summary and the exit code.
- The CI formats share a *checklist*. A *check* is one stream under one fault, and passes or
  fails. A *remark* is a finding or a difference, listed once with every fault that gave it.
"""
