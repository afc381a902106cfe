"""For each line of input, starts two workers in the way that the argument names, and prints their
PIDs. They wait in serve()."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def serve():
    os.write(1, b"%d\n" % os.getpid())
    time.sleep(60)


def start_workers(method):
    if method == "futures":
        executor = ProcessPoolExecutor(2)
        return executor, [executor.submit(serve) for _ in range(2)]
    workers = [multiprocessing.get_context(method).Process(target=serve) for _ in range(2)]
    for worker in workers:
        worker.start()
    return workers


if __name__ == "__main__":
    print("ready", flush=True)
    kept = [start_workers(sys.argv[1]) for _ in sys.stdin]
