"""Starting and ending the watch: over a whole process, or over one test."""

import atexit
import contextlib
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from . import (
    CONTENT_VARIABLE,
    ENTRY_VARIABLE,
    FACTS_VARIABLE,
    FOLLOW_VARIABLE,
    FORK_VARIABLE,
    NETWORK_VARIABLE,
    REACH_VARIABLE,
    SURVEY_VARIABLE,
    WRITABLE_VARIABLE,
    asked,
    causes,
    children,
    clients,
    crashes,
    exceptions,
    generators,
    guard,
    hooks,
    installed,
    log,
    masking,
    redirecting,
    responses,
    spans,
    stopping,
)
from .patching import observe, on_audit, quietly, when_imported

# Those that Python is not to empty as it exits, besides the probe's own.
spared_modules: list[str] = []
_at_end: list[Callable[[], None]] = []


def begin_from_environment() -> None:
    if not os.environ.get(FACTS_VARIABLE):
        return
    environ = dict(os.environ)
    begin_run()
    if pipe := os.environ.get(SURVEY_VARIABLE):
        from .survey import Survey

        _at_end.append(Survey(pipe, environ).send)
    # Registered first, so it runs after the program's own handlers.
    atexit.register(end)
    # This is how the children of multiprocessing leave.
    observe(os, "_exit", before=lambda *_: end())
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)
    if folder := os.environ.pop(FORK_VARIABLE, ""):
        importlib.import_module(f"{__package__}.forkserver").serve(folder)


def begin_run() -> None:
    """Do what the variables of one run ask for. A fork does this again, with its own."""
    path = os.environ[FACTS_VARIABLE]
    allow_network, content = map(bool, map(os.environ.get, (NETWORK_VARIABLE, CONTENT_VARIABLE)))
    reach = frozenset(json.loads(os.environ.get(REACH_VARIABLE) or "[]"))
    if writable := os.environ.get(WRITABLE_VARIABLE):
        stopping.begin(path, json.loads(writable))
    begin(log.Options(log.file_sink(path), allow_network, content, reach))
    guard.note_stand_in()
    quietly(redirecting.leave_tunnel)
    if modules := installed.entry_modules():
        os.environ[ENTRY_VARIABLE] = " ".join(modules)
    if followed := os.environ.get(FOLLOW_VARIABLE):
        following = importlib.import_module(f"{__package__}.following")
        follower = following.Follower(followed, responses.progress)
        asked.once_over.append(follower.end)
        follower.begin()


def begin(options: log.Options) -> None:
    masking.learn_environment()
    log.options = options
    _install()
    log.write("hello")


def end() -> None:
    asked.state_once_over()
    quietly(generators.report_suspended, "never")
    quietly(responses.report_unfinished)
    quietly(crashes.report_unasked)
    quietly(responses.state_secrets)
    log.write("bye")
    log.options = None
    while _at_end:
        with contextlib.suppress(Exception):
            _at_end.pop()()
    exceptions.stop_watching()
    _forget()


def _forget() -> None:
    crashes.forget()
    generators.forget()
    responses.forget()


def _after_fork() -> None:
    _forget()
    log.write("hello")


def _patch_asyncio(asyncio: Any) -> None:
    causes.patch_asyncio(asyncio)
    crashes.patch_loop(asyncio.BaseEventLoop)


def _patch_uvloop(uvloop: Any) -> None:
    causes.patch_uvloop(uvloop)
    crashes.patch_loop(uvloop.Loop)
    guard.patch_uvloop(uvloop)


def _outlive_teardown() -> None:
    """Python empties the modules in sys.modules as it exits, when wrappers may still run."""
    for name in [name for name in sys.modules if name.startswith(f"{__package__}.")]:
        del sys.modules[name]
    for name in spared_modules:
        sys.modules.pop(name, None)


@functools.cache
def _install() -> None:
    atexit.register(_outlive_teardown)
    causes.install()
    exceptions.install(responses.progress)
    guard.install()
    crashes.install()
    on_audit(["sys.excepthook", "sys.unraisablehook"], crashes.on_audit)
    when_imported(
        {
            "asyncio": _patch_asyncio,
            "concurrent.futures._base": crashes.patch_futures,
            "multiprocessing.process": crashes.patch_multiprocessing,
            "subprocess": children.patch_subprocess,
            "uvloop": _patch_uvloop,
            "trio": causes.patch_trio,
            "httpx": clients.patch_httpx,
            "httpx2": clients.patch_httpx,
            "urllib3.response": clients.patch_urllib3,
            "http.client": clients.patch_http_client,
            "urllib.error": clients.patch_urllib_errors,
            "aiohttp": clients.patch_aiohttp,
            "httpcore": redirecting.patch_httpcore,
            "httpcore2": redirecting.patch_httpcore,
            "urllib3.connectionpool": redirecting.patch_urllib3,
            "aiohttp.client": redirecting.patch_aiohttp,
            "urllib.request": redirecting.patch_urllib,
            "opentelemetry.trace": spans.patch_otel_api,
            "opentelemetry.sdk.trace": spans.patch_otel_sdk,
            "agents.tracing.spans": spans.patch_agents,
            "agents.tracing.processors": spans.patch_agents_exporter,
            "agent_framework._types": hooks.patch_agent_framework,
        }
    )
