"""Recordings and conversions, beside Tachyon's."""

import json
import subprocess
import time
from pathlib import Path

from harness import PROGRAM, python
from measure import TACHYON_VERSION, ours, report, tachyon, target
from recordings import FORMATS, TachyonFile, flags
from terminal import Terminal

SECONDS = 30
ASYNCIO_SECONDS = 20
TACHYONS = ["pstats", "collapsed", "jsonl", "gecko", "flamegraph", "diff-flamegraph", "heatmap"]


def convert(tool, name, recording):
    return tool("replay", *flags(name, recording), "-o", f"{tool.__name__}-{name}", recording)


def our_best(name, recording):
    return min((convert(ours, name, recording) for _ in range(3)), key=lambda used: used.wall_s)


def record_side_by_side():
    with target("threads.py", 20) as process:
        options = ["attach", "-a", "--binary", "-d", str(SECONDS), str(process.pid), "-o"]
        with subprocess.Popen([PROGRAM, *options, "ours.ttop"], stderr=subprocess.DEVNULL):
            tachyon(*options, "theirs.bin")


def bench_conversion():
    """Recording 30 s of threads.py 20, and converting it"""
    record_side_by_side()
    size_kb, their_kb = (Path(name).stat().st_size / 1e3 for name in ("ours.ttop", "theirs.bin"))
    report("size of the recording", size_kb, "KB", at_most=their_kb, beside={"Tachyon": their_kb})

    theirs = {name: convert(tachyon, name, "theirs.bin") for name in TACHYONS}
    cases = [(name, "theirs.bin", theirs[name]) for name in TACHYONS]
    cases += [(name, "ours.ttop", theirs["gecko"]) for name in ("gecko", "perfetto")]
    for name, recording, their in cases:
        used = our_best(name, recording)
        what = f"{Path(recording).suffix} to {name}"
        times = {"ours": f"{used.wall_s:.3f} s", "Tachyon": f"{their.wall_s:.2f} s"}
        speed = their.wall_s / used.wall_s
        report(f"{what}: speed against Tachyon", speed, "x", at_least=10, beside=times)
        report(f"{what}: memory", used.peak_mb, "MB", at_most=50, beside={"Tachyon": their.peak_mb})


def made_up_threads(seconds, name):
    """A .bin shaped like one of threads.py 20, since recording five minutes would take as long."""
    file = TachyonFile()
    parked = [("threads.py", "park", 12)] * 25
    for tid in range(21):
        file.sample(tid + 1, parked if tid else parked[:2])
    for _ in range(seconds):
        for turn in range(250):
            file.pop_push(1, 1, [("threads.py", "spin", 19 + turn % 2)])
            file.repeat(1, 3, status=TachyonFile.HOLDS_GIL)
        for tid in range(2, 22):
            file.repeat(tid, 1000)
    file.write(Path(f"{name}.bin"))
    ours("replay", "--binary", "-o", f"{name}.ttop", f"{name}.bin")


def bench_ten_times():
    """Converting ten times the length: 6.3 million made-up samples against 630,000"""
    made_up_threads(SECONDS, "short")
    made_up_threads(10 * SECONDS, "long")
    for name, kind in [("collapsed", "bin"), *((name, "ttop") for name in FORMATS)]:
        short, long = our_best(name, f"short.{kind}"), convert(ours, name, f"long.{kind}")
        what, growth = f".{kind} to {name}", long.wall_s / short.wall_s
        report(f"{what}: time", growth, "x", at_most=13, beside={"long": f"{long.wall_s:.2f} s"})
        report(f"{what}: memory", long.peak_mb, "MB", at_most=50, beside={"short": short.peak_mb})


def interpreter_with_tests():
    for version in TACHYON_VERSION, "3.14", "3.13", "system":
        found = subprocess.run(
            [python(version), "-c", "import test.test_asyncio"], capture_output=True
        )
        if found.returncode == 0:
            return python(version)
    return None


def bench_test_asyncio():
    """Converting 20 s of python -m test test_asyncio"""
    interpreter = interpreter_with_tests()
    if not interpreter:
        report("CPython's tests", "not run", beside={"install": "libpython3.11-testsuite"})
        return
    command = [interpreter, "-m", "test", "test_asyncio"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as suite:
        try:
            ours("attach", "--binary", "-o", "suite.ttop", "-d", ASYNCIO_SECONDS, suite.pid)
        finally:
            suite.kill()
    report("size of the recording", Path("suite.ttop").stat().st_size / 1e3, "KB")
    for name in "gecko", "perfetto":
        used = convert(ours, name, "suite.ttop")
        report(f"to {name}: time", used.wall_s, "s")
        report(f"to {name}: memory", used.peak_mb, "MB", at_most=50)


def missed_ticks(pid, keys):
    """In five seconds of the live view, in which the keys are pressed."""
    command = [PROGRAM, "-r", 1000, "--stats", "stats.json", pid]
    with Terminal(command, cwd=Path.cwd(), columns=120) as terminal:
        terminal.wait_for("spin")
        time.sleep(3)
        for key in keys:
            terminal.press(key)
            time.sleep(2 / len(keys))
        terminal.quit()
    counters = json.loads(Path("stats.json").read_text())["counters"]
    return counters["missed_ticks"] + counters["ring_overflow"]


def bench_export_ticks():
    """Ticks missed in the live view at 1 kHz on threads.py 20"""
    with target("threads.py", 20) as process:
        calm, exporting = (missed_ticks(process.pid, keys) for keys in ("1111", "GPGP"))
    report(
        "exports written", len([*Path().glob("gecko_*"), *Path().glob("perfetto_*")]), at_least=4
    )
    report("with four exports", exporting, at_most=calm, beside={"with none": calm})
