"""Saying why a question to a service led to no call."""

from collections.abc import Sequence

from streamdoctor.model.excerpt import listed, shorten
from streamdoctor.model.services import MESSAGES_TYPE, PAGE_TYPE, PageSeen
from streamdoctor.model.showing import collapsed
from streamdoctor.subjects.service.requests import ServiceRequest
from streamdoctor.subjects.service.visit import Visit

# The statuses that say least of what the service wants: no such path, or no such method.
_OF_THE_ADDRESS = (404, 405, 501)


def why_not_called(attempts: Sequence[tuple[object, Visit]], upstream: str | None) -> str:
    """Each attempt is a way of asking, and its visit. `upstream` is given for a running service."""
    visit = min((each for _, each in attempts), key=lambda v: v.reply.status in _OF_THE_ADDRESS)
    tried = [way.source for way, _ in attempts if isinstance(way, ServiceRequest) and way.source]
    reply = visit.reply
    if miss := next((call.miss for call in visit.calls if call.miss), None):
        return f"the service's call was not answered: {miss}"
    if reply.obstacle:
        return f"the service could not be asked: {reply.obstacle}"
    said = shorten(collapsed(visit.relayed().body), 300)
    is_refused = 400 <= (reply.status or 0) < 500 or reply.status in _OF_THE_ADDRESS
    if reply.content_type == PAGE_TYPE:
        errors = (
            error for fact in visit.facts if isinstance(fact, PageSeen) for error in fact.errors
        )
        answer = f"its page showed `{said}`" if said else "its page showed nothing new"
        answer += "".join(f", and threw `{shorten(error, 200)}`" for error in errors)
        hint = "name its text box with --input, and log in with --before if it needs that"
    elif reply.content_type == MESSAGES_TYPE:
        answer = f"it sent `{said}`" if said else "it sent no message"
        hint = "give the first message with -d"
    else:
        body = f"`{said}`" if said else "with an empty body"
        answer = (
            f"it answered HTTP {reply.status} {body}" if reply.status else "it sent no response"
        )
        hint = "give the body with -d, and any key or login with -H or --before"
        if reply.status in _OF_THE_ADDRESS:
            hint = "check the path and the method"
    if tried and reply.status not in _OF_THE_ADDRESS:
        answer += f", having been sent {listed(tried)}"
    if upstream and not is_refused:
        hint += f"; a running service must also have {upstream} as its provider's address"
    return f"the service never called the stand-in: {answer}; {hint}"
