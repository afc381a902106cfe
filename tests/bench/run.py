"""Runs the benchmarks: all of them, or those named, by function (truth) or by file (capture).

A missed goal is a result. Only a benchmark that could not run makes the exit status 1.
"""

import importlib
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

import measure
import pytest


def benchmarks():
    for path in sorted(Path(__file__).parent.glob("goals_*.py")):
        for name, function in vars(importlib.import_module(path.stem)).items():
            if name.startswith("bench_"):
                yield path.stem.removeprefix("goals_"), name.removeprefix("bench_"), function


def ran(function):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            function()
        except (Exception, pytest.skip.Exception, pytest.fail.Exception):
            traceback.print_exc()
            return False
        finally:
            os.chdir("/")
    return True


def main(chosen):
    known = list(benchmarks())
    names = {word for part, name, _ in known for word in (part, name)}
    if unknown := set(chosen) - names:
        sys.exit(f"no benchmark {' '.join(unknown)}: choose from {' '.join(sorted(names))}")
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs")
    start = time.monotonic()
    failed = []
    for part, name, function in known:
        if not chosen or part in chosen or name in chosen:
            summary = (function.__doc__ or "").partition("\n")[0]
            print(f"\n{part}/{name}: {summary}", flush=True)
            if not ran(function):
                failed.append(name)
    minutes = (time.monotonic() - start) / 60
    print(f"\n{sum(measure.verdicts)} of {len(measure.verdicts)} goals met, in {minutes:.1f} min")
    if failed:
        sys.exit(f"could not run: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
