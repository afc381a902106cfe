"""Usage: large_heap.py OBJECTS [shuffled]. Holds so many objects, of 100 bytes on average."""

import gc
import random
import sys


class Row:
    __slots__ = ("name", "tags", "weight")

    def __init__(self, number):
        self.name = str(number).ljust(250)
        self.tags = [number + 1000]
        self.weight = number + 0.5


gc.disable()
ROWS = [Row(number) for number in range(int(sys.argv[1]) // 5)]
if sys.argv[2:]:
    random.shuffle(ROWS)
print("ready", flush=True)
sys.stdin.read()
