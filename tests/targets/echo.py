"""Answers each line of its input with the same line, beside a thread that works in short bursts."""

import sys
import threading
import time


def work():
    while True:
        sum(range(10_000))
        time.sleep(0.0005)


threading.Thread(target=work, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    print(line, end="", flush=True)
