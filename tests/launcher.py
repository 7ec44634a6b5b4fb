"""Imports streamdoctor once, and forks a process for each command that it reads.

Importing is most of a short command's time. Each child runs the real `main` and exits as usual.
A line of input is a job in JSON, and the reply is its exit code.
"""

import gc
import importlib
import json
import os
import signal
import sys

from streamdoctor.cli.app import main

PRELOADED = (
    "streamdoctor.runner.config",
    "streamdoctor.cli.programs",
    "streamdoctor.cli.sides",
    "streamdoctor.report.check_text",
    "streamdoctor.report.text",
    "streamdoctor.runner.recording",
    "streamdoctor.runner.services",
    "pydantic.type_adapter",
    "yaml",
)


def become(job):
    os.chdir(job["cwd"])
    os.environ.clear()
    os.environ.update(job["env"])
    for descriptor, path in enumerate(job["streams"]):
        opened = os.open(path, os.O_WRONLY | os.O_APPEND if descriptor else os.O_RDONLY)
        os.dup2(opened, descriptor)
        os.close(opened)
    # As `python -m` has them.
    sys.path[0] = job["cwd"]
    sys.argv[1:] = job["arguments"]
    signal.alarm(job["seconds"])


def next_job():
    """Returns in a child, or with None when the input ends."""
    for line in sys.stdin:
        child = os.fork()
        if not child:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    return None


if __name__ == "__main__":
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    if job := next_job():
        become(job)
        main()
