"""Every error that is the user's to fix. The CLI prints one as a message and exits 2.

StreamdoctorError
├── NotAStream       the input is some other kind of file
├── UnreadablePaste  the input is a stream that was damaged as it was copied or printed
├── UnreadableCall   a call in a file cannot be read, though the others can
│   └── BodyElsewhere  the file only names the file that has the call's body
├── LimitExceeded    the input is past a limit in `limits.py`
├── CannotContain    nothing can keep the program from doing harm
├── ServiceFailed    the service cannot be checked
└── DoesNotApply     the fault cannot be made from this stream
    └── CannotHold   the dialect has no way to say this answer
"""

from collections.abc import Iterable


class StreamdoctorError(Exception):
    """The job could not be done. The message names the cause."""


class NotAStream(StreamdoctorError):
    pass


class UnreadablePaste(StreamdoctorError):
    pass


class UnreadableCall(StreamdoctorError):
    pass


class BodyElsewhere(UnreadableCall):
    pass


class LimitExceeded(StreamdoctorError):
    pass


class CannotContain(StreamdoctorError):
    """Its arguments are the cause, and what the user can do."""

    def __str__(self) -> str:
        return "; ".join(self.args)


class ServiceFailed(StreamdoctorError):
    """The lines of the message after its first quote the service's last output."""


class DoesNotApply(StreamdoctorError):
    pass


class CannotHold(DoesNotApply):
    pass


def reason(error: BaseException) -> str:
    """An operating-system or library error as a phrase, without its number or path."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def missing_extra(purpose: str, extra: str) -> StreamdoctorError:
    return StreamdoctorError(f"{purpose} needs an extra: pip install 'streamdoctor[{extra}]'")


def unknown(noun: str, name: str, known: Iterable[str]) -> StreamdoctorError:
    from difflib import get_close_matches

    names = list(known)
    close = get_close_matches(name, names, 1) or [n for n in names if name and name in n][:1]
    hint = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(names)}"
    return StreamdoctorError(f"there is no {noun} `{name}`; {hint}")
