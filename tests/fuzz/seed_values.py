"""A random heap for each build."""

import random
import sys
from pathlib import Path

for build in range(10):
    Path(sys.argv[1], str(build)).write_bytes(bytes([build]) + random.Random(build).randbytes(1024))
