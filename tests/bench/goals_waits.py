"""What reading waits costs, and how much of short waits it explains."""

import json
import time
from pathlib import Path

from harness import PROGRAM, TARGETS
from measure import ours, report, target
from terminal import Terminal, eventually
from test_hangs import names_all_three
from test_pprof import labels

SECONDS = 5


def cost_of_waits(pid):
    """The CPU time of the surveyor's job, as a share of all the rest. Start-up is left out."""
    command = ["attach", "--collapsed", "-o/dev/null", "--stats", "stats.json"]
    figures = []
    for seconds in (1, 1 + SECONDS):
        used = ours(*command, "-d", seconds, pid)
        counters = json.loads(Path("stats.json").read_text())["counters"]
        figures.append((counters["wait_ns"] / 1e9, used.cpu_s))
    waits_s, all_s = (longer - shorter for shorter, longer in zip(*figures))
    return 100 * waits_s / (all_s - waits_s)


def bench_waits():
    """The CPU time that waits add to sampling at 1 kHz"""
    with target(TARGETS / "queries.py", "timeout") as process:
        report("2 and 6 ms queries", cost_of_waits(process.pid), "%", at_most=10)
    with target(TARGETS / "hangs.py", "contended", "faulty") as process:
        report("a contended lock", cost_of_waits(process.pid), "%", at_most=10)
    with target("threads.py", 200) as process:
        report("200 parked threads", cost_of_waits(process.pid), "%", at_most=0.5)


def bench_short_waits():
    """Waits of 2 and 6 ms on one line, against the target's own clock"""
    with target(TARGETS / "queries.py", "timeout") as process:
        ours("attach", "--pprof", "-oout", "-d", SECONDS, process.pid)
        process.stdin.close()
        shares = json.loads(process.stdout.readline())
    samples = labels("out")["wait"]
    known = {peer: samples[f"recv from {peer}"] for peer in shares}
    unknown = sum(count for wait, count in samples.items() if "unknown" in wait)
    error = max(abs(known[peer] / sum(known.values()) - shares[peer]) for peer in shares)
    report("largest error in a peer's share", 100 * error, "%", at_most=3)
    report("marked as unknown", 100 * unknown / (unknown + sum(known.values())), "%", at_most=5)


def bench_hang():
    """From starting the live view to three hangs named on it"""
    with target(TARGETS / "hung.py") as process:
        start = time.perf_counter()
        with Terminal([PROGRAM, process.pid]) as terminal:
            eventually(lambda: names_all_three(terminal.screen()))
            report("hung.py", time.perf_counter() - start, "s", at_most=3)
