"""Handles requests over a large heap, and leaks a little of each. For each line of input it prints
the requests that it handled a second since the last. With `traced`, tracemalloc is on."""

import gc
import json
import select
import sys
import time
import tracemalloc

HELD = [[str(number)] for number in range(1_000_000)]
gc.freeze()
SEEN = []
if sys.argv[1:]:
    tracemalloc.start()
print("ready", flush=True)
count, since = 0, time.perf_counter()
while True:
    for _ in range(100):
        message = json.loads(json.dumps({"body": "x" * 100, "items": list(range(300, 400))}))
        SEEN.append(message["body"])
    count += 100
    if select.select([sys.stdin], [], [], 0)[0]:
        if not sys.stdin.readline():
            break
        print(count / (time.perf_counter() - since), flush=True)
        count, since = 0, time.perf_counter()
