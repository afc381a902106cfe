"""How long a dump takes."""

import statistics

from harness import tool
from measure import ours, report, run, target


def bench_dump_locals():
    py_spy = tool("py-spy", "py-spy")
    with target("threads.py", 200, version="3.13") as process:
        rounds = [
            (ours("dump", "-l", "-p", process.pid), run(py_spy, "dump", "-l", "-p", process.pid))
            for _ in range(9)
        ]
    assert rounds[0][0].stdout.count("left = 20\n") == 200
    own_ms, peer_ms = (1000 * statistics.median(it.wall_s for it in runs) for runs in zip(*rounds))
    report(
        "dump --locals of 200 threads", own_ms, "ms", at_most=peer_ms, beside={"py-spy": peer_ms}
    )
