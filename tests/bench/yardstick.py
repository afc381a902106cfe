"""Measures sampling profilers side by side, on the programs in workloads/.

A tool is a name and its flags: "tachyon-top", "Tachyon --blocking", "py-spy", "Austin". A workload
is a file and its arguments: "threads.py 100". Only the main thread's samples are counted.
"""

import ast
import re
import signal
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import PROGRAM, WORKLOADS
from measure import TACHYON_VERSION, run, target

OURS = "tachyon-top"
HZ = 1000
UNREADABLE = "<unreadable frame>"

# The newest interpreter that both of the others read is 3.13.
VERSION_FOR = {"py-spy": "3.13", "Austin": "3.13"}


class NoProfile(Exception):
    """The tool could not read the target."""


@dataclass
class Profile:
    stacks: Counter  # by tuples of (function, line), root first
    cpu_s: float
    peak_mb: float

    @property
    def samples(self):
        return sum(self.stacks.values())

    def percent_under(self, function):
        under = (n for stack, n in self.stacks.items() if any(f == function for f, _ in stack))
        return 100 * sum(under) / self.samples


def command(tool, pid, hz, seconds, output):
    name, *flags = tool.split()
    if name == "py-spy":
        program = [harness.tool("py-spy", "py-spy")]
        arguments = f"record -i -t -f raw -r {hz} -d {seconds} -o {output} -p {pid}"
    elif name == "Austin":
        program = [harness.tool("austin", "austin")]
        arguments = f"-i {10**6 // hz} -x {seconds} -o {output} -p {pid}"
    else:
        tachyon = [harness.python(TACHYON_VERSION), "-m", "profiling.sampling"]
        program = [PROGRAM] if name == OURS else tachyon
        arguments = f"attach -a -r {hz} -d {seconds} --collapsed -o {output} {pid}"
    return [*program, *arguments.split(), *flags]


def read_frame(text):
    if match := re.fullmatch(r"(.*) \(.*:(\d+)\)", text) or re.fullmatch(r".*?:(.*):(-?\d+)", text):
        return match[1], int(match[2])
    return text.rpartition(":")[2], 0


def read_stacks(path, tid, one_per_line):
    main_thread = re.compile(rf"(tid:{tid}|thread \({tid}\)[^;]*|P\d+;T\d+:{tid})(;|$)")
    texts = Counter()
    with path.open(errors="replace") as lines:
        for line in lines:
            text, _, count = line.rpartition(" ")
            if thread := main_thread.match(text):
                texts[text[thread.end() :]] += 1 if one_per_line else int(count)
    stacks = Counter()
    for text, count in texts.items():
        stacks[tuple(read_frame(part) for part in text.split(";") if part)] += count
    return stacks


def attach(tool, pid, seconds, hz=HZ):
    output = Path("stacks.txt")
    output.unlink(missing_ok=True)
    usage = run(*command(tool, pid, hz, seconds, output), check=False, timeout_s=seconds * 3 + 5)
    stacks = read_stacks(output, pid, tool == "Austin") if output.exists() else None
    if not stacks:
        raise NoProfile(f"{tool} took no sample: {usage.stderr.strip()[-300:]}")
    return Profile(stacks, usage.cpu_s, usage.peak_mb)


def started(tool, workload, version=None):
    version = version or VERSION_FOR.get(tool.split()[0], TACHYON_VERSION)
    return target(*workload.split(), version=version)


def profile(tool, workload, seconds, hz=HZ, version=None):
    with started(tool, workload, version) as process:
        return attach(tool, process.pid, seconds, hz)


def calls_by_line(script):
    """For each (function, line) of the script, the plain names that the line calls."""
    calls = defaultdict(set)

    def visit(node, function):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            calls[function, node.lineno].add(node.func.id)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            function = node.name
        for child in ast.iter_child_nodes(node):
            visit(child, function)

    visit(ast.parse(script.read_text()), "<module>")
    return calls


def verdict(stack, calls):
    degraded = bool(stack) and stack[-1][0] == UNREADABLE
    frames = [frame for frame in stack[: -1 if degraded else None] if frame[0] != "<GC>"]
    if not frames:
        return "lost"
    linked = all(callee[0] in calls[caller] for caller, callee in zip(frames, frames[1:]))
    if frames[0][0] != "<module>" or not linked:
        return "impossible"
    return "degraded" if degraded else "true"


def truth(tool, workload, version=None, seconds=2):
    """The percentages of the requested samples that are true, impossible, degraded and lost.

    A stack is impossible when a frame's line does not call the frame above it, or when it does not
    start at <module>. A degraded one ends in <unreadable frame>.
    """
    taken = profile(tool, workload, seconds, version=version)
    calls = calls_by_line(WORKLOADS / workload)
    counts = Counter(lost=max(0, HZ * seconds - taken.samples))
    for stack, count in taken.stacks.items():
        counts[verdict(stack, calls)] += count
    total = sum(counts.values())
    return Counter({kind: 100 * count / total for kind, count in counts.items()})


def rate(tool, workload, seconds=1):
    """Samples a second when asked for 1 MHz. Not for py-spy, whose duration counts samples."""
    return profile(tool, workload, seconds, hz=10**6).samples / seconds


@dataclass
class Cost:
    us_per_sample: float
    percent_of_core: float
    hz: float
    peak_mb: float


def cost(tool, workload, seconds=3):
    """What a longer run at 1 kHz costs beyond a shorter one, which leaves start-up out."""
    with started(tool, workload) as process:
        short, long = (attach(tool, process.pid, length) for length in (1, 1 + seconds))
    samples = max(1, long.samples - short.samples)
    cpu_s = long.cpu_s - short.cpu_s
    return Cost(1e6 * cpu_s / samples, 100 * cpu_s / seconds, samples / seconds, long.peak_mb)


def own_percent(process):
    """What the workload measured of itself since it was last asked."""
    process.send_signal(signal.SIGUSR1)
    return 100 * float(process.stdout.readline())


def share_error(tool, workload, function, seconds=3):
    """The function's share of the samples, less the share that the workload measured itself."""
    with started(tool, workload) as process:
        own_percent(process)
        reported = attach(tool, process.pid, seconds).percent_under(function)
        return reported - own_percent(process)


def stall(tool, repeats):
    """The percentage of its time that stalls.py loses to 1 kHz, less what it loses alone."""
    extra = []
    with started(tool, "stalls.py") as process:
        for _ in range(repeats):
            own_percent(process)
            time.sleep(1)
            alone = own_percent(process)
            attach(tool, process.pid, 2)
            extra.append(own_percent(process) - alone)
    return statistics.median(extra)
