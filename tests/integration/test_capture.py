"""Each capture method gives stacks that happened, and `auto` preempts only where that is sound."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    BUILD,
    MUSL,
    PROGRAM,
    TESTS,
    VERSIONS,
    WORKLOADS,
    collapsed,
    minor,
    missing,
    parse_collapsed,
    python,
    top,
)
from privileges import NO_BPF_CAPABILITY, NOBODY, quota
from processes import dump, functions
from terminal import Terminal, eventually

sys.path.append(str(TESTS / "bench"))
from yardstick import calls_by_line, read_stacks, verdict  # noqa: E402

# About half of the least that is whole in a run on an idle machine: through 3.10, and from 3.11.
PASSIVE_FLOORS = {"generators.py": (0.002, 0.04), "churn.py": (0.06, 0.4)}


def verdicts(target, workload, folder, *options):
    top(
        "attach",
        "--collapsed",
        "-o",
        folder / "stacks",
        "-d",
        0.25,
        "-r",
        "4k",
        *options,
        target.pid,
    )
    calls, counts = calls_by_line(workload), Counter()
    for stack, count in read_stacks(folder / "stacks", target.pid, False).items():
        counts[verdict(stack, calls)] += count
    return counts


@pytest.mark.parametrize("name", ["generators.py", "churn.py"])
@pytest.mark.parametrize("version", [*VERSIONS, MUSL])
def test_no_method_shows_a_stack_that_never_happened(start, version, name, tmp_path):
    target = start(WORKLOADS / name, version=version)
    methods = ["kernel"] * (os.geteuid() == 0) + ["preempt"]
    for method in methods + ["stop"] * (version in ("3.9", "system", "3.14t")):
        held = verdicts(target, WORKLOADS / name, tmp_path, "--capture", method)
        assert held["impossible"] == 0 and held["true"] > 0.9 * held.total(), method
    passive = verdicts(target, WORKLOADS / name, tmp_path, "--nonblocking")
    assert passive["impossible"] <= 1 and passive["lost"] <= 2 + 0.005 * passive.total()
    assert passive["true"] > PASSIVE_FLOORS[name][minor(version) >= 11] * passive.total()


def test_a_first_reading_finds_the_root_even_in_the_middle_of_a_yield(start):
    """One stop in thirty leaves a generator as the newest frame, with no caller."""
    target = start(WORKLOADS / "generators.py", version="3.12")
    for _ in range(60):
        target.send_signal(signal.SIGSTOP)
        (thread,) = dump(target.pid)["threads"]
        target.send_signal(signal.SIGCONT)
        assert functions(thread)[:2] == ["<module>", "main"]
        time.sleep(0.001)


def test_every_sampled_call_is_one_that_setprofile_sees(start, version):
    target = start("library_work.py", version=version)
    seen = set(map(tuple, json.loads(target.ready)))
    sampled = set()

    def sample_more():
        for stack in collapsed(target.pid, "-r", "4k", "--capture", "preempt"):
            frames = [it for it in stack[2:] if it != "<unreadable frame>"]
            if frames and ":work:" in frames[0]:
                sampled.update((a, b.rpartition(":")[0]) for a, b in zip(frames, frames[1:]))
        return len(sampled) > 20

    eventually(sample_more)
    assert sampled <= seen


def run_unit_test(name, version):
    program = BUILD / "tests" / "unit" / name
    subprocess.run([program], env={**os.environ, "TEST_PYTHON": python(version)}, check=True)


@pytest.mark.parametrize("version", VERSIONS[VERSIONS.index("3.11") :])
def test_a_held_copy_in_the_middle_of_a_yield(version):
    run_unit_test("test_copier", version)


def test_failed_reads_on_each_interpreter(version):
    run_unit_test("test_failed_reads", version)


@pytest.fixture(scope="module")
def public():
    """A folder that any user can use, with the program and a workload in it."""
    if os.geteuid() != 0:
        missing("root")
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for path in (PROGRAM, WORKLOADS / "duty.py"):
            shutil.copy(path, name)
        yield Path(name)


@pytest.fixture
def choice(start, public):
    """Samples duty.py, and returns the statistics with the error of its share of work."""

    def sample(ours=(), theirs=(), options=(), seconds=0.3):
        target = start(public / "duty.py", wrapper=theirs)
        stats = public / f"{target.pid}.json"
        command = [*ours, public / "tachyon-top", "attach", "--collapsed", "-o-", "--stats", stats]
        target.send_signal(signal.SIGUSR1)
        target.stdout.readline()
        done = subprocess.run(
            list(map(str, [*command, "-d", seconds, *options, target.pid])),
            capture_output=True,
            text=True,
            check=True,
        )
        target.send_signal(signal.SIGUSR1)
        real = float(target.stdout.readline())
        target.kill()
        result = json.loads(stats.read_text())
        assert result["capture"] in done.stderr and result["capture_reason"] in done.stderr
        stacks = parse_collapsed(done.stdout)
        working = sum(n for stack, n in stacks.items() if any(":work:" in it for it in stack))
        return {**result, "error": abs(working / stacks.total() - real)}

    return sample


def has_short_slices():
    return tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12)


@pytest.mark.alone
@pytest.mark.parametrize("theirs", [[], ["nice", "-n", "-10"], ["taskset", "-c", "0"]])
def test_root_without_ebpf_preempts_any_ordinary_target(choice, theirs):
    result = choice(NO_BPF_CAPABILITY, theirs)
    assert (result["capture"], "real-time priority" in result["capture_reason"]) == (
        "preempt",
        True,
    )
    assert result["counters"]["proved_reads"] > 0


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "reason"),
    [
        (NO_BPF_CAPABILITY, ["chrt", "--fifo", "1"], [], "the target has real-time priority"),
        (["taskset", "-c", "1", *NO_BPF_CAPABILITY], ["taskset", "-c", "0"], [], "may not use"),
        (NO_BPF_CAPABILITY, [], ["-r", "20k"], "over 10%"),
        ([], [], ["-r", "20k"], "over 10%"),
        (
            NOBODY,
            ["nice", "-n", "-5", *NOBODY],
            [],
            "higher priority" if has_short_slices() else "6.12",
        ),
    ],
)
def test_auto_falls_back_and_says_why(choice, ours, theirs, options, reason):
    result = choice(ours, theirs, options, seconds=0.1)
    assert result["capture"] == "passive" and reason in result["capture_reason"]


@pytest.mark.parametrize("theirs", [[], ["chrt", "--fifo", "1"], ["taskset", "-c", "0"]])
def test_root_reads_any_target_in_an_interrupt(choice, theirs):
    result = choice(["taskset", "-c", "1"], theirs, seconds=0.1)
    assert result["capture"] == "kernel" and result["counters"]["proved_reads"] > 0


def test_our_own_quota_is_not_escaped_by_real_time_priority(choice):
    with quota(80) as limited:
        assert "real-time" not in choice([*limited, *NO_BPF_CAPABILITY], limited)["capture_reason"]


@pytest.mark.parametrize("ours", [[], NO_BPF_CAPABILITY], ids=["kernel", "preempt"])
def test_a_limit_on_real_time_does_not_get_us_killed(choice, ours):
    result = choice(["prlimit", "--rttime=0", *ours], options=["-r", "5k"])
    assert "real-time" not in result["capture_reason"] and result["counters"]["ticks"] > 0


@pytest.mark.alone
def test_a_throttled_target_is_preempted(choice, public):
    with quota(20) as limited:
        result = choice(NO_BPF_CAPABILITY, limited, seconds=1.5)
    assert result["capture"] == "preempt" and result["error"] < 0.15


@pytest.mark.alone
@pytest.mark.parametrize("theirs", [[], ["nice", "-n", "10"], ["taskset", "-c", "0"]])
def test_an_unprivileged_user_preempts_with_a_short_slice(choice, theirs):
    result = choice(NOBODY, [*theirs, *NOBODY], seconds=0.7)
    assert (result["capture"] == "preempt") == has_short_slices()
    assert "real-time" not in result["capture_reason"]
    assert result["error"] < 0.1


@pytest.mark.alone
@pytest.mark.parametrize(
    "ours", [[], NO_BPF_CAPABILITY, NOBODY], ids=["root", "root without eBPF", "nobody"]
)
def test_a_busy_machine_does_not_bias_the_shares(start, choice, ours):
    for _ in range(os.cpu_count() + 1):
        start(WORKLOADS / "steady.py")
    assert choice(ours, NOBODY, seconds=1.5)["error"] < 0.1


def test_a_target_without_rseq_is_proved_through_proc(start, tmp_path):
    environment = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
    target = start(WORKLOADS / "generators.py", env=environment)
    options = ["--capture", "preempt", "--stats", tmp_path / "stats"]
    counts = verdicts(target, WORKLOADS / "generators.py", tmp_path, *options)
    stats = json.loads((tmp_path / "stats").read_text())
    assert counts["impossible"] == 0 and "no rseq" in stats["capture_reason"]
    assert stats["counters"]["proved_reads"] > stats["counters"]["ticks"] / 2


def test_by_default_the_target_is_not_traced_signalled_or_written_to(start, tmp_path):
    target = start("harmless.py")
    calls = "ptrace,kill,tkill,tgkill,pidfd_send_signal,rt_sigqueueinfo,process_vm_writev"
    command = [PROGRAM, "attach", "--collapsed", "-o-", "-d", "0.2", str(target.pid)]
    environment = {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}  # it would trace itself
    tracer = [
        "strace",
        "-fqq",
        "--seccomp-bpf",
        "-e",
        f"trace={calls},process_vm_readv",
        "-o",
        tmp_path / "calls",
    ]
    subprocess.run([*tracer, *command], check=True, capture_output=True, env=environment)
    made = set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "calls").read_text(), re.MULTILINE))
    assert made == {"process_vm_readv"}
    target.send_signal(signal.SIGUSR1)
    assert json.loads(target.stdout.readline())["interrupted"] == 0


def test_blocking_loses_no_signal_and_leaves_sleeping_threads_alone(start):
    target = start("harmless.py")
    command = [PROGRAM, "attach", "--collapsed", "-o-", "--blocking", "-r", "10k", str(target.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as profiler:
        tasks = Path(f"/proc/{profiler.pid}/task")
        eventually(lambda: any(it.read_text() == "sampler\n" for it in tasks.glob("*/comm")))
        for _ in range(300):
            target.send_signal(signal.SIGUSR2)
            target.stdout.readline()
        profiler.send_signal(signal.SIGINT)
        assert b"EINTR" in profiler.communicate()[1]
    target.send_signal(signal.SIGUSR1)
    assert json.loads(target.stdout.readline()) == {"interrupted": 0, "signals": 300}


def test_a_key_switches_to_stopping_and_back(start):
    target = start(WORKLOADS / "generators.py")
    with Terminal([PROGRAM, "--nonblocking", target.pid]) as terminal:
        terminal.wait_for("passive: as asked")
        terminal.press("b")
        terminal.wait_for("stop: as asked")
        terminal.press("b")
        terminal.wait_for("passive: as asked")
        assert terminal.quit() == 0
    assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
