"""Never runs out of new threads, new tasks and new code, while holding few of any at once.

Usage: endless.py [PADDING]   Padded names fill a table of names sooner.
"""

import asyncio
import itertools
import sys
import threading
import time

PADDING = "_" * int(sys.argv[1]) if sys.argv[1:] else ""


async def job():
    sum(range(5000))
    await asyncio.sleep(0.05)


def step(steps):
    return steps.pop()(steps) if steps else time.sleep(0.004)


def renamed(function, n):
    name = f"{function.__name__}_{n}{PADDING}"
    code = function.__code__.replace(co_name=name, co_qualname=name, co_filename=f"{name}.py")
    return type(function)(code, globals())


async def main():
    print("ready", flush=True)
    tasks = set()
    numbers = itertools.count()
    for n in numbers:
        steps = [renamed(step, next(numbers)) for _ in range(5)]
        threading.Thread(target=step, args=(steps,), name=f"worker-{n}").start()
        task = asyncio.create_task(renamed(job, n)(), name=f"job-{n}")
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        await asyncio.sleep(0.003)


asyncio.run(main())
