"""How soon the live view names the line at fault."""

import time

from harness import PROGRAM, TARGETS
from measure import report, target
from terminal import Terminal
from test_findings import SENTENCES, line_of


def bench_findings():
    """From starting the live view to a finding that names the line"""
    for fault in SENTENCES:
        with target(TARGETS / "faults.py", fault, "faulty") as process:
            start = time.perf_counter()
            with Terminal([PROGRAM, process.pid], columns=200) as terminal:
                terminal.wait_for(rf"\(faults\.py:{line_of(fault)}\)")
                report(f"faults.py {fault}", time.perf_counter() - start, "s", at_most=10)
