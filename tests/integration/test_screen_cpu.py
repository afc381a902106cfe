"""CPU on the screen is the kernel's figure, and waiting for a CPU is a state of its own."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import PROGRAM, top
from terminal import Terminal

STARVED = """
    import hashlib, os, threading, time
    def work(data=bytes(5_000_000)):
        while True:
            hashlib.sha256(data)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    print("ready", flush=True)
    time.sleep(999)
"""

# A thread that Python does not know spins on a lock that is never released.
FOREIGN_THREAD = """
    import ctypes, time
    libc = ctypes.CDLL(None)
    lock = ctypes.pointer(ctypes.c_int())
    libc.pthread_spin_init(lock, 0)
    libc.pthread_spin_lock(lock)
    libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pthread_spin_lock, lock)
    print("ready", flush=True)
    time.sleep(999)
"""

ONE_BUSY_WORKER = """
    import os, sys
    master = os.getpid()
    for is_busy in False, True:
        if not (worker := os.fork()):
            while is_busy and os.getppid() == master:
                pass
            sys.stdin.read()
            os._exit(0)
    print(worker, flush=True)
    os.wait()
"""


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def record(target, path):
    """Ends the target. Returns its CPU percentage, as the kernel has it, and the summary."""
    began, used = time.monotonic(), cpu_seconds(target.pid)
    summary = top("attach", "--binary", "-o", path, "-r200", "-d2", target.pid).stderr
    percent = 100 * (cpu_seconds(target.pid) - used) / (time.monotonic() - began)
    target.kill()
    return percent, summary


def assert_shows_cpu(terminal, percent):
    terminal.press("6")
    screen = terminal.wait_for("COMMAND", r"program\.py\n")
    header = float(re.search(r"^CPU\[\D*(\d+)%", screen, re.MULTILINE)[1])
    row = float(re.search(r"^ +\d+ \S+ +([\d.]+)%", screen, re.MULTILINE)[1])
    assert [header, row] == pytest.approx([percent] * 2, abs=3)


@pytest.mark.alone
def test_threads_that_share_a_cpu_wait_for_it(start, script, tmp_path):
    percent, summary = record(start(script(STARVED)), tmp_path / "run.ttop")
    assert re.search(r"Waiting for a CPU holds up [23]\.\d threads .* the one CPU", summary)
    with Terminal([PROGRAM, "replay", "--live", tmp_path / "run.ttop"]) as terminal:
        assert_shows_cpu(terminal, percent)
        terminal.press("3")
        terminal.wait_for(r"CPU%▾RUNQ%.*(\n.* [1-3]?\d% +[6-9]\d% .*r.*){4}")


@pytest.mark.alone
def test_threads_that_are_not_pythons_count(start, script, tmp_path):
    percent, summary = record(start(script(FOREIGN_THREAD)), tmp_path / "run.ttop")
    assert percent > 20
    assert "Waiting for a CPU" not in summary
    with Terminal([PROGRAM, "replay", "--live", tmp_path / "run.ttop"]) as terminal:
        assert_shows_cpu(terminal, percent)


def test_the_header_names_the_process_that_holds_the_gil_most(start, script):
    master = start(script(ONE_BUSY_WORKER))
    with Terminal([PROGRAM, "--subprocesses", master.pid]) as terminal:
        terminal.wait_for(rf"GIL\[\|*(PID )?{master.ready.strip()} (9\d|100)%", "3 processes")
