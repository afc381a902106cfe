"""When the machine lets us down, what was sampled is kept, and the message names the cause."""

import fcntl
import json
import os
import re
import resource
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT

import pytest
from harness import PLAIN_PROGRAM, PROGRAM, TARGETS, parse_collapsed, top
from pseudoterminal import Pseudoterminal
from terminal import PATIENCE_SECONDS, eventually

# Waits in first() until it is told to go on, then in second().
TWO_PHASES = """
    def first():
        input("ready\\n")

    def second():
        input("moved on\\n")

    first()
    second()
"""


def functions(collapsed):
    frames = {frame for stack in parse_collapsed(collapsed) for frame in stack[1:]}
    return {frame.split(":")[1] for frame in frames if ":" in frame}


def replayed(path):
    return functions(top("replay", "--collapsed", "-o-", path).stdout)


def move_on(target):
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "moved on\n"
    time.sleep(0.3)


@contextmanager
def attached(*arguments, program=PROGRAM, **options):
    """tachyon-top in the background, from a moment when it has samples."""
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([program, "attach", *map(str, arguments)], **options) as process:
        try:
            eventually(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 2)
            time.sleep(0.2)
            yield process
        finally:
            process.kill()


def ending(process):
    errors = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
    return process.returncode, errors


@pytest.fixture
def small_disk(start, tmp_path):
    """A target, and a file system of 1 MB that lasts as long as it does."""
    mount = f'mount -t tmpfs -o size=1m disk {tmp_path} && exec "$@"'
    target = start("endless.py", wrapper=["unshare", "-rm", "sh", "-c", mount, "sh"])
    return target, Path(f"/proc/{target.pid}/root{tmp_path}")


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 << 20))


def test_a_full_disk_ends_a_recording_that_still_opens(small_disk):
    target, disk = small_disk
    recording = disk / "run.ttop"
    with attached("--binary", "-o", "run.ttop", target.pid, cwd=disk) as process:
        replay = [PROGRAM, "replay", "--collapsed", "-o-", recording]
        eventually(lambda: b":step_" in subprocess.run(replay, capture_output=True).stdout)
        fill(disk)
        status, errors = ending(process)
    assert status == 1
    assert "No space left on device" in errors
    assert any(name.startswith("step_") for name in replayed(recording))


@pytest.mark.parametrize("refuge", ["temporary", "current", None])
def test_a_full_disk_leaves_an_older_file_whole_and_the_samples_elsewhere(
    small_disk, tmp_path_factory, refuge
):
    target, disk = small_disk
    (disk / "stacks.txt").write_text("older")
    roomy = tmp_path_factory.mktemp("roomy")
    folders = {"temporary": disk, "current": disk, refuge: roomy}
    options = {"cwd": folders["current"], "env": {**os.environ, "TMPDIR": folders["temporary"]}}
    words = ["--collapsed", "-o", disk / "stacks.txt", "--stats", roomy / "stats.json"]
    with attached(*words, target.pid, **options) as process:
        fill(disk)
        process.send_signal(SIGINT)
        status, errors = ending(process)
    assert status == 1
    assert "No space left on device" in errors
    assert (disk / "stacks.txt").read_text() == "older"
    assert sorted(os.listdir(disk)) == ["filler", "stacks.txt"]
    kept = re.search(r"the samples are kept in (\S+):", errors)
    assert bool(kept) == bool(refuge)
    if refuge:
        replay = top("replay", "-o", os.devnull, "--stats", "-", roomy / kept[1])
        taken = json.loads((roomy / "stats.json").read_text())["counters"]["samples"]
        assert json.loads(replay.stdout)["counters"]["samples"] == taken > 0


@pytest.mark.parametrize(
    "command", [["--live"], ["attach"], ["--live", "--blocking"]], ids=" ".join
)
def test_a_closed_terminal_still_gets_its_file_written(start, script, tmp_path, command):
    target = start(script(TWO_PHASES))
    output = tmp_path / "stacks.txt"
    with Pseudoterminal(PROGRAM, *command, "--collapsed", "-o", output, target.pid) as terminal:
        eventually(lambda: len(os.listdir(f"/proc/{terminal.process.pid}/task")) > 2)
        time.sleep(0.3)
        terminal.hang_up()
        assert terminal.process.wait(PATIENCE_SECONDS) == 0
    assert "first" in functions(output.read_text())
    move_on(target)


