"""To the program, a base-URL variable that `record` set unasked looks unset."""

import json
import subprocess
import sys

from streamdoctor.probes.python import SUPPLIED_VARIABLE
from tests.net.parts import environment

PROXY, ORIGIN = "http://127.0.0.1:1/v1", "https://provider.invalid"
NAMES = ("READ", "SET", "DEFAULT", "USUAL", "POPPED", "DELETED")
SOURCE = f"""
import contextlib, json, os, subprocess
from streamdoctor.probes.python import supplied

supplied.hide()
os.environ["SET"] = "own"
os.environ.setdefault("DEFAULT", "own")
os.environ.setdefault("USUAL", "{ORIGIN}/v1")
os.environ.pop("POPPED", None)
with contextlib.suppress(KeyError):
    del os.environ["DELETED"]
for name in {NAMES}:
    in_child = subprocess.getoutput(f"echo ${{name}}")
    print(json.dumps([name, name in os.environ, os.getenv(name), in_child]))
"""


def test_a_program_that_changes_a_hidden_variable_has_its_way():
    supplied = {SUPPLIED_VARIABLE: json.dumps(dict.fromkeys(NAMES, (PROXY, ORIGIN)))}
    environ = environment(**supplied, **dict.fromkeys(NAMES, PROXY))
    output = subprocess.check_output([sys.executable, "-c", SOURCE], env=environ)
    assert list(map(json.loads, output.splitlines())) == [
        ["READ", False, None, PROXY],
        ["SET", True, "own", "own"],
        ["DEFAULT", True, "own", "own"],
        ["USUAL", True, PROXY, PROXY],
        ["POPPED", False, None, ""],
        ["DELETED", False, None, ""],
    ]
