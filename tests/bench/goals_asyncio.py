"""Tasks: whether they are right, how fast they are counted, and what many of them cost."""

import json
import subprocess
import time
from collections import Counter
from pathlib import Path

from harness import PROGRAM, TARGETS, VERSIONS, parse_collapsed, python
from measure import TACHYON_VERSION, memory_mb, ours, report, run, target
from terminal import Terminal

# The call that Tachyon makes for each sample of --async-mode all. It prints CPU milliseconds.
TACHYON_CENSUS = """
import sys, time, _remote_debugging
unwinder = _remote_debugging.RemoteUnwinder(int(sys.argv[1]), all_threads=True)
costs, end = [], time.monotonic() + 2
while time.monotonic() < end or len(costs) < 2:
    start = time.process_time()
    try:
        unwinder.get_all_awaited_by()
    except (RuntimeError, OSError):
        continue
    costs.append(time.process_time() - start)
print(1000 * sum(costs) / len(costs))
"""


def sample(pid, seconds, *options):
    arguments = ["--collapsed", "-o-", "--stats", "stats.json", "-d", seconds, *options]
    stacks = parse_collapsed(ours("attach", *arguments, pid).stdout)
    return stacks, json.loads(Path("stats.json").read_text())


def census_ms(stats):
    return stats["counters"]["census_ns"] / stats["counters"]["censuses"] / 1e6


def bench_tasks_equal():
    """Tasks whose name, chain and waiters equal the target's own report, on every version"""
    equal = total = 0
    for version in VERSIONS:
        with target(TARGETS / "awaits.py", "c", version=version) as process:
            tasks = json.loads(ours("dump", "--json", process.pid).stdout)["tasks"]
        names = {task["id"]: task["name"] for task in tasks}
        found = [
            (
                task["name"],
                sorted(names[waiter] for waiter in task["waiters"]),
                [[frame["function"], frame["file"], frame["line"]] for frame in task["frames"]],
            )
            for task in tasks
        ]
        expected = json.loads(process.ready)
        equal += sum((task["name"], task["waiters"], task["frames"]) in found for task in expected)
        total += max(len(expected), len(found))
    report(f"of {total} tasks", 100 * equal / total, "%", at_least=100)


def bench_task_shares():
    """Two tasks that use the loop 75:25"""
    for version, loop in (TACHYON_VERSION, "asyncio"), ("web", "uvloop"):
        with target(TARGETS / "loop_work.py", "shares", loop, version=version) as process:
            stacks, _ = sample(process.pid, 3, "--async-aware")
            print(file=process.stdin, flush=True)
            real = 100 * float(process.stdout.readline())
        samples = Counter()
        for stack, count in stacks.items():
            samples.update(
                {name: count for name in ("heavy", "light") if f"<task>:{name}:0" in stack}
            )
        error = abs(100 * samples["heavy"] / samples.total() - real)
        report(f"{loop}: error against a real {real:.1f}%", error, "points", at_most=2)


def key_ms(pid):
    """The slowest of ten changes of view. The figure includes two runs of tmux."""
    with Terminal([PROGRAM, "-r", "1k", pid]) as terminal:
        terminal.press("4")
        terminal.wait_for("consumer")
        delays = []
        for key, shown in [("1", "crunch"), ("4", "×")] * 5:
            start = time.perf_counter()
            terminal.press(key)
            while shown not in (screen := terminal.screen()) or (key == "1" and "×" in screen):
                assert time.perf_counter() < start + 10, screen
            delays.append(time.perf_counter() - start)
        terminal.quit()
    return 1000 * max(delays)


def bench_census():
    """A census of tasks.py COUNT, in CPU time, the first one included"""
    for count, times in (1000, 10), (10_000, 20):
        with target("tasks.py", count) as process:
            _, stats = sample(process.pid, 6)
            theirs = float(run(python(TACHYON_VERSION), "-c", TACHYON_CENSUS, process.pid).stdout)
            report(f"{count:,} tasks", census_ms(stats), "ms", beside={"Tachyon": theirs})
            report(
                f"{count:,} tasks, against Tachyon", theirs / census_ms(stats), "x", at_least=times
            )
            if count == 10_000:
                report("10,000 tasks: ticks", stats["rate_hz"], "Hz", at_least=990)
                report("10,000 tasks: a key is answered in", key_ms(process.pid), "ms", at_most=50)


def bench_census_growth():
    """The first census, from 10,000 tasks to 100,000"""
    costs = []
    for count in 10_000, 100_000:
        with target("tasks.py", count) as process:
            _, stats = sample(process.pid, 0.5)
        costs.append((census_ms(stats), stats["peak_memory_bytes"] / 1e6))
    (few_ms, few_mb), (many_ms, many_mb) = costs
    report(f"time: {few_ms:.0f} ms to {many_ms:.0f} ms", many_ms / few_ms, "x", at_most=12)
    report(f"memory: {few_mb:.0f} MB to {many_mb:.0f} MB", many_mb / few_mb, "x", at_most=12)


def bench_million_tasks():
    """Our memory while a million tasks are made and end, once a history of 1 MB has filled"""
    with target("task_flood.py") as process:
        command = [
            PROGRAM,
            "attach",
            "--binary",
            "-o",
            "flood.ttop",
            "--history=1M",
            str(process.pid),
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as profiler:
            try:
                sizes = []
                for _ in range(7):
                    process.stdout.readline()
                    sizes.append(memory_mb(profiler.pid))
            finally:
                profiler.terminate()
    report(f"growth from {sizes[2]:.1f} MB", sizes[6] - sizes[2], "MB", at_most=1)
