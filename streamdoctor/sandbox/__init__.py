"""Linux namespaces in which a program can do no harm. docs/sandbox.md says what they hold.

launcher  One small process for each streamdoctor process. It forks every sandbox.
init      The first process of a sandbox. It mounts the files, brings up the network, and then
          does what its `Sandbox` object asks. When that closes, every process inside ends.
keeper    The parent of one program, inside a sandbox or not. It ends all the program's descendants.
layer     The folder that receives the writes to one tree of real files.

streamdoctor's own process uses a sandbox through `handle.py`. The package is on the standard
library alone, since a small process forks quickly.
"""

import sys


def command_for(module: str, *numbers: int) -> list[str]:
    """Return the command that calls a module's `main`, in a Python that loads nothing else."""
    installed_in = __file__.rsplit("/", 3)[0]
    code = f"import sys; sys.path.append({installed_in!r}); from {__name__}.{module} import main"
    return [sys.executable, "-I", "-S", "-c", f"{code}; main(*{numbers})"]
