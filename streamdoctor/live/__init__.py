"""Sockets and child processes: the recording proxy, the stand-in server and the runner."""
