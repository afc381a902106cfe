"""What a census of the heap costs, and how soon a leak is named."""

import json
import statistics
import subprocess
import time

from harness import PROGRAM, TARGETS, python
from measure import ours, report, target
from terminal import Terminal


def census_of(*arguments):
    with target("large_heap.py", *arguments) as process:
        usage = ours("dump", "--heap", "--json", process.pid)
    return usage, json.loads(usage.stdout)["heap"]


def bench_heap():
    """dump --heap, of ten million objects in 1 GB"""
    small, _ = census_of(2_500_000)
    large, heap = census_of(10_000_000)
    report("objects counted", heap["count"], at_least=10_000_000)
    report("their size", heap["bytes"] / 1e6, "MB")
    report("time", large.wall_s, "s", at_most=5)
    report("our memory", large.peak_mb, "MB", at_most=200)
    report("time, for 4 times the heap", large.wall_s / small.wall_s, "x", at_most=4.4)
    report("our memory, for 4 times the heap", large.peak_mb / small.peak_mb, "x", at_most=4)
    report(
        "time, with the list shuffled", census_of(10_000_000, "shuffled")[0].wall_s, "s", at_most=5
    )


def requests_per_s(process, seconds):
    for wait_s in (seconds, 0):
        process.stdin.write("\n")
        process.stdin.flush()
        rate = float(process.stdout.readline())
        time.sleep(wait_s)
    return rate


def loss_percent(without, beside):
    return 100 * (1 - beside / without)


def bench_heap_overhead():
    """What a program loses while its heap is counted and its page faults are followed"""
    losses, shares = [], []
    with target("allocating.py", version="3.13") as process:
        for _ in range(15):
            before = requests_per_s(process, 1)
            command = [PROGRAM, "attach", "--heap", "-r1", "--binary", "-oheap.ttop", "--stats=-"]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([*command, "-d2.3", str(process.pid)], **pipes) as watcher:
                beside = requests_per_s(process, 2)
                stats = json.load(watcher.stdout)
            losses.append(loss_percent((before + requests_per_s(process, 1)) / 2, beside))
            shares.append(100 * stats["cpu_s"] / 2.3)
        plain = requests_per_s(process, 1)
    with target("allocating.py", "traced", version="3.13") as process:
        peers = {"tracemalloc": loss_percent(plain, requests_per_s(process, 1))}
    with target("allocating.py", version="memray") as process:
        before = requests_per_s(process, 1)
        attach = [python("memray"), "-m", "memray", "attach", "-o", "memray.bin", str(process.pid)]
        try:
            subprocess.run(attach, check=True, capture_output=True, timeout=30)
            peers["memray attach"] = loss_percent(before, requests_per_s(process, 1))
        except subprocess.TimeoutExpired:
            peers["memray attach"] = "hung"
    report("requests lost", statistics.median(losses), "%", at_most=1, beside=peers)
    report("our CPU, with a first burst of 0.1 s", statistics.median(shares), "%", at_most=26)


def bench_leak_finding():
    """From starting the live view to a finding that names the holder"""
    with target(TARGETS / "leaks.py", "module_dict", "faulty") as process:
        start = time.perf_counter()
        with Terminal([PROGRAM, process.pid], columns=200) as terminal:
            terminal.wait_for(r"leaks\.SEEN \(dict\) has gained")
            report("leaks.py module_dict", time.perf_counter() - start, "s", at_most=15)
