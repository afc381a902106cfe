"""Small recordings in Tachyon's format, with every kind of record."""

import sys
from pathlib import Path

from recordings import TachyonFile

for name, order in ("little", "<"), ("big", ">"):
    file = TachyonFile(order)
    file.sample(1, [("a.py", "main", 1), ("~", "<native>", -1), ("b.py", "work", 2)], status=33)
    file.sample(2, [("_sync_coordinator.py", "main", 3), ("a.py", "wait", 4)], status=8)
    file.push(1, 3, [("~", "<GC>", -1)])
    file.pop_push(1, 2, [("b.py", "work", 3)])
    file.repeat(2, 5, gap_us=400_000, status=16)
    file.write(Path(sys.argv[1], name))
