"""Commands to put first, so that a program runs with less than root has."""

import os
from contextlib import contextmanager
from pathlib import Path

from harness import TARGETS, missing
from terminal import eventually

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
NO_BPF_CAPABILITY = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", "--inh-caps=-all"]
NO_BPF_CALL = ["/usr/bin/python3", TARGETS / "without_bpf.py"]


@contextmanager
def quota(percent):
    """To run in a cgroup that has this share of a CPU."""
    if os.geteuid() != 0:
        missing("root")
    unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    group = Path("/sys/fs/cgroup", "" if unified else "cpu", f"tachyon-top-test-{os.getpid()}")
    group.mkdir()
    try:
        limit = f"{percent * 1000}"
        (group / ("cpu.max" if unified else "cpu.cfs_quota_us")).write_text(limit)
        yield ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        eventually(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
