"""A service with one of everything that the screen shows. Tests find its lines by their comments."""

import asyncio
import threading
import time

IDLERS = 30
CONSUMERS = 1200


def crunch(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        sum(range(20_000))  # hot


def grind():
    while True:
        crunch(0.01)  # calls crunch
        time.sleep(0.03)


def idle():
    time.sleep(3600)  # idles


def slow_query():
    time.sleep(0.2)  # blocks


async def handler():
    while True:
        await asyncio.sleep(0.15)
        slow_query()  # calls slow_query


async def consume(queue):
    await queue.get()  # waits


async def pool():
    queue = asyncio.Queue()
    names = (f"consumer-{number}" for number in range(CONSUMERS))
    await asyncio.gather(*(asyncio.create_task(consume(queue), name=name) for name in names))


async def main():
    for number in range(IDLERS):
        threading.Thread(target=idle, name=f"idler-{number}", daemon=True).start()
    threading.Thread(target=grind, name="grinder", daemon=True).start()
    tasks = [asyncio.create_task(job(), name=job.__name__) for job in (pool, handler)]
    await asyncio.sleep(0.05)
    print("ready", flush=True)
    await asyncio.gather(*tasks)


asyncio.run(main())
