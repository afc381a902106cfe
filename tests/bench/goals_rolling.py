"""A day of eight workers at 100 Hz, as a rolling recording would leave it."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, PROGRAM
from measure import memory_mb, ours, report
from terminal import Terminal

FILES = 32
FILE_S = 24 * 3600 // FILES
BURST_S = (3 * 60 + 12) * 60  # see tests/synthesise.c


def synthesise(path, from_s, to_s):
    with open(path, "wb") as file:
        command = [BUILD / "tests" / "synthesise", str(from_s), str(to_s)]
        subprocess.run(command, stdout=file, check=True)


def make_day():
    Path("day").mkdir()
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda n: synthesise(f"day/{n}.ttop", n * FILE_S, (n + 1) * FILE_S), range(FILES)
            )
        )


def cut_minute(recording, from_s):
    options = ["--binary", "-o", "cut.ttop", "--from", from_s, "--to", from_s + 60]
    return min(ours("replay", *options, recording).wall_s for _ in range(3))


def bench_day():
    """Opening, cutting and searching a day of 8 workers at 100 Hz"""
    make_day()
    report(
        "size of the day", sum(path.stat().st_size for path in Path("day").iterdir()) / 1e6, "MB"
    )
    began = time.perf_counter()
    with Terminal([PROGRAM, "replay", "--live", "day"], 120, 40, Path.cwd()) as terminal:
        terminal.wait_for("handler_")
        report("the live view opens in", time.perf_counter() - began, "s", at_most=2)
        report("and takes", memory_mb(terminal.pid, "VmHWM"), "MB", at_most=300)
        terminal.quit()

    synthesise("minutes.ttop", BURST_S - 90, BURST_S + 90)
    alone_s, from_day_s = cut_minute("minutes.ttop", 60), cut_minute("day", BURST_S - 30)
    beside = {"from three minutes": alone_s}
    report(
        "cutting a minute out of the day",
        from_day_s,
        "s",
        at_most=2 * alone_s + 0.05,
        beside=beside,
    )

    used = ours("replay", "day", timeout_s=300)
    beside = {"CPU time of its two threads": used.cpu_s}
    report("replay lists the episodes in", used.wall_s, "s", at_most=20, beside=beside)
    report("and names the planted one", int("rebuild_cache" in used.stderr), at_least=1)
