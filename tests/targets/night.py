"""A quiet threaded worker. Each line on standard input names an episode to have."""

import ctypes
import sys
import threading
import time

accounts = threading.Lock()


def serve():
    while True:
        time.sleep(0.01)


def rebuild_index():
    end = time.monotonic() + 1.3
    while time.monotonic() < end:
        sorted(str(number) for number in range(2000))


def validate():
    ctypes.PyDLL(None).usleep(1_200_000)  # like a runaway regular expression, it keeps the GIL


def transfer():
    with accounts:
        pass


def audit():
    threads = [threading.Thread(target=transfer) for _ in range(6)]
    with accounts:
        for thread in threads:
            thread.start()
        time.sleep(1.5)


threading.Thread(target=serve, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    time.sleep(1.2)
    globals()[line.strip()]()
    print("done", flush=True)
