"""Native frames, beside `py-spy record --native` and `perf record --call-graph dwarf`."""

import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from harness import PROGRAM, TARGETS, parse_collapsed, tool
from measure import memory_mb, ours, report, run, target
from native_support import GAP, build_library, name_of, names
from terminal import Terminal

LIBRARIES = "native"  # the environment
ONE_THREAD = ["env", "OPENBLAS_NUM_THREADS=1"]
HZ = 1000
SHARE_SECONDS = 14  # so that chance moves the difference of two shares by about 0.6 points


def sample(pid, seconds, *options):
    asked = ["--native", "--collapsed", "-o-", "-r", HZ, "-d", seconds, *options]
    usage = ours("attach", *asked, pid)
    return usage, parse_collapsed(usage.stdout)


def py_spy(pid, seconds):
    """What it used, and how many samples it took."""
    asked = ["--native", "-f", "raw", "-o", "py-spy.txt", "-r", HZ, "-d", seconds]
    usage = run(tool("py-spy", "py-spy"), "record", *asked, "-p", pid)
    return usage, parse_collapsed(Path("py-spy.txt").read_text()).total()


def leaves_by_both(pid, seconds):
    """Our stacks, and perf's counts by the leaf's symbol and file, over the same seconds. perf takes
    an odd rate, so that the two do not keep step."""
    asked = ["-q", "-e", "cpu-clock", "-F", "997", "--call-graph", "dwarf,1024", "-o", "perf.data"]
    with subprocess.Popen(["perf", "record", *asked, "-p", str(pid)]) as perf:
        stacks = sample(pid, seconds, "--mode", "cpu")[1]
        perf.send_signal(signal.SIGINT)
    text = run("perf", "script", "--no-inline", "--no-demangle", "-F", "ip,sym,dso").stdout
    text = subprocess.check_output(
        ["c++filt", "--no-params", "--no-verbose"], input=text, text=True
    )
    leaves = Counter()
    for chain in text.split("\n\n"):  # the kernel's time is its caller's, as it is in ours
        leaves.update(re.findall(r"^\s*\w+ (.+) \(((?:/|\[vdso).*)\)$", chain, re.MULTILINE)[:1])
    return stacks, leaves


def report_shares(what, stacks, by_perf):
    """Compares the share of each library, and of each function that both name alike."""
    theirs, mine = Counter(), Counter()
    for (symbol, path), count in by_perf.items():
        theirs.update({Path(path).name: count, symbol: count, "all": count})
    for stack, count in stacks.items():
        leaf = name_of(stack[-1]).replace("count_down", name_of(stack[-2]))  # which is inlined
        mine.update({stack[-1].partition(":")[0]: count, leaf: count, "all": count})
    # In these, perf has the time of what is inlined, and of the machinery that we hide.
    unlike = {symbol for symbol, path in by_perf if Path(path).name.startswith(("python", "libc."))}
    errors = {
        name: 100 * abs(mine[name] / mine["all"] - theirs[name] / theirs["all"])
        for name in theirs
        if name in mine and name not in unlike and not name.startswith("python")
    }
    worst = max(errors, key=errors.get)
    report(
        f"{what}: worst leaf against perf", errors[worst], "points", at_most=2, beside={"in": worst}
    )


def report_whole(what, stacks):
    whole = sum(n for stack, n in stacks.items() if GAP not in stack and "<native>" not in stack)
    report(f"{what}: stacks that reach the root", 100 * whole / stacks.total(), "%", at_least=99.5)


def bench_native_truth():
    """Whole stacks, and the shares of their leaves, in real libraries and in one of our own."""
    for library in ("numpy", "pandas", "lxml", "orjson"):
        version = "compiled" if library == "orjson" else LIBRARIES
        with target("native_libraries.py", library, version=version, wrapper=ONE_THREAD) as it:
            stacks, by_perf = leaves_by_both(it.pid, SHARE_SECONDS)
        report_whole(library, stacks)
        report_shares(library, stacks, by_perf)
    own = build_library(Path.cwd() / "libwork.so", "-g")
    with target(TARGETS / "native_work.py", own, "split", version=LIBRARIES) as it:
        stacks, by_perf = leaves_by_both(it.pid, SHARE_SECONDS)
    report_shares("native_work.c", stacks, by_perf)
    share = sum(n for stack, n in stacks.items() if "three_parts" in names(stack)) / stacks.total()
    report("native_work.c: error of a known 75%", abs(100 * share - 75), "points", at_most=2)

    with target(TARGETS / "native_work.py", own, "churn", version=LIBRARIES) as it:
        stacks = sample(it.pid, 3)[1]
    report_whole("callbacks", stacks)
    turn = ["first", "call_back", "first.<locals>.<lambda>", "second"]
    wrong = 0
    for stack, count in stacks.items():
        calls = [name for name in names(stack) if name in turn]
        is_marked = GAP in stack or "<native>" in stack or "<unreadable frame>" in stack
        wrong += count * (not is_marked and calls != (turn * 4)[: len(calls)])
    report("callbacks: stacks out of order", wrong, at_most=0)


def bench_native_cost():
    """What the target loses, and our CPU, at 1 kHz."""

    def lost(process, during):
        process.send_signal(signal.SIGUSR1)
        process.stdout.readline()
        during()
        process.send_signal(signal.SIGUSR1)
        return 100 * float(process.stdout.readline())

    with target("stalls.py", version=LIBRARIES) as it:
        alone = lost(it, lambda: time.sleep(3))
        mine = max(lost(it, lambda: sample(it.pid, 3)) - alone, 0)
        theirs = lost(it, lambda: py_spy(it.pid, 3)) - alone
    report("the target loses", mine, "%", at_most=2, beside={"py-spy": theirs})
    report("the target loses, over py-spy's", mine / theirs, "x", at_most=1 / 20)

    with target("native_libraries.py", "pandas", version=LIBRARIES, wrapper=ONE_THREAD) as it:
        own = [sample(it.pid, seconds) for seconds in (2, 10)]
        peer = [py_spy(it.pid, seconds) for seconds in (1, 5)]
    own = [(usage, stacks.total()) for usage, stacks in own]
    mine, theirs = (1e6 * usage.cpu_s / count for _, (usage, count) in (own, peer))
    report("pandas: CPU a sample, with start-up", mine, "us", beside={"py-spy": theirs})
    mine, theirs = (
        1e6 * (long.cpu_s - short.cpu_s) / (more - fewer)
        for (short, fewer), (long, more) in (own, peer)
    )
    report("pandas: CPU a sample, without", mine, "us", beside={"py-spy": theirs})
    report("pandas: CPU a sample, over py-spy's", mine / theirs, "x", at_most=1 / 10)


def bench_native_screen():
    """The first native frames on screen, and memory, with pandas loaded."""
    with target("native_libraries.py", "pandas", version=LIBRARIES) as it:
        start = time.perf_counter()
        with Terminal([PROGRAM, "--native", it.pid]) as terminal:
            terminal.wait_for(r"\w\.so\b")
            report("first native frames on screen", time.perf_counter() - start, "s", at_most=1)
            time.sleep(10)
            tasks = Path(f"/proc/{terminal.pid}/task").glob("*/children")
            pids = [terminal.pid, *(int(pid) for it in tasks for pid in it.read_text().split())]
            peak_mb = sum(memory_mb(pid, "VmHWM") for pid in pids)
            terminal.quit()
    report("memory, with the process that reads symbols", peak_mb, "MB", at_most=150)
