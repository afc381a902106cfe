"""One thread in each state: two that fight for the GIL, one in C without it, one asleep."""

import hashlib
import json
import sys
import threading
import time


def spin():
    while True:
        pass


def digest():
    hashlib.pbkdf2_hmac("sha256", b"x", b"y", 2_000_000_000)


def sleep():
    time.sleep(999)


def handle():
    try:
        raise KeyError
    except KeyError:
        time.sleep(999)


threads = {}
for name in sys.argv[1:]:
    thread = threading.Thread(target=globals()[name.rstrip("12")], name=name, daemon=True)
    thread.start()
    threads[name] = thread.native_id
time.sleep(0.05)
print(json.dumps(threads), flush=True)
sys.stdin.read()
