"""Lists of damage, of several lengths."""

import random
import sys
from pathlib import Path

for seed in range(8):
    Path(sys.argv[1], f"random-{seed}").write_bytes(random.Random(seed).randbytes(32 << seed))