def test_sampling_goes_on_while_the_terminal_is_not_read(start, script, tmp_path):
    target = start(script(TWO_PHASES))
    output = tmp_path / "stacks.txt"
    with Pseudoterminal(PROGRAM, "--collapsed", "-o", output, target.pid) as terminal:
        terminal.wait_for("first")
        terminal.stall()
        terminal.type("3")
        move_on(target)
        target.kill()
        terminal.type("q")
        terminal.resume_reading()
        assert terminal.process.wait(PATIENCE_SECONDS) == 0
    assert {"first", "second"} <= functions(output.read_text())


def test_sampling_goes_on_while_a_pipe_is_not_read(start, script, tmp_path):
    target = start(script(TWO_PHASES))
    reader, writer = os.pipe()
    filler = bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    os.write(writer, filler)
    with attached("--binary", "-o-", target.pid, stdout=writer) as process:
        os.close(writer)
        time.sleep(1)  # the first chunk is now waiting to be written
        move_on(target)
        target.kill()
        with open(reader, "rb") as pipe:
            (tmp_path / "run.ttop").write_bytes(pipe.read().removeprefix(filler))
        assert ending(process)[0] == 0
    assert {"first", "second"} <= replayed(tmp_path / "run.ttop")


@pytest.mark.parametrize(
    "limit, values, cause",
    [
        ("nofile", [*range(4, 14), 32], "Too many open files|ulimit -n"),
        ("as", [megabytes << 20 for megabytes in (*range(12, 60, 4), 96, 256)], "ulimit.* -v"),
    ],
    ids=["descriptors", "memory"],
)
def test_under_any_cap_we_sample_or_name_the_cap(start, script, limit, values, cause):
    target = start(script(TWO_PHASES))
    statuses = []
    for value in values:
        command = ["prlimit", f"--{limit}={value}", PLAIN_PROGRAM, "attach", "--collapsed", "-o-"]
        command += ["-d0.1", str(target.pid)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        statuses.append(done.returncode)
        if done.returncode == 0:
            assert "first" in functions(done.stdout), (value, done.stderr)
        else:
            assert done.returncode == 1 and re.search(cause, done.stderr), (value, done.stderr)
    assert (statuses[0], statuses[-1]) == (1, 0)


def test_memory_that_runs_out_ends_the_run_with_its_samples(start, tmp_path):
    target = start("endless.py")
    output = tmp_path / "stacks.txt"
    # In one arena, the heap cannot grow into address space that it has already set aside.
    options = {"program": PLAIN_PROGRAM, "env": {**os.environ, "MALLOC_ARENA_MAX": "1"}}
    with attached("--collapsed", "-o", output, target.pid, **options) as process:
        pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[0])
        resource.prlimit(process.pid, resource.RLIMIT_AS, (pages * resource.getpagesize(),) * 2)
        _, errors = ending(process)
    assert "memory" in errors
    assert any(name.startswith("step_") for name in functions(output.read_text()))


def test_sampling_goes_on_when_descriptors_run_out(start, script, tmp_path):
    target = start(script(TWO_PHASES))
    with attached("--binary", "-o", tmp_path / "run.ttop", target.pid) as process:
        before = resource.prlimit(process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (3, before[1]))
        time.sleep(0.3)
        move_on(target)
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, before)
        process.send_signal(SIGINT)
        assert ending(process)[0] == 0
    assert {"first", "second"} <= replayed(tmp_path / "run.ttop")


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_a_step_of_the_wall_clock_changes_no_time(start, script, tmp_path, step_s):
    target = start(script(TWO_PHASES))
    shim, mark, output = tmp_path / "step.so", tmp_path / "stepped", tmp_path / "gecko.json"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, TARGETS / "clock_step.c"], check=True)
    environment = {"LD_PRELOAD": shim, "CLOCK_STEP_S": str(step_s), "CLOCK_STEPPED": mark}
    command = [PLAIN_PROGRAM, "attach", "-d0.4", "--gecko", "-o", output, str(target.pid)]
    began = time.time()
    subprocess.run(command, env=environment, check=True, timeout=PATIENCE_SECONDS)
    ended = time.time()
    assert mark.exists()
    assert ended - began >= 0.4
    profile = json.loads(output.read_text())
    assert began <= profile["meta"]["startTime"] / 1000 <= ended
    times_ms = profile["threads"][0]["samples"]["time"]
    assert 0 <= min(times_ms) and 100 < max(times_ms) <= 1000 * (ended - began)
