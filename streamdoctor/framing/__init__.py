"""Cutting a response body into events, as its bytes arrive and with no I/O.

- A *chunk* is the bytes that arrived together. The events never depend on where chunks end.
- An *event* is one message: a name, which may be empty, and data, which is not parsed here.
- A *framing* is a way to mark where events end, such as SSE. A *framer* reads one framing.
- A *batch* is the events that some consecutive chunks complete.
- An *anomaly* is a breach of the framing that a framer read past, and noted for the rules.
"""
