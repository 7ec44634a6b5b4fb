"""The structured ways to break a list of events. Each changes it in place, and says what it did."""

import copy

# Fields that say what an event is and where it belongs. They are chosen more often.
_ROUTING = ("index", "type", "id", "role", "name", "reason", "object")


def break_once(events, dialect, chance):
    ways = [*[field_missing] * 4, *[field_null] * 2, *[field_changed] * 3, field_missing_throughout]
    ways += [field_repeated, *[event_missing, event_repeated, event_moved] * 2]
    if dialect.framing != "ndjson":
        ways += [name_changed] + [names_missing] * (dialect.framing == "sse")
    while True:
        at = chance.randrange(len(events))
        if done := chance.choice(ways)(events, at, chance):
            return f"event {at + 1} {done}"


def event_missing(events, at, chance):
    if len(events) > 1:
        del events[at]
        return "is missing"
    return None


def event_repeated(events, at, chance):
    to = chance.choice([at, chance.randrange(at, len(events))]) + 1
    events.insert(to, copy.deepcopy(events[at]))
    return f"comes again as {to + 1}"


def event_moved(events, at, chance):
    to = chance.choice([at + 1, chance.randrange(len(events))])
    if to != at and to < len(events):
        events.insert(to, events.pop(at))
        return f"moves to {to + 1}"
    return None


def name_changed(events, at, chance):
    name, value = events[at]
    other = chance.choice(["", "message", "chunk", chance.choice(events)[0]])
    if other != name:
        events[at] = other, value
        return f"is named {other!r}"
    return None


def names_missing(events, at, chance):
    if any(name for name, _ in events):
        events[:] = [("", value) for _, value in events]
        return "and all others have no name"
    return None


def field_missing(events, at, chance):
    if field := _field(events[at], chance):
        path, holder = field
        del holder[path[-1]]
        return f"has no {_dotted(path)}"
    return None


def field_missing_throughout(events, at, chance):
    if field := _field(events[at], chance):
        for _, value in events:
            for path, holder in list(_fields(value)):
                if path == field[0]:
                    del holder[path[-1]]
        return f"and all others have no {_dotted(field[0])}"
    return None


def field_null(events, at, chance):
    if field := _field(events[at], chance):
        path, holder = field
        holder[path[-1]] = None
        return f"has a null {_dotted(path)}"
    return None


def field_changed(events, at, chance):
    if field := _field(events[at], chance):
        path, holder = field
        old = holder[path[-1]]
        if type(old) is int:
            new = chance.choice([old + 1, old + 2, max(old - 1, 0)])
        elif type(old) is str:
            new = chance.choice(["", "other"])
        else:
            new = type(old)()
        if new != old:
            holder[path[-1]] = new
            return f"has {_dotted(path)} = {new!r}"
    return None


def field_repeated(events, at, chance):
    """The next event states a field of this one too, where it has a place for it."""
    field = _field(events[at], chance)
    if field and at + 1 < len(events):
        path, holder = field
        for other_path, other in _fields(events[at + 1][1]):
            if other_path[:-1] == path[:-1] and path[-1] not in other:
                other[path[-1]] = copy.deepcopy(holder[path[-1]])
                return f"has its {_dotted(path)} repeated in the next"
    return None


def _field(event, chance):
    if fields := list(_fields(event[1])):
        weights = [4 if path[-1].lower().endswith(_ROUTING) else 1 for path, _ in fields]
        return chance.choices(fields, weights)[0]
    return None


def _fields(value, path=()):
    """The path of every field, with the object that holds it."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield (*path, key), value
            yield from _fields(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _fields(child, (*path, index))


def _dotted(path):
    return ".".join(map(str, path))
