"""Made-up signatures and ids that show what they were sent with, as a provider's do.

So a later request can be judged by itself, with no memory of the answers before it. A value that
was not made here, such as one from a recording or the user's own history, shows nothing.
"""

import base64
from hashlib import shake_128

# Nine bytes are twelve whole characters of base64.
_MARK = b"made-up: "
_OPENING = base64.b64encode(_MARK).decode()
_DIGEST_SIZE = 8


def signature(text: str, salt: str) -> str:
    """Return a signature of this text. The salt makes it differ from others of the same."""
    signed = _MARK + _digest(text).encode() + shake_128(ascii(salt).encode()).hexdigest(14).encode()
    return base64.b64encode(signed).decode()


def is_made_up(signature: str) -> bool:
    return signature.startswith(_OPENING)


def is_damaged(given: str) -> bool:
    """Whether a made-up signature has been cut, doubled or added to."""
    return is_made_up(given) and len(given) != len(signature("", ""))


def is_changed(text: str, given: str) -> bool:
    """Whether a made-up signature is of another text. That of no text fits any."""
    return is_made_up(given) and not _signs(given, text) and not _signs(given, "")


def _signs(given: str, text: str) -> bool:
    # Up to here, the base64 depends on the mark and the digest alone.
    shared = (len(_MARK) + _DIGEST_SIZE) // 3 * 4
    return given[:shared] == signature(text, "")[:shared]


def checked_id(id: str, fact: str) -> str:
    """Return the id with an ending from which `states` can tell this fact again."""
    return id + _digest(f"{id} {fact}")


def states(id: str, fact: str) -> bool:
    return id == checked_id(id[:-_DIGEST_SIZE], fact)


def _digest(text: str) -> str:
    return shake_128(ascii(text).encode()).hexdigest(_DIGEST_SIZE // 2)
