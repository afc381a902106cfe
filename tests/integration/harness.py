"""What every integration test needs: the program, the interpreters, and targets to sample."""

import functools
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
TARGETS = TESTS / "targets"
WORKLOADS = TESTS / "bench" / "workloads"
PROGRAM = Path(os.environ.get("TACHYON_TOP", ROOT / "build" / "tachyon-top")).resolve()
BUILD = PROGRAM.parent
# Sanitizers cannot run under a cap on memory or with a preloaded library. This build has none.
PLAIN_PROGRAM = BUILD.parent / PROGRAM.name if BUILD.name.endswith("sanitized") else PROGRAM
CACHE = Path(
    os.environ.get("TACHYON_TOP_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tachyon-top")
)

SYSTEM = "system"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15", SYSTEM]
# Those are the newest patch releases, and structures move between patches.
FIRST_PATCHES = [re.sub("t?$", r".0\g<0>", it, count=1) for it in VERSIONS if it != SYSTEM]
MUSL = "musl"


def missing(what):
    """Leaves a test out on a developer's machine, and fails it in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def tool(environment, name):
    """A program from one of the environments that `bootstrap` puts in the cache."""
    path = CACHE / "envs" / environment / "bin" / name
    if not path.exists():
        missing(f"{name} ({environment})")
    return str(path)


@functools.cache
def musl_python():
    path = PLAIN_PROGRAM.parent / "tests" / "musl" / "python3"
    if not shutil.which("musl-gcc"):
        missing("musl-gcc")
    subprocess.run([TESTS / "link-musl-python", path.parent], check=True)
    return str(path)


def python(version=SYSTEM):
    if version == MUSL:
        return musl_python()
    return "/usr/bin/python3" if version == SYSTEM else tool(version, "python")


def minor(version):
    if version in (SYSTEM, MUSL):
        code = "import sys; print(sys.version_info.minor)"
        return int(subprocess.check_output([python(), "-c", code]))
    return int(version.rstrip("t").split(".")[1])


def top(*arguments, status=0, **options):
    """Runs tachyon-top to its end and checks its exit status."""
    options = {"text": True, "timeout": 60, "stdin": subprocess.DEVNULL, **options}
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == status, done.stderr
    return done


def parse_collapsed(text):
    """Counts by stack, where a stack is a tuple of its parts: ("tid:7", "a.py:main:3", ...)."""
    stacks = Counter()
    for line in text.splitlines():
        stack, count = re.fullmatch(r"(.*) (\d+)", line).groups()
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def collapsed(pid, *options, seconds=0.3):
    return parse_collapsed(top("attach", "--collapsed", "-o-", "-d", seconds, *options, pid).stdout)
