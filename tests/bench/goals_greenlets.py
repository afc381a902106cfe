"""What a census of greenlets costs."""

from goals_asyncio import sample
from harness import WORKLOADS
from measure import report, target

VERSION = "tasks-3.14"


def later_census_ms(*workload):
    """The first census searches the heap, so it is taken out."""
    with target(WORKLOADS / workload[0], *workload[1:], version=VERSION) as process:
        short, long = (sample(process.pid, seconds)[1]["counters"] for seconds in (0.2, 9))
    first_ms = short["census_ns"] / short["censuses"] / 1e6
    if long["censuses"] == short["censuses"]:
        return first_ms, first_ms
    later_ns = (long["census_ns"] - short["census_ns"]) / (long["censuses"] - short["censuses"])
    return first_ms, later_ns / 1e6


def bench_greenlet_census():
    """A census of 10,000 greenlets, beside one of 10,000 asyncio tasks and with a larger heap"""
    _, tasks_ms = later_census_ms("tasks.py", 10_000)
    first_ms, greenlets_ms = later_census_ms("greenlets.py", 10_000)
    large_first_ms, large_ms = later_census_ms("greenlets.py", 10_000, 200)
    report("asyncio's tasks", tasks_ms, "ms")
    report("greenlets", greenlets_ms, "ms", at_most=2 * tasks_ms)
    report("greenlets: the first", first_ms, "ms")
    report("with 200 MB more", large_ms, "ms", at_most=1.25 * greenlets_ms)
    report("with 200 MB more: the first", large_first_ms, "ms")
