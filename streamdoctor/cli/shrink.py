"""streamdoctor shrink"""


def shrink() -> None:
    """Shrink."""
