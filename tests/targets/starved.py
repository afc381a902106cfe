"""Threads that need no GIL, confined to one CPU. It prints their ids. Usage: starved.py COUNT"""

import hashlib
import json
import os
import sys
import threading


def work():
    hashlib.pbkdf2_hmac("sha256", b"x", b"y", 2_000_000_000)


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
threads = [threading.Thread(target=work, daemon=True) for _ in range(int(sys.argv[1]))]
for thread in threads:
    thread.start()
print(json.dumps([thread.native_id for thread in threads]), flush=True)
sys.stdin.read()
