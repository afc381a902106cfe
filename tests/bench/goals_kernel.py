"""The default capture as root, beside preempting and the peers, on idle and crowded machines."""

import statistics
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from goals_attach import cpu_percent, live_view
from goals_capture import of_peers, report_ratio
from harness import ROOT, SYSTEM, WORKLOADS, parse_collapsed
from measure import ours, report, target
from privileges import quota
from yardstick import (
    HZ,
    OURS,
    attach,
    calls_by_line,
    own_percent,
    profile,
    read_frame,
    share_error,
    stall,
    verdict,
)

PREEMPT = f"{OURS} --capture preempt"


@contextmanager
def four_busy_processes():
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(target("steady.py"))
        yield


def bench_stall():
    """The time that a busy target loses to sampling at 1 kHz."""
    lost = stall(OURS, 5)
    peers = {"preempt": stall(PREEMPT, 3), "Tachyon --blocking": stall("Tachyon --blocking", 2)}
    peers |= of_peers(lambda peer: stall(peer, 1))
    report("stalls.py", lost, "%", beside=peers)
    report_ratio("stalls.py", lost, peers, at_most=0.3)


def switches_lost(tool, rounds):
    """Each run under the tool is set against the runs alone on either side."""

    def alone():
        own_percent(process)
        time.sleep(0.5)
        return own_percent(process)

    with target("ping_pong.py") as process:
        before, losses = alone(), []
        for _ in range(rounds):
            attach(tool, process.pid, 1)
            under, after = own_percent(process), alone()
            losses.append(100 - 200 * under / (before + after))
            before = after
    return statistics.median(losses), 10_000 * before


def bench_ping_pong():
    """The throughput that two processes lose, which do nothing but switch."""
    lost, switches = switches_lost(OURS, 9)
    beside = {"preempt": switches_lost(PREEMPT, 3)[0], "alone": f"{switches:,.0f} switches/s"}
    report("ping_pong.py", lost, "%", at_most=1, beside=beside)


def shares_in_generators(pid, threads, *options, seconds=3):
    """Percentages of the samples that were requested of those threads."""
    ours("attach", "--collapsed", "-o", "stacks.txt", "-d", seconds, *options, pid)
    calls, counts = calls_by_line(WORKLOADS / "generators.py"), Counter()
    for stack, count in parse_collapsed(Path("stacks.txt").read_text()).items():
        inside = [at for at, part in enumerate(stack) if part.startswith("generators.py:")]
        if inside:
            counts[verdict([read_frame(part) for part in stack[inside[0] :]], calls)] += count
    total = max(counts.total(), threads * HZ * seconds)
    return Counter({kind: 100 * count / total for kind, count in counts.items()})


def report_hard_truth(what, process, threads=1):
    time.sleep(0.3)
    shares = shares_in_generators(process.pid, threads)
    beside = {"preempt": shares_in_generators(process.pid, threads, "--capture=preempt")["true"]}
    beside |= {"marked": shares["degraded"], "ticks missed": 100 - shares.total()}
    report(f"{what}: whole and true", shares["true"], "%", at_least=99.9, beside=beside)
    report(f"{what}: impossible", shares["impossible"], "%", at_most=0)


def bench_hard_truth():
    """Stacks of generators.py that really happened, of those requested at 1 kHz."""
    with four_busy_processes(), target("generators.py") as process:
        report_hard_truth("beside four busy processes", process)
    with quota(30) as limited, target("generators.py", wrapper=limited) as process:
        report_hard_truth("under a quota of 0.3 CPU", process)
    with target("parallel.py", 8, version="3.14t") as process:
        said = process.ready
        while said.count("ready") < 8:  # their lines may be mixed
            said += process.stdout.readline()
        report_hard_truth("8 threads, free-threaded", process, threads=8)


def bench_bias():
    """How far a share of the samples is from the real share of the time."""

    def split(tool, seconds):
        return profile(tool, "split.py", seconds).percent_under("busy_half") - 50

    errors = {
        "split.py": split,
        "duty.py": lambda tool, seconds: share_error(tool, "duty.py", "work", seconds),
        "<GC>": lambda tool, seconds: share_error(tool, "collects.py", "<GC>", seconds),
    }
    for machine, load in ("idle", nullcontext), ("saturated", four_busy_processes):
        for name, error in errors.items():
            with load():
                beside = {"preempt": abs(error(PREEMPT, 3))}
                if machine == "idle":
                    peers = ["Tachyon"] + ["py-spy", "Austin"] * (name != "<GC>")
                    beside |= of_peers(lambda peer, error=error: abs(error(peer, 2)), peers)
                report(
                    f"{name}, {machine}", abs(error(OURS, 10)), "points", at_most=1, beside=beside
                )


def bench_demo():
    """Our own CPU in the live view of the demo."""
    with target(ROOT / "demo" / "demo.py", version=SYSTEM) as demo, live_view(demo.pid) as pid:
        report("of a core", cpu_percent(pid), "%", at_most=2)
