"""The pages, and the formats' memory under many threads, tasks and functions."""

import random
import time
from pathlib import Path

from browser import chromium
from composer import BUSY, Composer, Frame, Run, endless_code, passing_threads
from measure import ours, report

STACKS = 50_000


def many_stacks(path, seed):
    """Distinct stacks, about 30 deep, that branch as calls among 3,000 functions do."""
    dice = random.Random(seed)
    frames = [
        Frame(f"function_{at // 3}", f"/srv/module_{at // 90}.py", 1 + at % 90)
        for at in range(9000)
    ]
    stacks, met = [tuple(frames[:10])], set()
    while len(met) < STACKS:
        stem = dice.choice(stacks)
        stack = (*stem[: len(stem) - dice.randrange(5)], *dice.choices(frames, k=5))
        if stack not in met:
            met.add(stack)
            stacks.append(stack)
    composer = Composer()
    for first in range(1, len(stacks), 1000):
        composer.segment({(100, ""): [Run(1, stack) for stack in stacks[first : first + 1000]]})
    return composer.save(path)


def seconds_until_drawn(browser, action):
    start = time.perf_counter()
    action()
    browser.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
    if not browser.texts(".frame") or browser.errors():
        raise RuntimeError("the flame graph was not drawn")
    return time.perf_counter() - start


def bench_large_flame_graph():
    """A flame graph of 50,000 stacks, in Chromium"""
    recording, baseline = many_stacks("now.ttop", 1), many_stacks("before.ttop", 2)
    used = ours("replay", "--flamegraph", "-o", "flame.html", recording)
    ours("replay", "--diff-flamegraph", baseline, "-o", "diff.html", recording)
    ours("replay", "--flamegraph", "-o", "small.html", many_tasks("small.ttop", 1000))
    report("writing it", used.wall_s, "s")
    report("its size", Path("flame.html").stat().st_size / 1e6, "MB")
    with chromium() as browser:
        browser.open(Path("small.html"))  # the browser's own start is no part of the figures
        for what, name in (
            ("opening a differential one", "diff.html"),
            ("opening it", "flame.html"),
        ):
            opened = seconds_until_drawn(browser, lambda name=name: browser.open(Path(name)))
            report(what, opened, "s", at_most=2)
        report("inverting it", seconds_until_drawn(browser, lambda: browser.click("#invert")), "s")


def many_tasks(path, count):
    stack = [Frame("handle", "/srv/app.py", 3)]
    composer = Composer()
    for first in range(1, count, 1000):
        tasks = ((at, f"Task-{at}", 0) for at in range(first, first + 1000))
        composer.segment({(100, ""): [Run(1, stack, BUSY, task) for task in tasks]})
    return composer.save(path)


def bench_many_tasks():
    """Exports of a million short tasks, with --async-aware"""
    few, many = many_tasks("few.ttop", 100_000), many_tasks("many.ttop", 1_000_000)
    for flag in ("--gecko", "--perfetto", "--pprof", "--flamegraph"):
        tenth, whole = (
            ours("replay", flag, "--async-aware", "-o", "out", path) for path in (few, many)
        )
        report(f"{flag}: time", whole.wall_s, "s", beside={"a tenth of them": tenth.wall_s})
        beside = {"a tenth of them": tenth.peak_mb}
        report(f"{flag}: memory", whole.peak_mb, "MB", at_most=50, beside=beside)


def bench_many_threads():
    """Timelines of 1.6 million short threads. Half of them fill the buffers of the findings."""
    few, many = passing_threads("few.ttop", 800_000), passing_threads("many.ttop", 1_600_000)
    for flag in ("--gecko", "--perfetto"):
        half, whole = (ours("replay", flag, "-o", "/dev/null", path) for path in (few, many))
        beside = {"half of them": half.peak_mb}
        report(f"{flag}: memory", whole.peak_mb, "MB", at_most=1.25 * half.peak_mb, beside=beside)


def bench_endless_code():
    """Exports of 200,000 functions with long names, each of which ran once"""
    half, whole = (endless_code(f"{count}.ttop", count, 1000, 800) for count in (100, 200))
    for flag in ("--gecko", "--perfetto", "--pprof", "--collapsed", "--pstats"):
        less, more = (ours("replay", flag, "-o", "/dev/null", path) for path in (half, whole))
        beside = {"half of them": less.peak_mb}
        report(f"{flag}: memory", more.peak_mb, "MB", at_most=1.25 * less.peak_mb, beside=beside)
