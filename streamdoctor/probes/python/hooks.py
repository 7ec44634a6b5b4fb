"""The cleanup hooks of agent-framework's ResponseStream."""

import functools
import weakref
from typing import Any

from . import causes, log, places, tasks
from .patching import observe

# For each stream that is being read, the fact's id for the identity of each of its hooks. The
# hooks themselves are not held: they refer to their streams.
_Hooks = dict[int, str]
_registered: "weakref.WeakKeyDictionary[Any, _Hooks]" = weakref.WeakKeyDictionary()
# The same by the stream's identity, since the collector clears weak references before it
# finalizes the generator that closes the stream.
_by_identity: dict[int, _Hooks] = {}


def patch_agent_framework(types: Any) -> None:
    if stream_class := getattr(types, "ResponseStream", None):
        observe(stream_class, "__anext__", before=_on_pull)
        observe(stream_class, "_run_cleanup_hooks", before=_on_cleanup)


def _on_pull(stream: Any) -> None:
    if stream._cleanup_run:
        return
    known = _by_identity[id(stream)] = _registered.setdefault(stream, {})
    for hook in stream._cleanup_hooks:
        if id(hook) not in known:
            known[id(hook)] = log.new_id()
            _report(hook, known[id(hook)])


def _report(hook: Any, hook_id: str) -> None:
    while isinstance(hook, functools.partial):
        hook = hook.func
    code = getattr(hook, "__code__", None)
    owner = places.owner(code.co_filename) if code else places.PROGRAM
    log.write(
        "hook",
        id=hook_id,
        name=getattr(hook, "__name__", type(hook).__name__),
        owner=owner,
        library="agent_framework",
        stack=[places.place(code)] if code and owner == places.PROGRAM else tasks.program_stack(),
    )


def _on_cleanup(stream: Any) -> None:
    if stream._cleanup_run:
        return
    known = _by_identity.pop(id(stream), {})
    for hook in stream._cleanup_hooks:
        if hook_id := known.get(id(hook)) or _moved(hook):
            log.write("hook-ran", id=hook_id, cause=causes.current())


def _moved(hook: Any) -> str | None:
    """A wrapping stream may take over the hooks of one that has already been read from."""
    for stream, known in list(_registered.items()):
        if id(hook) in known and not any(hook is each for each in stream._cleanup_hooks):
            return known.pop(id(hook))
    return None
