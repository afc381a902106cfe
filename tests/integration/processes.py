"""For the tests of attaching: starting whole families of processes, and a profiler beside them."""

import json
import os
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import PROGRAM, TARGETS, missing, parse_collapsed, top
from terminal import PATIENCE_SECONDS, eventually

WAITING_ROOM = TARGETS / "waiting_room.py"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def need(name):
    return shutil.which(name) or missing(name)


@contextmanager
def family(*command, patience_seconds=2 * PATIENCE_SECONDS, **options):
    """Runs a command in a session of its own, and afterwards kills all that it started."""
    options = {**PIPES, "start_new_session": True, **options}
    with subprocess.Popen(list(map(str, command)), **options) as leader:

        def kill_all():
            with suppress(ProcessLookupError):
                os.killpg(leader.pid, signal.SIGKILL)

        watchdog = threading.Timer(patience_seconds, kill_all)  # no read of its output can hang
        watchdog.start()
        try:
            yield leader
        finally:
            watchdog.cancel()
            kill_all()


def facts(process):
    """What waiting_room.py says of itself."""
    return json.loads(process.stdout.readline())


def tell(process, line=""):
    process.stdin.write(line + "\n")
    process.stdin.flush()


def dump(pid, *options):
    return json.loads(top("dump", "--json", *options, pid).stdout)


def functions(owner):
    return [frame["function"] for frame in owner["frames"]]


def assert_is_waiting_room(dumped, known):
    assert dumped["version"].rstrip("t") == known["version"]
    main, usher = dumped["threads"]
    assert (main["tid"], main["name"]) == (dumped["pid"], "MainThread")
    assert "wait_in_main" in functions(main)
    assert usher["name"] == "usher"
    assert "wait_in_thread" in functions(usher)


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def function_names(stacks, prefix=None):
    """Of all the collapsed stacks, or of those whose first part is `prefix`."""
    chosen = [stack for stack in stacks if prefix in (None, stack[0])]
    return {part.split(":")[1] for stack in chosen for part in stack if part.count(":") == 2}


class Profiler:
    """`attach --binary`, whose recording can be read while it grows."""

    def __init__(self, folder, pid, *options):
        self.path = folder / "growing.ttop"
        self.stats_path = folder / "stats.json"
        command = ["attach", "--binary", "-o", self.path, "--stats", self.stats_path, "-r", 200]
        command = [PROGRAM, *map(str, [*command, *options, pid])]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def __enter__(self):
        eventually(self.path.exists)
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.kill()

    def stacks(self):
        command = [PROGRAM, "replay", "--collapsed", "-o-", self.path]
        return parse_collapsed(subprocess.run(command, capture_output=True, text=True).stdout)

    def wait_for(self, function, *pids):
        def seen():
            stacks = self.stacks()
            prefixes = [f"pid:{pid}" for pid in pids] or [None]
            return all(function in function_names(stacks, prefix) for prefix in prefixes)

        eventually(seen, lambda: f"{function} is not in all of {pids}: {self.stacks()}")

    def finish(self, interrupt=True, status=0):
        """Returns its standard error."""
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        errors = self.process.communicate(timeout=30)[1]
        assert self.process.returncode == status, errors
        return errors

    def stats(self):
        return json.loads(self.stats_path.read_text())
