"""How soon sampling begins, and what following many processes costs."""

import json
import os
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from harness import PROGRAM, parse_collapsed
from measure import cpu_s, memory_mb, ours, report, tachyon, target
from processes import tell
from terminal import Terminal

HEAVY = """
import ctypes, glob, sys
libraries = [ctypes.CDLL(path) for path in glob.glob("./library*.so")]
heap = [b"x" * (1000 + index % 7) for index in range(1_000_000)]
input("ready\\n")
"""

# Each child lives for a known time, so the samples that it lacks tell how late the first was.
SPAWNER = """
import os, random, sys, time
def child():
    time.sleep(float(sys.argv[2]))
    os._exit(0)
input("ready\\n")
for _ in range(int(sys.argv[1])):
    time.sleep(random.uniform(0, 0.05))
    pid = os.fork() or child()
    os.wait()
    print(pid, flush=True)
"""

IDLE_WORKERS = """
import os, sys, time
master = os.getpid()
for _ in range(int(sys.argv[1])):
    if not os.fork():
        while os.getppid() == master:
            time.sleep(0.25)
            sum(range(2000))
        os._exit(0)
input("ready\\n")
"""

CHURN = """
import os, sys, time
print("ready", flush=True)
for line in sys.stdin:
    for index in range(int(line)):
        if not os.fork():
            time.sleep(0.1)
            os._exit(0)
        if index >= 20:
            os.wait()
    for _ in range(20):
        os.wait()
    print("done", flush=True)
"""


def program(text):
    path = Path("program.py").resolve()
    path.write_text(text)
    return path


@contextmanager
def live_view(*arguments):
    with Terminal([PROGRAM, *arguments]) as terminal:
        terminal.wait_for(r"\d+/\d+ Hz")
        yield terminal.pid
        terminal.quit()


def first_sample_ms(pid):
    """The whole of a run that takes one sample, so an upper bound."""
    runs = [ours("attach", "--collapsed", "-o-", "-d", "1us", pid) for _ in range(9)]
    assert all(run.stdout for run in runs)
    return 1000 * statistics.median(run.wall_s for run in runs)


def bench_first_sample():
    """Time to the first sample"""
    with target("steady.py") as small:
        theirs = tachyon("dump", small.pid).wall_s * 1000
        beside = {"Tachyon's dump": theirs}
        report("steady.py", first_sample_ms(small.pid), "ms", at_most=100, beside=beside)
    subprocess.run(["gcc", "-xc", "-", "-shared", "-o", "one.so"], input=b"int x;", check=True)
    for index in range(500):
        shutil.copy("one.so", f"library{index}.so")
    with target(program(HEAVY)) as heavy:
        what = f"{memory_mb(heavy.pid):,.0f} MB of heap and 500 libraries"
        report(what, first_sample_ms(heavy.pid), "ms", at_most=100)


def bench_new_child():
    """Time until a new child is sampled"""
    life_s = 0.2
    with target(program(SPAWNER), 20, life_s) as master:
        command = [PROGRAM, "attach", "--subprocesses", "--collapsed", "-o-", str(master.pid)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(command, **pipes) as profiler:
            time.sleep(0.5)
            tell(master)
            pids = master.stdout.read().split()
            stacks = parse_collapsed(profiler.communicate()[0])
    counts = [sum(n for stack, n in stacks.items() if stack[0] == f"pid:{pid}") for pid in pids]
    late_ms = [1000 * life_s - count for count in counts]
    beside = {"median": statistics.median(late_ms)}
    report("the latest of 20 forks", max(late_ms), "ms", at_most=100, beside=beside)


def cpu_percent(pid):
    """Of one core, once it has settled."""
    time.sleep(3)
    before_s, start_s = cpu_s(pid), time.perf_counter()
    time.sleep(5)
    return 100 * (cpu_s(pid) - before_s) / (time.perf_counter() - start_s)


def bench_idle_workers():
    """Following a pool of workers in the live view"""
    stats = Path("stats.json").resolve()
    for workers, goal in (32, 10), (200, 15):
        with target(program(IDLE_WORKERS), workers) as master:
            with live_view("--subprocesses", "--stats", stats, master.pid) as pid:
                percent = cpu_percent(pid)
        figures = json.loads(stats.read_text())
        assert figures["processes"] == workers + 1
        report(f"{workers} mostly idle workers, of one core", percent, "%", at_most=goal)
        report("rate for each, of 200 Hz", figures["rate_hz"], "Hz")


def bench_children_come_and_go():
    """Memory while thousands of children come and go"""
    stats = Path("stats.json").resolve()
    with target(program(CHURN)) as master:
        with live_view("--subprocesses", "--history", "256K", "--stats", stats, master.pid) as pid:
            sizes_mb, descriptors = [], []
            for count in (2000, 2000):  # the first fills the history and its totals
                tell(master, str(count))
                master.stdout.readline()
                time.sleep(1)
                sizes_mb.append(memory_mb(pid))
                descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
    report("children sampled, of 4,000", json.loads(stats.read_text())["processes"] - 1)
    beside = {"before": sizes_mb[0]}
    report("growth over the last 2,000", sizes_mb[1] - sizes_mb[0], "MB", at_most=2, beside=beside)
    report("descriptors gained", descriptors[1] - descriptors[0], at_most=0)
