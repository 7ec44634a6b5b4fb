"""What a file's name says of its compression."""

SUFFIXES = (".zst", ".gz")


def plain_name(name: str) -> str:
    """The file's name if it were not compressed."""
    if name.endswith(SUFFIXES):
        return name.rpartition(".")[0]
    return name
