"""Shows a finding again with no streamdoctor: another server, other bodies and no probe.

Nothing here may import streamdoctor, or the two would share their mistakes.

bodies/DIALECT/SCENARIO.sse is the reply to a subject's first request. Each later one gets
SCENARIO.later.sse if there is one, and else text.sse. Every body asks for the weather in Perth and
Troon, or gives the same forecast.
"""
