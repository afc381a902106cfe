"""Works, and waits in a call that any stop would interrupt. On SIGUSR1, says what it noticed."""

import ctypes
import json
import os
import signal
import threading

libc = ctypes.CDLL(None, use_errno=True)
noticed = {"interrupted": 0, "signals": 0}


def wait():
    events = ctypes.create_string_buffer(64)
    poller = libc.epoll_create1(0)
    while libc.epoll_wait(poller, events, 1, -1) < 0:
        noticed["interrupted"] += 1


def count(_signal, _frame):
    noticed["signals"] += 1
    os.write(1, b"\n")


signal.signal(signal.SIGUSR2, count)
signal.signal(signal.SIGUSR1, lambda *_: print(json.dumps(noticed), flush=True))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
threading.Thread(target=wait, daemon=True).start()
signal.pthread_sigmask(signal.SIG_SETMASK, [])
print("ready", flush=True)
while True:
    pass
