"""Capture by eBPF works wherever root may load it, leaves nothing, and says why when it cannot."""

import ctypes
import json
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAM, TESTS, WORKLOADS, missing, parse_collapsed, python, top
from privileges import NO_BPF_CALL, NO_BPF_CAPABILITY, quota
from processes import family, need
from terminal import Terminal, eventually
from test_containers import container

sys.path.append(str(TESTS / "bench"))
from yardstick import calls_by_line, read_frame, verdict  # noqa: E402

GENERATORS = WORKLOADS / "generators.py"


@pytest.fixture(autouse=True)
def root():
    if os.geteuid() != 0:
        missing("root")


def arguments(folder, seconds=0.3):
    outputs = ["--collapsed", "-o", folder / "stacks", "--stats", folder / "stats"]
    return ["attach", *outputs, "-d", seconds, "-r", "2k"]


def assert_true_and_proved(folder, threads=1):
    """Of the samples that are inside generators.py."""
    stats = json.loads((folder / "stats").read_text())
    assert stats["capture"] == "kernel"
    calls, counts = calls_by_line(GENERATORS), Counter()
    for stack, count in parse_collapsed((folder / "stacks").read_text()).items():
        inside = [at for at, part in enumerate(stack) if part.startswith("generators.py:")]
        if inside:
            counts[verdict([read_frame(part) for part in stack[inside[0] :]], calls)] += count
    ticks = stats["counters"]["ticks"]
    assert counts["impossible"] == 0 and counts["true"] >= 0.98 * threads * ticks > 0
    # A thread that sleeps, as for a page, is not read at all.
    assert stats["counters"]["proved_reads"] >= 0.8 * threads * ticks


@pytest.mark.parametrize("version", ["3.13t", "3.14t"])
def test_every_busy_thread_of_a_free_threaded_build_is_held(start, version, tmp_path):
    target = start(WORKLOADS / "parallel.py", 4, version=version)
    readies = target.ready
    while readies.count("ready") < 4:
        readies += target.stdout.readline()
    top(*arguments(tmp_path), target.pid)
    assert_true_and_proved(tmp_path, threads=4)


def test_a_throttled_target(start, tmp_path):
    with quota(30) as limited:
        target = start(GENERATORS, wrapper=limited)
        top(*arguments(tmp_path), target.pid)
        target.kill()
    assert_true_and_proved(tmp_path)


def test_a_target_without_rseq(start, tmp_path):
    target = start(GENERATORS, env={**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    top(*arguments(tmp_path), target.pid)
    assert_true_and_proved(tmp_path)


def test_a_target_in_a_container(tmp_path):
    shutil.copy(GENERATORS, tmp_path)
    text = (tmp_path / "generators.py").read_text()
    (tmp_path / "generators.py").write_text(text.replace('"ready"', "0"))
    with container(tmp_path, "/generators.py") as (pid, _):
        top(*arguments(tmp_path), pid)
    assert_true_and_proved(tmp_path)


def test_the_profiler_in_a_pid_namespace_of_its_own(tmp_path):
    inside = f'{python()} {GENERATORS} | {{ read -r _; "$@" "$(pgrep python)"; kill -9 -1; }}'
    unshare = [need("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    with family(*unshare, "sh", "-c", inside, "sh", PROGRAM, *arguments(tmp_path)) as outer:
        outer.wait()
    assert_true_and_proved(tmp_path)


@pytest.mark.parametrize("depth", [1000, 6000], ids=["in one pass", "too deep for it"])
def test_a_deep_stack_is_whole(start, depth, tmp_path):
    target = start(WORKLOADS / "steady.py", depth)
    top(*arguments(tmp_path, 0.2), "--capture", "kernel", target.pid)
    stacks = parse_collapsed((tmp_path / "stacks").read_text())
    assert stacks and all(len(it) > depth and ":spin:" in it[-1] for it in stacks)
    counters = json.loads((tmp_path / "stats").read_text())["counters"]
    assert (counters["proved_reads"] > counters["ticks"] / 2) == (depth == 1000)


def is_in_the_kernel(kind, number):
    command = {"prog": 13, "map": 14}[kind]  # BPF_PROG_GET_FD_BY_ID, BPF_MAP_GET_FD_BY_ID
    bpf = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(bpf, command, struct.pack("III", int(number), 0, 0), 12)
    return fd >= 0 and not os.close(fd)


def test_nothing_is_left_in_the_kernel_after_sigkill(start, tmp_path):
    target = start(GENERATORS)
    with family(PROGRAM, "attach", "--binary", "-o", tmp_path / "run", target.pid) as profiler:
        folder = Path(f"/proc/{profiler.pid}")
        eventually(lambda: any(it.read_text() == "sampler\n" for it in folder.glob("task/*/comm")))
        loaded = subprocess.run(["grep", "-rhs", "_id:", folder / "fdinfo"], stdout=subprocess.PIPE)
        objects = set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", loaded.stdout.decode(), re.M))
        assert sorted(kind for kind, _ in objects) == ["map", "prog"]
        assert all(is_in_the_kernel(*it) for it in objects)
        profiler.kill()
    eventually(lambda: not any(is_in_the_kernel(*it) for it in objects))


@pytest.mark.parametrize(
    ("wrapper", "remedy"),
    [(NO_BPF_CAPABILITY, "CAP_BPF and CAP_PERFMON"), (NO_BPF_CALL, "seccomp filter")],
    ids=["capability", "seccomp"],
)
def test_where_it_cannot_load_auto_goes_on_and_kernel_fails(start, tmp_path, wrapper, remedy):
    target = start(GENERATORS)
    with Terminal([*wrapper, PROGRAM, target.pid], columns=200) as terminal:
        terminal.wait_for("generators.py", r"(preempt|passive):")
        terminal.press("d")
        terminal.wait_for(remedy)
    command = [*wrapper, PROGRAM, "run", "--capture", "kernel", "-m", "this"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and remedy in done.stderr
    assert len(done.stderr.splitlines()) == 1
