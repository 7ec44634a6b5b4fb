"""The survey in docs/frameworks.md: which libraries survive which scenarios.

A subject is a small program in programs/ that uses one library at a pinned version.
A result is what `streamdoctor check` found in one subject, and is stored in results/.
A kind is one way to fail, which several subjects may share.
A confirmation shows a kind in a subject with no help from streamdoctor.
"""
