"""For the tests and benchmarks of native frames: the C library, and reading collapsed stacks."""

import functools
import subprocess
import sys
from collections import Counter

from harness import PROGRAM, TARGETS

SOURCE = TARGETS / "native_work.c"
GAP = "<unknown native frames>"


def build_library(path, *flags, compiler="cc"):
    common = ["-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-pthread", "-fno-ipa-icf", "-w"]
    subprocess.run([compiler, *common, *flags, "-o", path, SOURCE], check=True)
    return path


@functools.cache
def best_capture():
    """Of those that give registers."""
    command = [PROGRAM, "run", "--capture", "kernel", "--python", sys.executable, "--collapsed"]
    done = subprocess.run([*command, "-o-", "-m", "this"], capture_output=True)
    return "stop" if done.returncode else "kernel"


def name_of(part):
    """Of a part such as libwork.so:shop::Cart::total:0."""
    return part.partition(":")[2].rpartition(":")[0] or part


def names(stack, *files):
    """Of the frames in files that begin so, and of the markers; with no file, of all."""
    return [name_of(part) for part in stack[1:] if not files or part.startswith((*files, "<"))]


def ours(stacks):
    """Counts by the functions of native_work.py and its library."""
    counts = Counter()
    for stack, count in stacks.items():
        found = names(stack, "native_work.py", "libwork")
        counts[tuple(name.rpartition("<locals>.")[2] for name in found)] += count
    return counts
