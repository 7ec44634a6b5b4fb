"""The observer that runs inside a user's program. It writes facts and leaves verdicts to others.

It is loaded into interpreters that have no streamdoctor, from Python 3.10 on, so it uses the
standard library and relative imports alone. It must not change what the program does: it holds no
reference to the program's objects, calls no `__str__` of theirs, and lets no error of its own out.

Every fact has `what`, `pid` and `t`:

    hello, bye              a process started, and ran to its end
    open                    a response from streamdoctor's server arrived
    read                    the program began to read it
    stop                    its body ended, failed, or was cancelled during a read
    close                   it was closed, by some cause
    handle-closed           the program closed the library's object that it reads from
    progress                how much of it was read, if it is still open at the end
    generator, dropped      a generator pulls a response, and was left suspended
    hook, hook-ran          a framework's cleanup hook was registered, and ran
    span-start, span-end    a span, with what it held then
    span-blind              its owner saw that it is not recorded, and may leave it unmarked
    raised                  an exception passed through the program's own code
    refused                 a connection would have left loopback
    unwatched               something that the probe cannot see
    consumed                what a target's iterator gave
"""

FACTS_VARIABLE = "STREAMDOCTOR_FACTS"
NETWORK_VARIABLE = "STREAMDOCTOR_ALLOW_NETWORK"
CONTENT_VARIABLE = "STREAMDOCTOR_CONTENT"

# The name under which boot/sitecustomize.py loads this package.
PRIVATE_NAME = "_streamdoctor_probe"
