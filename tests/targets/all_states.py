"""Something for every mode and format: threads, tasks, an exception, and a loop that stalls.

Usage: all_states.py [SECONDS]
"""

import asyncio
import sys
import threading
import time


def parked_thread():
    threading.Event().wait()


def crunch_numbers(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        try:
            raise ValueError
        except ValueError:
            sum(range(3000))


async def busy_task(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        crunch_numbers(0.15)
        await asyncio.sleep(0)


async def waiting_task():
    await asyncio.Event().wait()


async def main(seconds):
    waiting = asyncio.create_task(waiting_task(), name="waiter")
    await asyncio.sleep(0)
    print("ready", flush=True)
    await asyncio.create_task(busy_task(seconds), name="cruncher")
    waiting.cancel()


threading.Thread(target=parked_thread, name="parked", daemon=True).start()
asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 600))
