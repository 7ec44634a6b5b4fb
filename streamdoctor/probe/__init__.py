"""The observer that runs inside a user's program. It writes facts and leaves verdicts to others.

It is loaded into interpreters that have no streamdoctor, from Python 3.10 on, so it uses the
standard library and relative imports alone.
"""

FACTS_VARIABLE = "STREAMDOCTOR_FACTS"
NETWORK_VARIABLE = "STREAMDOCTOR_ALLOW_NETWORK"
CONTENT_VARIABLE = "STREAMDOCTOR_CONTENT"
