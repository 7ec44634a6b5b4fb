"""The observer that runs inside a user's program. It writes facts and leaves verdicts to others.

It is loaded into interpreters that have no streamdoctor, from Python 3.10 on, so it uses the
standard library and relative imports alone. It must not change what the program does: it holds no
reference to the program's objects, calls no `__str__` of theirs, and lets no error of its own out.

model/facts.py defines each fact that it writes.
"""

FACTS_VARIABLE = "STREAMDOCTOR_FACTS"
NETWORK_VARIABLE = "STREAMDOCTOR_ALLOW_NETWORK"
CONTENT_VARIABLE = "STREAMDOCTOR_CONTENT"
# The modules that a parent process was told to run, which are the program in its children too.
ENTRY_VARIABLE = "STREAMDOCTOR_ENTRY"
# Where a call to a model's API at a fixed address is redirected. `{origin}` in it stands for the
# scheme and the host of that address, with a slash between them.
REDIRECT_VARIABLE = "STREAMDOCTOR_REDIRECT"
# JSON: what the proxy and certificate variables were, before they were set for other languages.
UNTUNNELLED_VARIABLE = "STREAMDOCTOR_UNTUNNELLED"
# In a response: how the probe is to stop the target, and after how many bytes: "cancel 512".
STOP_HEADER = "x-streamdoctor-stop"
# In a response: its request was the same as an earlier one.
RETRY_HEADER = "x-streamdoctor-retry"
# In a probe's question whether to redirect calls: the scheme, host and port that they name.
ORIGIN_HEADER = "x-streamdoctor-origin"
# JSON: the real addresses that may be reached, each a `host:port` or the path of a Unix socket.
REACH_VARIABLE = "STREAMDOCTOR_REACH"
# JSON: the real paths that may be written. It is set only where the probe takes a sandbox's place.
WRITABLE_VARIABLE = "STREAMDOCTOR_WRITABLE"
# Set if backoff.py is to skip the program's pauses between attempts.
HURRY_VARIABLE = "STREAMDOCTOR_HURRY"
# The file that tells following.py which values to follow, and through which libraries.
FOLLOW_VARIABLE = "STREAMDOCTOR_FOLLOW"
# The folder in which runs share the bytecode of libraries.
BYTECODE_VARIABLE = "STREAMDOCTOR_BYTECODE"

# The name under which boot/sitecustomize.py loads this package.
PRIVATE_NAME = "_streamdoctor_probe"

# For a run that surveys the program: the pipe to which survey.py writes.
SURVEY_VARIABLE = "STREAMDOCTOR_SURVEY"
# For a fork server: the folder that has its sockets.
FORK_VARIABLE = "STREAMDOCTOR_FORK"
# For a forked run: the identity of the Python that is to hand over, a space, and that folder.
HANDOVER_VARIABLE = "STREAMDOCTOR_HANDOVER"
# Beside the log of facts: streamdoctor tells of a stall in one file, and the probe replies in one.
STALL_SUFFIX = ".stall"
ASLEEP_SUFFIX = ".asleep"
# Beside the log of a service: the question that asked.py answers.
QUESTION_SUFFIX = ".question"
# Beside the log of facts: what the program was about to do when the probe stopped it.
STOPPED_SUFFIX = ".stopped"
