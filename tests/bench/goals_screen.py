"""How quickly the screen answers, what it costs, and what it sends."""

import re
import time
from pathlib import Path

from harness import PROGRAM
from measure import ours, report, target
from pseudoterminal import Pseudoterminal

TABS = dict(zip("1234567", "Functions Tree Threads Tasks Events Processes Flame".split()))
HISTORY_MB = 64  # the default
WHOLE_RUN = "www"
DOWN_TO_200_HZ = "<" * 8


def answer_ms(terminal, key):
    """From a key to the start of a drawing that shows its effect."""
    time.sleep(0.1)
    start = time.perf_counter()
    terminal.type(key)
    terminal.redraw()
    return (time.perf_counter() - start) * 1000


def report_keys(terminal, what, keys):
    times = [answer_ms(terminal, key) for key in keys]
    report(f"slowest key: {what}", max(times), "ms", at_most=50)


def screen_cpu_percent(terminal, seconds):
    """The screen is the main thread."""
    pid = terminal.process.pid
    schedstat = Path(f"/proc/{pid}/task/{pid}/schedstat")
    before_ns = int(schedstat.read_text().split()[0])
    time.sleep(seconds)
    return (int(schedstat.read_text().split()[0]) - before_ns) / seconds / 1e7


def wait_for_a_full_history(terminal):
    """Until the Health page says that the history is shorter than the run."""
    terminal.type("d")
    for _ in range(90):
        time.sleep(1)
        terminal.output.clear()
        terminal.redraw()
        terminal.wait_for("within")
        kept = re.search(rb"the last ([\d.]+) (m?)s of ([\d.]+) s", terminal.output)
        if kept and float(kept[3]) - float(kept[1]) / (1000 if kept[2] else 1) > 0.9:
            terminal.type("d")
            return
    raise RuntimeError("the history did not fill in 90 s")


def counting_s(terminal):
    """How long the screen goes on saying that it has counted only a part of the window."""
    start = time.perf_counter()
    while time.perf_counter() - start < 60:
        terminal.output.clear()
        terminal.redraw()
        time.sleep(0.25)
        if b"Counting" not in terminal.output:
            break
    return time.perf_counter() - start


def bench_screen_stacks():
    """The screen, with 50,000 distinct stacks and a full history"""
    with target("many_stacks.py", 50_000) as program:
        options = ["--history", f"{HISTORY_MB}M", "-r", "100k"]  # so that it fills in seconds
        with Pseudoterminal(PROGRAM, *options, program.pid) as terminal:
            terminal.wait_for("step_")
            wait_for_a_full_history(terminal)
            terminal.type(DOWN_TO_200_HZ + WHOLE_RUN)
            time.sleep(2.5)
            report_keys(terminal, "changing the view", "2345671")
            report_keys(terminal, "moving, sorting, filtering", "jjksS/step_1\rc2ji7jk\r\x7f1")
            report_keys(terminal, "opening the source", "\r\x7f")
            report_keys(terminal, "changing the mode, lines or window", "llmmmmWw[[]L")
            for key in "127":
                terminal.type(key)
                report(f"{TABS[key]} has counted the history in", counting_s(terminal), "s")
                time.sleep(1)
                report(f"CPU of {TABS[key]}", screen_cpu_percent(terminal, 10), "%", at_most=2)


def bench_screen_own_code():
    """The list of own code, with 50,000 distinct stacks"""
    with target("many_stacks.py", 50_000) as program:
        start = time.perf_counter()
        with Pseudoterminal(PROGRAM, "-r", "10k", program.pid) as terminal:
            terminal.wait_for("YOUR CODE")
            report("the first picture", time.perf_counter() - start, "s", at_most=1)
            time.sleep(5)
            terminal.type("<" * 5)
            report_keys(terminal, "own code, idle time, flat", "uuzzii2uu1")
            time.sleep(1)
            report("CPU of the list", screen_cpu_percent(terminal, 3), "%", at_most=2)


def bench_screen_tasks():
    """The screen, with 10,000 tasks sampled at 1 kHz"""
    with target("tasks.py", 10_000) as program:
        start = time.perf_counter()
        with Pseudoterminal(PROGRAM, "-r", 1000, program.pid) as terminal:
            terminal.wait_for("crunch")
            report("the first picture", time.perf_counter() - start, "s", at_most=1)
            time.sleep(3)
            report_keys(terminal, "changing the view", "2356714")
            report_keys(terminal, "unfolding, moving, sorting", "/consumer\rjjj\rjjksSc")
            report("CPU of Tasks, unfolded", screen_cpu_percent(terminal, 3), "%", at_most=2)


def bench_screen_output():
    """What an unchanged screen sends"""
    with target("threads.py", 20) as program:
        ours("attach", "--binary", "-d", 0.5, "-o", "threads.ttop", program.pid)
        for what, command, keys in (
            ("a replay", ["replay", "--live", "threads.ttop"], ""),
            ("a paused live view", [program.pid], "p1"),
        ):
            with Pseudoterminal(PROGRAM, *command) as terminal:
                terminal.wait_for("threads.py")
                terminal.type(keys)
                time.sleep(0.5)
                before = len(terminal.output)
                time.sleep(2)
                report(what, (len(terminal.output) - before) / 2, "bytes/s", at_most=10)
