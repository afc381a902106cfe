"""Time on a CPU agrees with the kernel's accounts; waiting for one is not CPU time."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import WORKLOADS, parse_collapsed, top
from privileges import quota

METHODS = ["kernel", "preempt", "passive"]


def shares(pid, tids, folder, method):
    """For each thread, the share of the time on a CPU that we report, and that the kernel does."""

    def accounts():
        files = (Path(f"/proc/{pid}/task/{tid}/schedstat") for tid in tids)
        return time.monotonic_ns(), [int(it.read_text().split()[0]) for it in files]

    # The accounts cover the sampled seconds alone, however long the profiler takes to exit.
    options = ["--binary", "-o", folder / "run", "--capture", method, "-d", 2]
    with ThreadPoolExecutor() as pool:
        start_ns, before = accounts()
        recording = pool.submit(top, "attach", *options, pid)
        time.sleep(2)
        end_ns, after = accounts()
        recording.result()
    counts = {}
    for mode in ("cpu", "wall"):
        counts[mode] = Counter()
        text = top("replay", "--collapsed", "-o-", "--mode", mode, folder / "run").stdout
        for stack, count in parse_collapsed(text).items():
            counts[mode][int(stack[0].removeprefix("tid:"))] += count
    ours = [counts["cpu"][tid] / counts["wall"][tid] for tid in tids]
    return ours, [(b - a) / (end_ns - start_ns) for a, b in zip(before, after)]


@pytest.mark.alone
@pytest.mark.parametrize("method", METHODS)
def test_threads_that_share_one_cpu(start, tmp_path, method):
    target = start("starved.py", 4)
    ours, kernels = shares(target.pid, json.loads(target.ready), tmp_path, method)
    assert ours == pytest.approx(kernels, abs=0.04)
    assert sum(ours) == pytest.approx(sum(kernels), abs=0.06)


@pytest.mark.alone
@pytest.mark.parametrize("method", METHODS)
def test_a_thread_under_a_quota(start, tmp_path, method):
    with quota(30) as limited:
        target = start(WORKLOADS / "steady.py", wrapper=limited)
        ours, kernels = shares(target.pid, [target.pid], tmp_path, method)
        target.kill()
    assert ours == pytest.approx(kernels, abs=0.03)
