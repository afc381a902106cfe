"""COUNT of gevent's greenlets parked on a queue, beside a busy one and MEGABYTES of other objects.
Usage: greenlets.py COUNT [MEGABYTES]"""

import sys

import gevent
import gevent.queue

queue = gevent.queue.Queue()
ballast = [{"n": n} for n in range(int((sys.argv[2:] or [0])[0]) * 4400)]


def next_job():
    return queue.get()


def consumer():
    next_job()


consumers = [gevent.spawn(consumer) for _ in range(int(sys.argv[1]))]
while not consumers[-1].gr_frame:
    gevent.sleep(0.01)
print("ready", flush=True)
while True:
    sum(range(50_000))
    gevent.sleep(0)
