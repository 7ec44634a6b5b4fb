"""Many files on many cores, and on a real cluster that reads from an S3 server on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from streamdoctor.runner.fan_out import fan_out
from streamdoctor.storage.sources import Source
from tests import builders as b

FILES = 200


@pytest.fixture
def streams(save):
    for number in range(FILES):
        finish = "error" if number % 50 == 0 else "stop"
        save(
            f"day/{number % 3}/{number}.sse", b.chat(f"reply {number}", *["."] * 20, finish=finish)
        )
    save("day/1/broken.yaml", "interactions:\n- [")
    return save("day/notes.txt", "hello").parent


def test_all_cores_give_the_output_of_one(cli, streams):
    alone = cli("replay", "day", "--json", "--jobs", 1)
    together = cli("replay", "day", "--json", "--jobs", 2, fresh=True)
    assert alone == together
    assert (alone.code, alone.records("summary")[0]["streams"]) == (2, FILES)
    assert cli("diff", "day", "--jobs", 1) == cli("diff", "day", "--jobs", 2)


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_that_leaves_nothing_behind(streams):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "streamdoctor", "replay", streams]
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    written = b""
    with (
        subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env),
        os.fdopen(ours, "rb", 0) as pty,
    ):
        os.close(theirs)
        with suppress(OSError):
            while data := pty.read(1 << 16):
                written += data
    left = b"\n".join(line.rpartition(b"\r\x1b[K")[2] for line in written.split(b"\n"))
    assert b"replaying" in written and b"replaying" not in left
    assert left.count(b": openai-chat, ") == FILES


def test_even_a_bug_in_one_file_does_not_stop_the_rest():
    def job(source):
        yield 1 / int(source.path)

    problem, result = fan_out(job, [Source("0", "0"), Source("2", "2")])
    assert ("ZeroDivisionError" in problem.message, result) == (True, 0.5)


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("distributed", ["-", "--scheduler", "tcp://127.0.0.1:9"], "cluster"),
        ("fsspec", ["s3://b/k"], "remote"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(cli, save, module, arguments, extra):
    hidden = save(f"hide/{module}.py", f"raise ModuleNotFoundError(name={module!r})").parent
    ran = cli("replay", *arguments, env={"PYTHONPATH": str(hidden)})
    assert ran.code == 2 and f"pip install 'streamdoctor[{extra}]'" in ran.err


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def bucket(streams):
    import fsspec
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    store = fsspec.filesystem("s3", endpoint_url=url, key="test", secret="test")
    store.mkdir("streams")
    store.put(str(streams), "streams/day", recursive=True)
    yield {
        "AWS_ENDPOINT_URL": url,
        "FSSPEC_S3_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
    server.stop()


@pytest.fixture
def cluster(bucket, tmp_path):
    import distributed

    address = f"tcp://127.0.0.1:{free_port()}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = subprocess.Popen(
                command, env=os.environ | bucket, cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", address.rpartition(":")[2])
        workers = [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        client = stack.enter_context(distributed.Client(address, timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield address, client, workers


@pytest.mark.slow
def test_a_cluster_on_s3_gives_the_local_output_even_when_a_worker_is_killed(
    cli, bucket, cluster, tmp_path
):
    address, client, workers = cluster
    local = cli("replay", "day", "--json")
    command = [
        sys.executable,
        "-m",
        "streamdoctor",
        "replay",
        "s3://streams/day",
        "--json",
        "--scheduler",
        address,
    ]
    with (tmp_path / "out").open("wb") as out:
        run = subprocess.Popen(command, env=os.environ | bucket, stdout=out, stderr=subprocess.PIPE)
    while not all(client.processing().values()):
        assert run.poll() is None, "it ended before both workers had work"
        time.sleep(0.01)
    workers[0].kill()
    errors = run.communicate(timeout=240)[1].decode()
    assert (tmp_path / "out").read_text().replace("s3://streams/", "") == local.out
    assert (run.returncode, errors.replace("s3://streams/", "")) == (local.code, local.err)
