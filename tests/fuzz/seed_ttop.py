"""The recording of format 1, and each of its chunks as a small file that is not compressed."""

import sys
from pathlib import Path

from harness import TARGETS, top
from recordings import FORMAT_1, chunks

folder = Path(sys.argv[1])
plain = top("replay", "--binary", "--compression=none", "-o-", FORMAT_1, text=False).stdout
start, *segments, end = chunks(plain)
(folder / "whole").write_bytes(FORMAT_1.read_bytes() + bytes(-FORMAT_1.stat().st_size % 8))
for part in segments:
    seed = plain[: start.end] + plain[part.start : part.end] + plain[end.start :]
    (folder / f"chunk-{part.start}").write_bytes(seed)
options = ["--binary", "--with-source", "--compression=none", "-o", folder / "with-source"]
top("run", *options, TARGETS / "regression.py")
