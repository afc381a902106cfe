"""A collection that sleeps in a finalizer, while another thread has the GIL."""

import gc
import threading
import time


class Cycle:
    def __del__(self):
        print(bystander.native_id, flush=True)
        time.sleep(999)


def stand_by():
    while True:
        sum(range(10_000))
        time.sleep(0.001)


def collect():
    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    gc.collect()


bystander = threading.Thread(target=stand_by, daemon=True)
bystander.start()
collect()
