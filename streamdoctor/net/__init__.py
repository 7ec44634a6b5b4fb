"""Sockets: the stand-in server, the recording proxy and the client behind it."""
