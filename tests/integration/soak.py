"""The live view on endless new threads, tasks and code, with exports. Usage: soak.py MINUTES

Memory and descriptors must be flat: the last third of the run is set against the middle third. The
first is for the history and the tables to fill. No sample may be cut for want of room for symbols,
and the newest must have their names.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import PROGRAM, SYSTEM, TARGETS, python
from terminal import Terminal, eventually

HISTORY_MB = 1
MOST_MB = 70 + HISTORY_MB  # two symbol tables live while one replaces the other
SLACK = 1.05  # an export's peak depends on what the history holds at that moment
VIEWS = "1234567d!"
EXPORTS = {"G": "gecko_*", "P": "perfetto_*"}


def export(terminal, folder, key):
    """Exports by key, and removes the file."""
    terminal.press(key)
    (path,) = eventually(lambda: list(folder.glob(EXPORTS[key])), terminal.screen)
    terminal.wait_for(re.escape(path.name))
    assert path.stat().st_size > 0
    path.unlink()


def usage(pid):
    """Resident megabytes, and open descriptors."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


def watch(terminal, folder, seconds):
    """Yields the usage at each view in turn, with an export after each round of them."""
    deadline = time.monotonic() + seconds
    for key in itertools.cycle(EXPORTS):
        for view in VIEWS:
            if time.monotonic() > deadline:
                return
            terminal.press(view)
            time.sleep(0.3)
            yield usage(terminal.pid)
        export(terminal, folder, key)


def soak(pid, folder, minutes):
    command = [PROGRAM, "-r", "1000", "--history", f"{HISTORY_MB}M", "--stats", "stats", pid]
    with Terminal(command, 120, 40, folder) as terminal:
        terminal.wait_for("Functions")
        peaks = []
        for third in ("first", "middle", "last"):
            megabytes, descriptors = map(max, zip(*watch(terminal, folder, minutes * 20)))
            print(f"{third} third: at most {megabytes:.1f} MB and {descriptors} descriptors")
            peaks.append((megabytes, descriptors))
        terminal.press("4")
        screen = terminal.wait_for(r"job_\d+")
        assert terminal.quit() == 0
    counters = json.loads((folder / "stats").read_text())["counters"]
    if counters["symbols_full"] or "table full" in screen:
        sys.exit(f"{counters['symbols_full']} samples were cut by a full symbol table")
    (middle_mb, middle_descriptors), (last_mb, last_descriptors) = peaks[1:]
    if last_mb > middle_mb * SLACK:
        sys.exit("memory grows")
    if last_mb > MOST_MB:
        sys.exit(f"memory is over {MOST_MB} MB")
    if last_descriptors > middle_descriptors + 4:  # a few are open for moments only
        sys.exit("descriptors grow")
    print("memory and descriptors are flat, and no sample was cut")


def main(minutes):
    sys.stdout.reconfigure(line_buffering=True)
    command = [python(SYSTEM), TARGETS / "endless.py", "900"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            with tempfile.TemporaryDirectory() as folder:
                soak(target.pid, Path(folder), minutes)
        finally:
            target.kill()


if __name__ == "__main__":
    main(float(sys.argv[1]))
