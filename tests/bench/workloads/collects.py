"""Makes cycles among many live objects.  SIGUSR1 prints the share of time since the last one that
gc.callbacks saw in the collector."""

import gc
import signal
from time import perf_counter

collecting = began = 0.0
since = perf_counter()


def report(_signal, _frame):
    global collecting, since
    print(collecting / (perf_counter() - since), flush=True)
    collecting, since = 0.0, perf_counter()


def on_collection(phase, _info):
    global collecting, began
    if phase == "start":
        began = perf_counter()
    else:
        collecting += perf_counter() - began


def cycle():
    first = []
    first.append([first])
    return first


def main():
    print("ready", flush=True)
    while True:
        kept = [cycle() for _ in range(20_000)]
        kept.clear()


signal.signal(signal.SIGUSR1, report)
gc.callbacks.append(on_collection)
main()
