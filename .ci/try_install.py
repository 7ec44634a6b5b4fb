"""Builds the packages, installs them outside the checkout, and uses each main command there.

With no option it tries the wheel, and with --newest it does so on Python 3.14 too. With --all it
also tries the source package and a git URL, on Python 3.11, 3.13 and 3.14, with the lowest and the
newest dependencies that are allowed. On 3.14 it takes only the newest.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
NEWEST_PYTHON = "3.14"
SAMPLE = ROOT / "samples/second-import.jsonl"
AGENT = ROOT / "samples/programs/weather_agent.py"
LEAKY_APP = """
import os, httpx
client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])
response = client.send(client.build_request("POST", "responses"), stream=True)
lines = response.iter_lines()
for number, line in enumerate(lines):
    if number > 500:
        break
"""


def use(folder: Path) -> None:
    scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")

    def run(*arguments: object, exits: int = 0) -> str:
        command = [scripts / "streamdoctor", *map(str, arguments)]
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert ran.returncode == exits, f"{arguments}: {ran.returncode}\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    checked = run("check", "--scenario", "plain", "--", scripts / "python", AGENT, exits=1)
    assert "merges two calls into one" in checked

    (folder / "app.py").write_text(LEAKY_APP)
    app = ["--", scripts / "python", "app.py"]
    serve = [scripts / "streamdoctor", "serve", SAMPLE, "--port", "0"]
    with contextlib.ExitStack() as stack:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        server = stack.enter_context(subprocess.Popen(serve, **pipes))
        stack.callback(server.terminate)
        url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        run("record", "-o", "calls", "--upstream", url, "--compress", *app)

    assert (
        json.loads(run("replay", "calls", "--json").split("\n")[0])["text"] == "There are 8 cores."
    )
    assert "app.py:4" in run("replay", "calls", "--fault", "runaway", *app, exits=1)
    assert "+ import sys" in run("diff", "calls", exits=1)
    run("view", "calls", "-o", "page.html")
    assert "cpu_count" in (folder / "page.html").read_text(encoding="utf-8")
    (folder / "pyproject.toml").write_text('[tool.streamdoctor]\nignore = ["merge-corrupts"]')
    run("replay", SAMPLE, "--engine", "legacy")
    assert all("streamdoctor" in run(name, "--help") for name in ("record", "replay", "export"))


def trial(package: str, python: str, resolution: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        env = Path(scratch, "env")
        subprocess.run([*UV, "venv", "--no-project", "--python", python, env], check=True)
        install = [*UV, "pip", "install", "--python", env, "--resolution", resolution]
        # Only what is named to the installer counts as direct.
        floors = ["--requirement", ROOT / "pyproject.toml"]
        subprocess.run([*install, *floors, package], check=True, cwd=scratch)
        use(Path(scratch))
    print(f"ok  {Path(package).name}, Python {Path(python).name}, {resolution} dependencies")


def main() -> None:
    with tempfile.TemporaryDirectory() as dist:
        subprocess.run([*UV, "build", "--out-dir", dist, ROOT], check=True)
        wheel, source = (str(*Path(dist).glob(pattern)) for pattern in ("*.whl", "*.tar.gz"))
        trials = [(wheel, sys.executable, "highest")]
        if "--newest" in sys.argv:
            trials.append((wheel, NEWEST_PYTHON, "highest"))
        if "--all" in sys.argv:
            packages = (wheel, source, f"git+{ROOT.as_uri()}")
            resolutions = ("lowest-direct", "highest")
            trials = list(itertools.product(packages, ("3.11", "3.13"), resolutions))
            trials += [(package, NEWEST_PYTHON, "highest") for package in packages]
        for each in trials:
            trial(*each)


if __name__ == "__main__":
    main()
