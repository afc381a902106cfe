"""The truth, cost and speed of sampling threads, beside Tachyon, py-spy and Austin."""

import json
from pathlib import Path

from harness import VERSIONS
from measure import report, run
from yardstick import HZ, OURS, NoProfile, cost, profile, rate, truth

PEERS = ["Tachyon", "py-spy", "Austin"]


def of_peers(measure, peers=PEERS):
    figures = {}
    for peer in peers:
        try:
            figures[peer] = measure(peer)
        except NoProfile:
            figures[peer] = "no sample"
    return figures


def each(figures, pick):
    return {name: it if isinstance(it, str) else pick(it) for name, it in figures.items()}


def report_truth(workload):
    others = [*PEERS, "Tachyon --blocking", "py-spy --nonblocking"]
    peers = of_peers(lambda peer: truth(peer, workload, seconds=1), others)
    for name, shares in each(peers, lambda it: (it["true"], it["impossible"])).items():
        text = shares if isinstance(shares, str) else "{:.1f}%, {:.2f}%".format(*shares)
        report(f"{workload}, {name}: true, impossible", text)
    for version in VERSIONS:
        shares = truth(OURS, workload, version)
        report(f"{workload}, {version}: true", shares["true"], "%", at_least=99.9)
        report(f"{workload}, {version}: impossible", shares["impossible"], "%", at_most=0)


def bench_truth():
    """Stacks that really happened, of those requested at 1 kHz."""
    report_truth("generators.py")
    report_truth("churn.py")


def bench_nonblocking():
    """The same, read from another CPU."""
    for workload in ("generators.py", "churn.py"):
        for version in VERSIONS:
            shares = truth(f"{OURS} --nonblocking", workload, version)
            what, marked = f"{workload}, {version}", {"marked as unread": shares["degraded"]}
            report(f"{what}: impossible", shares["impossible"], "%", at_most=0.2)
            report(f"{what}: lost", shares["lost"], "%", at_most=1, beside=marked)


def report_whole(workload, leaf):
    def whole(tool):
        stacks = profile(tool, workload, 1).stacks
        return sum(n for stack, n in stacks.items() if stack and stack[-1][0].startswith(leaf))

    samples = whole(f"{OURS} --stats stats.json")
    ticks = json.loads(Path("stats.json").read_text())["counters"]["ticks"]
    report(f"{workload}: ticks with no sample down to the leaf", ticks - samples, at_most=0)
    report(f"{workload}: such samples, of {HZ:,} requested", samples, beside=of_peers(whole))


def bench_extremes():
    """Very deep stacks, and very long names and line tables."""
    report_whole("steady.py 3000", "spin")
    report_whole("oversized.py", "generated_")


def bench_floor():
    """The least that any sampler pays on this machine."""
    run("cc", "-O2", "-D_GNU_SOURCE", "-o", "floor", Path(__file__).with_name("floor.c"))
    read_us, wake_us = map(float, run("./floor").stdout.split())
    report("one remote read", read_us, "us")
    report("one timer wake", wake_us, "us")


def report_ratio(what, ours, peers, **goal):
    """Ours over the first peer's."""
    name, theirs = next(iter(peers.items()))
    if isinstance(theirs, str):
        report(f"{what}, over {name}'s", theirs)
    else:
        report(f"{what}, over {name}'s", ours / theirs, "x", **goal)


def bench_cost():
    """The profiler's own CPU and memory at 1 kHz."""
    ours, peers = cost(OURS, "steady.py", 5), of_peers(lambda peer: cost(peer, "steady.py"))
    peers_us = each(peers, lambda it: it.us_per_sample)
    report("steady.py: CPU a sample", ours.us_per_sample, "us", beside=peers_us)
    report_ratio("steady.py: CPU a sample", ours.us_per_sample, peers_us, at_most=1 / 3)
    peers_mb = each(peers, lambda it: it.peak_mb)
    report("steady.py: memory, with its history", ours.peak_mb, "MB", at_most=30, beside=peers_mb)

    many = "threads.py 1000"
    ours = cost(f"{OURS} --history 8M", many)
    peers = of_peers(lambda peer: cost(peer, many, 1), ["Tachyon", "Austin"])
    report(f"{many}: rate held", ours.hz, "Hz", at_least=990, beside=each(peers, lambda it: it.hz))
    cores = each(peers, lambda it: it.percent_of_core)
    report(f"{many}: of a core", ours.percent_of_core, "%", at_most=10, beside=cores)
    report(f"{many}: memory, with --history 8M", ours.peak_mb, "MB", at_most=30 + 8)


def report_rate(workload, times):
    ours = rate(OURS, workload)
    peers = of_peers(lambda peer: rate(peer, workload), ["Tachyon", "Austin"])
    report(workload, ours, "Hz", beside=peers)
    report_ratio(workload, ours, peers, at_least=times)


def bench_rate():
    """Samples a second, when asked for a million."""
    report_rate("steady.py", 4)
    report_rate("steady.py 1000", 10)
    report_rate("threads.py 100", 50)


def bench_growth():
    """Cost at 1 kHz, at ten times the threads, depth, tasks and distinct functions."""
    for tool, script, usual in [
        (OURS, "threads.py", 100),
        (OURS, "steady.py", 100),
        (f"{OURS} --async-aware --async-mode all", "tasks.py", 1000),
        (OURS, "functions.py", 1000),
    ]:
        before, after = (cost(tool, f"{script} {size}", 2) for size in (usual, 10 * usual))
        for what, member, unit in [
            ("of a core", "percent_of_core", "%"),
            ("memory", "peak_mb", "MB"),
        ]:
            beside = {f"at {usual}:": getattr(before, member)}
            report(f"{script} {10 * usual}: {what}", getattr(after, member), unit, beside=beside)
