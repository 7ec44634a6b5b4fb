"""streamdoctor view"""


def view() -> None:
    """View."""
