"""Finding an installed Chromium, and the command that starts it."""

import importlib.util
import os
import shutil
from pathlib import Path

from streamdoctor.model.errors import StreamdoctorError

VARIABLE = "STREAMDOCTOR_CHROMIUM"
# Ubuntu's `chromium-browser` is a snap, which cannot start in a sandbox, so it comes last.
_NAMES = (
    *("chromium", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "chromium-browser",
)
_SWITCHES = """
    headless window-size=900,700 no-first-run no-default-browser-check mute-audio no-pings
    disable-gpu disable-software-rasterizer disable-dev-shm-usage disable-extensions disable-sync
    disable-background-networking disable-component-update disable-breakpad disable-default-apps
    disable-component-extensions-with-background-pages disable-domain-reliability
    disable-background-timer-throttling disable-backgrounding-occluded-windows
    disable-renderer-backgrounding disable-back-forward-cache force-prefers-reduced-motion
    disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication
    password-store=basic use-mock-keychain proxy-bypass-list=<-loopback>
""".split()  # noqa: SIM905


def find() -> str:
    """Return its path. Raises StreamdoctorError if it or Playwright is missing."""
    named = os.environ.get(VARIABLE)
    path = next(filter(None, map(shutil.which, [named] if named else _NAMES)), None)
    steps = []
    if not importlib.util.find_spec("playwright"):
        steps.append("run `pip install 'streamdoctor[browser]'`")
    if not path:
        steps.append(
            f"install Chromium, as by `apt install chromium`, or set {VARIABLE} to its path"
        )
    if steps or not path:
        raise StreamdoctorError(f"--browser needs Playwright and Chromium: {', and '.join(steps)}")
    return path


def command(
    path: str, folder: Path, control_port: int, proxy_port: int, *, is_in_sandbox: bool
) -> list[str]:
    switches = [
        *_SWITCHES,
        f"user-data-dir={folder / 'profile'}",
        f"remote-debugging-port={control_port}",
        f"proxy-server=socks5://127.0.0.1:{proxy_port}",
    ]
    # Chromium's own sandbox cannot be made within ours, nor by root.
    if is_in_sandbox or (hasattr(os, "geteuid") and os.geteuid() == 0):
        switches.append("no-sandbox")
    return [path, *(f"--{each}" for each in switches), "about:blank"]


def environment(folder: Path) -> dict[str, str]:
    """It gets none of the user's variables, and writes in `folder` alone."""
    kept = ("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "FONTCONFIG_PATH")
    inherited = {name: os.environ[name] for name in kept if name in os.environ}
    return inherited | {"HOME": str(folder), "TMPDIR": str(folder.parent), "LANG": "C.UTF-8"}
