"""Programs with one fault each, and their healthy twins: faults.py NAME faulty|healthy.

The line at fault ends in a comment with the program's name.
"""

import asyncio
import gc
import json
import queue
import subprocess
import sys
import threading
import time


def ready():
    print("ready", flush=True)


async def sleeps(faulty):
    ready()
    while True:
        if faulty:
            time.sleep(0.2)  # sleeps
        await asyncio.sleep(0.02)


async def computes(faulty):
    """The twin does the same work in many quick steps."""
    ready()
    while True:
        end = time.monotonic() + 0.25
        while time.monotonic() < end:
            crunch(100_000 if faulty else 100)
            if not faulty:
                await asyncio.sleep(0)
        await asyncio.sleep(0.02)


async def saturated(faulty):
    """Each step is too short for a stall."""
    ready()
    while True:
        time.sleep(0.01)  # saturated
        await asyncio.sleep(0 if faulty else 0.04)


def crunch(size):
    return sum(number * number for number in range(size))  # computes


async def callback(faulty):
    loop = asyncio.get_running_loop()

    def poll():
        try:
            queue.Queue().get(block=faulty, timeout=0.2)  # callback
        except queue.Empty:
            loop.call_later(0.02, poll)

    loop.call_soon(poll)
    ready()
    await asyncio.Event().wait()


async def shells_out(faulty):
    ready()
    while True:
        if faulty:
            subprocess.run(["sleep", "0.2"], check=True)  # shells_out
        else:
            await asyncio.to_thread(subprocess.run, ["sleep", "0.2"], check=True)
        await asyncio.sleep(0.02)


def gil(faulty):
    def hog():
        while True:
            sum(range(100_000 if faulty else 10_000))  # gil
            if not faulty:
                time.sleep(0.1)

    def serve():
        while True:
            time.sleep(0.001 if faulty else 0.03)

    for work in (hog, serve, serve):
        threading.Thread(target=work, daemon=True).start()
    ready()
    threading.Event().wait()


def collects(faulty):
    heap = [[] for _ in range(300_000)]
    ready()
    while heap:
        gc.collect(2 if faulty else 0)  # collects
        time.sleep(0.005)


def hot_line(faulty):
    """The twin is as busy, over several lines."""
    document = [{"number": number} for number in range(300)]
    ready()
    while faulty:
        json.dumps(document, indent=1)  # hot_line
    while True:
        sum(range(500))
        sum(range(500))
        sum(range(500))
        sum(range(500))
        sum(range(500))


async def task_leak(faulty):
    """The twin's tasks come as fast, and end."""

    async def handle():
        await asyncio.sleep(1000 if faulty else 0.05)  # task_leak

    tasks = set()
    ready()
    while True:
        for _ in range(3):
            task = asyncio.create_task(handle())
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        await asyncio.sleep(0.03)


def thread_leak(faulty):
    def handle():
        threading.Event().wait(None if faulty else 0.1)  # thread_leak

    ready()
    while True:
        threading.Thread(target=handle, daemon=True).start()
        time.sleep(0.04)


async def deadlock(faulty):
    """In the twin, two tasks await the same third."""
    tasks = {}

    async def join(name):
        await tasks[name]  # deadlock

    tasks["timer"] = asyncio.create_task(asyncio.sleep(1000))
    tasks["left"] = asyncio.create_task(join("right" if faulty else "timer"), name="left")
    tasks["right"] = asyncio.create_task(join("left" if faulty else "timer"), name="right")
    await asyncio.sleep(0)
    ready()
    await asyncio.Event().wait()


def long_collection(faulty):
    """A collection lasts as long as the finalizers that it runs."""

    class Slow:
        def __del__(self):
            time.sleep(0.2 if faulty else 0.001)

    ready()
    while True:
        cycle = Slow()
        cycle.itself = cycle
        del cycle
        gc.collect(0)  # long_collection
        time.sleep(0.05)


def too_deep(faulty):
    def descend(depth):
        if depth:
            descend(depth - 1)
        ready()
        time.sleep(1000)

    sys.setrecursionlimit(10_000)
    descend(8_300 if faulty else 3_000)


def idle(faulty):
    for _ in range(4):
        threading.Thread(target=queue.Queue().get, daemon=True).start()
    ready()
    asyncio.run(asyncio.sleep(1000))


if __name__ == "__main__":
    result = globals()[sys.argv[1]](sys.argv[2] == "faulty")
    if "uvloop" in sys.argv:
        import uvloop

        uvloop.new_event_loop().run_until_complete(result)
    else:
        asyncio.run(result)
