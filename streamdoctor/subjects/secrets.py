"""Learning the secrets of a run, so that they can be masked once it has been judged."""

import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import pairwise

from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.net.server import Incoming
from streamdoctor.probes.python import credentials, masking
from streamdoctor.storage import redact

_HEADER = re.compile(r"""(?:-H|--header)[ =]?['"\\]+([\w-]+): *([^'"\\]+)""")


def learn_from_command(command: Sequence[str]) -> None:
    """From the environment, and from `NAME=VALUE`, `--name=VALUE`, `--name VALUE` and logins."""
    masking.learn_environment()
    words = [word for argument in command for word in argument.replace(";", " ").split()]
    named = [word.partition("=")[::2] for word in words if "=" in word]
    named += [pair for pair in pairwise(words) if pair[0].startswith("--")]
    unquoted = ((name, value.strip("\"'")) for name, value in named)
    masking.learn(filter(credentials.looks_random, credentials.in_variables(unquoted)))
    masking.learn(match[1] for match in credentials.passwords_in_command(" ".join(command)))
    for name, value in _HEADER.findall(shlex.join(command)):
        masking.learn(credentials.in_variables([(name, value)]))


def learn_from_request(request: Incoming) -> None:
    _, secrets = redact.public_request(
        request.method, request.target, request.headers, request.body
    )
    masking.learn(secrets)


def learn_from_probe(stated: list[Json], printed: Iterable[str]) -> None:
    """The probe states only a fingerprint of each, so find those that the run let out."""
    known = {
        (start, length, checksum)
        for fact in stated
        if fact.get("what") == "secrets"
        for start, length, checksum in fact["fingerprints"]
    }
    if known:
        for text in (*printed, jsonio.dumps(stated).decode()):
            masking.learn(masking.recognised(text, known))
