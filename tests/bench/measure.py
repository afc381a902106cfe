"""What the benchmarks share: starting targets, timing tools, and printing a result by its goal.

A benchmark is a function called bench_NAME in a file called goals_PART.py. It runs in an empty
temporary folder, may use tests/integration's modules, and calls report() for each figure.
"""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass

from harness import PROGRAM, WORKLOADS, python

TACHYON_VERSION = "3.15"  # the only one that Tachyon reads

verdicts = []  # of every goal so far: whether it was met


@contextmanager
def target(script, *arguments, version=TACHYON_VERSION, wrapper=()):
    """Runs a file in workloads/, or a path, from its first line of output, kept as `.ready`."""
    command = [*wrapper, python(version), WORKLOADS / script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            process.ready = process.stdout.readline()
            if not process.ready:
                raise RuntimeError(f"{script} did not start")
            yield process
        finally:
            process.kill()


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str
    stderr: str


def run(*command, check=True, timeout_s=120):
    """Runs a command to its end. What it used includes the children that it waited for."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        with tempfile.NamedTemporaryFile("r") as peak:
            # A child of ours would start with our own peak memory; a child of time(1) does not.
            wrapped = ["/usr/bin/time", "-qf%M", "-o", peak.name, "timeout", "-k5", timeout_s]
            start = time.perf_counter()
            child = subprocess.Popen(
                list(map(str, [*wrapped, *command])),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
            )
            _, child.returncode, used = os.wait4(child.pid, 0)
            wall_s = time.perf_counter() - start
            peak_mb = int(peak.read()) * 1024 / 1e6
        out.seek(0)
        errors.seek(0)
        stdout, stderr = (file.read().decode(errors="replace") for file in (out, errors))
    if check and child.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {stderr.strip()[-500:]}")
    return Usage(wall_s, used.ru_utime + used.ru_stime, peak_mb, stdout, stderr)


def ours(*arguments, **options):
    return run(PROGRAM, *arguments, **options)


def tachyon(*arguments, **options):
    return run(python(TACHYON_VERSION), "-m", "profiling.sampling", *arguments, **options)


def cpu_s(pid):
    """The CPU time of a running process so far, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid() returns


def memory_mb(pid, field="VmRSS"):
    """The resident memory of a running process, or with "VmHWM" its peak."""
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) * 1024 / 1e6


def figure(value, unit):
    if isinstance(value, str):
        return value
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits + unit if unit in ("", "%", "x") else f"{digits} {unit}"


def report(what, value, unit="", *, at_least=None, at_most=None, beside=None):
    """Prints one row. `beside` maps peers or baselines to their figures in this unit, or to text."""
    goal = verdict = ""
    if at_least is not None or at_most is not None:
        met = value >= at_least if at_most is None else value <= at_most
        goal = f">= {figure(at_least, unit)}" if at_most is None else f"<= {figure(at_most, unit)}"
        verdict = "met" if met else "MISSED"
        verdicts.append(met)
    others = ", ".join(f"{name} {figure(other, unit)}" for name, other in (beside or {}).items())
    row = f"  {what:<56} {figure(value, unit):>13}  {goal:<16} {verdict:<6}  {others}"
    print(row.rstrip(), flush=True)
