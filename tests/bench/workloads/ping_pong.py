"""Two processes on one CPU pass a byte through pipes, which switches context at each pass.
SIGUSR1 prints the switches a second since the last one, in millions."""

import os
import signal
from time import perf_counter

passes, since = 0, perf_counter()


def report(_signal, _frame):
    global passes, since
    print(2 * passes / (perf_counter() - since) / 1e6, flush=True)
    passes, since = 0, perf_counter()


def serve(incoming, outgoing):
    global passes
    while os.read(incoming, 1):
        os.write(outgoing, b"x")
        passes += 1


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
there, back = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(there[1])
    serve(there[0], back[1])
    os._exit(0)
signal.signal(signal.SIGUSR1, report)
print("ready", flush=True)
os.write(there[1], b"x")
serve(back[0], there[1])
