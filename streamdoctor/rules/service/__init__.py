"""Reading what a service sends on.

The upstream is what the stand-in sends to the service. The downstream is what the service sends to
its client. A layout says how the downstream is written, and is learnt from ordinary answers.
"""
