"""The job of docs/ci.md and its Action, run for real on published agent-framework releases.

It needs git, bash and actionlint on PATH, and pip installs packages as the job says.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from junitparser import JUnitXml

from benchmarks.environments import python_with

ROOT = Path(__file__).resolve().parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
(WORKFLOW,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text("utf-8"), re.DOTALL)
OTHERS = "openai==3.76.1 opentelemetry-sdk==1.46.2"
GOOD = f"agent-framework-core==1.26.0 agent-framework-openai==1.18.2 {OTHERS}"
BAD = f"agent-framework-core==1.19.0 agent-framework-openai==1.14.4 {OTHERS}"

APP = """\
import asyncio
import itertools

from agent_framework import Message, chat_middleware
from agent_framework.openai import OpenAIChatClient
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider


@chat_middleware
async def stop_runaways(context, call_next):
    updates = itertools.count()

    def guard(update):
        if next(updates) > 50:
            raise RuntimeError("the answer is too long")
        return update

    context.stream_transform_hooks.append(guard)
    await call_next()


async def main():
    client = OpenAIChatClient(model="gpt-4o", middleware=[stop_runaways])
    stream = client.get_response([Message("user", ["List two imports."])], stream=True)
    async for _ in stream:
        pass
    for message in (await stream.get_final_response()).messages:
        for content in message.contents:
            if content.type == "code_interpreter_tool_call":
                print(*(code.text for code in content.inputs or []))


trace.set_tracer_provider(TracerProvider())
asyncio.run(main())
"""


def run(folder, *command, **options):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def project(folder):
    (folder / "recordings").mkdir(parents=True)
    (folder / "app.py").write_text(APP)
    shutil.copy(ROOT / "samples/second-import.jsonl", folder / "recordings")
    return folder


def gate(folder, baseline, pins, *options):
    diff = [sys.executable, "-m", "streamdoctor", "diff", baseline, "recordings", *options]
    return run(folder, *diff, "--", python_with(pins), "app.py")


def commit(repository, pins):
    (repository / "requirements.txt").write_text(pins.replace(" ", "\n"))
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Pin"]):
        run(repository, *git, *arguments, check=True)


def steps_of(job):
    """The job's steps, with the Action's own in its place."""
    for step in job["steps"]:
        if "/streamdoctor@" not in step.get("uses", ""):
            yield step
            continue
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | step["with"]
        for own in ACTION["runs"]["steps"]:
            named = {
                key: value.split(".")[1].strip("} ") for key, value in own.get("env", {}).items()
            }
            yield own | {"env": {key: inputs[name] for key, name in named.items()}}


def run_job(repository, runner):
    """The last `run` step that ran, in a fresh clone, as the runner would run it."""
    (job,) = yaml.safe_load(WORKFLOW)["jobs"].values()
    workspace = runner / "workspace"
    run(repository, "git", "clone", ".", workspace, check=True)
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "GITHUB_STEP_SUMMARY": str(runner / "summary.md"),
        "GITHUB_WORKSPACE": str(workspace),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "RUNNER_TEMP": str(repository.parent / "temp"),
        "GITHUB_ACTION_PATH": str(ROOT),
    }
    for step in steps_of(job):
        # The one step with a condition changes a setting of the whole machine.
        if "run" in step and "if" not in step:
            shell = "bash", "-e", "-o", "pipefail", "-c", step["run"]
            done = run(workspace, *shell, env=environment | step.get("env", {}))
            if done.returncode:
                break
    return done


def test_actionlint_accepts_the_job_and_the_action(tmp_path):
    """It reads an Action only through a workflow of the same repository."""
    run(tmp_path, "git", "init", check=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    (workflows / "streams.yml").write_text(re.sub(r"\S+/streamdoctor@\S+", "./", WORKFLOW))
    # It looks into scripts and expressions only in a workflow.
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "action.yml").write_text(yaml.safe_dump(as_workflow))
    done = run(tmp_path, "actionlint")
    assert (done.returncode, done.stdout) == (0, "")


def test_the_job_passes_with_the_good_pins_and_explains_the_bad_ones(tmp_path):
    repository = project(tmp_path / "repository")
    options = ("--fault", "all", "--stall-seconds", "2", "--update")
    assert gate(repository, "baseline.jsonl", GOOD, *options).returncode == 0

    commit(repository, GOOD)
    good = run_job(repository, tmp_path / "good")
    assert (good.returncode, good.stdout) == (0, "1 stream: 0 differences\n"), good.stderr
    assert "streamdoctor passed" in (tmp_path / "good/summary.md").read_text("utf-8")

    commit(repository, BAD)
    bad = run_job(repository, tmp_path / "bad")
    assert bad.returncode == 1, bad.stderr
    assert "::error title=streamdoctor difference,file=recordings/second-import.jsonl" in bad.stdout
    (suite,) = JUnitXml.fromfile(str(tmp_path / "bad/workspace/streams.xml"))
    (failure,) = next(iter(suite)).result
    for report in (bad.stdout, (tmp_path / "bad/summary.md").read_text("utf-8"), failure.text):
        assert re.search(r"- import sys\n.*\+  sys\n", report)
        assert "spans[chat gpt-4o].status" in report
        assert re.search(r"- error\n.*\+ unset\n", report)


def test_runs_in_different_folders_and_under_load_show_no_difference(tmp_path):
    """The bad release is the harder case, since it leaves its cleanup to the collector."""
    baseline = tmp_path / "baseline.jsonl"
    faults = ("--fault", "rechunk", "--fault", "cut", "--fault", "runaway")
    assert gate(project(tmp_path / "first"), baseline, BAD, *faults, "--update").returncode == 0
    assert baseline.read_text("utf-8").count('"name":"chat gpt-4o"') == 3

    runs = 20 if os.environ.get("ALL_OBSERVED") else 2
    folders = [project(tmp_path / f"run {number}" / ("deep/" * number)) for number in range(runs)]
    with ThreadPoolExecutor(min(runs, 2 * os.cpu_count())) as pool:
        ended = pool.map(lambda folder: gate(folder, baseline, BAD, *faults), folders)
        verdicts = {(done.returncode, done.stdout + done.stderr) for done in ended}
    assert verdicts == {(0, "1 stream: 0 differences\n")}
