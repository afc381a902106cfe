"""Keeps an event loop busy in one way. Usage: loop_work.py WAY [uvloop]"""

import asyncio
import socket
import sys
import time


def ready():
    print("ready", flush=True)


def block():
    ready()
    time.sleep(3600)


def spin(seconds):
    start = time.perf_counter()
    while (now := time.perf_counter()) < start + seconds:
        pass
    return now - start


async def blocker():
    block()


async def middle():
    await asyncio.gather(asyncio.create_task(blocker(), name="leaf"))


async def blocked():
    await asyncio.create_task(middle(), name="middle")


async def eager():
    asyncio.Task(blocker(), loop=asyncio.get_running_loop(), name="leaf", eager_start=True)


async def python_task():
    await asyncio.tasks._PyTask(blocker(), name="leaf")


async def callback():
    asyncio.get_running_loop().call_later(0.01, block)
    await asyncio.sleep(3600)


async def idle():
    asyncio.get_running_loop().call_soon(ready)
    await asyncio.sleep(3600)


async def quick_steps():
    """Never idle, always at the same line, and never stalled."""
    ready()
    while True:
        time.sleep(0.005)
        await asyncio.sleep(0)


async def quick_reads():
    """Likewise, in one handle that the loop runs again and again."""
    near, far = socket.socketpair()
    far.send(b"never read")
    asyncio.get_running_loop().add_reader(near, lambda: time.sleep(0.005))
    await idle()


spent = {"heavy": 0, "light": 0}


async def heavy():
    while True:
        spent["heavy"] += spin(0.0015)
        await asyncio.sleep(0)


async def light():
    while True:
        spent["light"] += spin(0.0005)
        await asyncio.sleep(0)


def report():
    if not sys.stdin.readline():
        sys.exit()
    print(spent["heavy"] / sum(spent.values()), flush=True)


async def shares():
    """Answers a line of input with the share that `heavy` has really had."""
    tasks = [asyncio.create_task(work(), name=work.__name__) for work in (heavy, light)]
    asyncio.get_running_loop().add_reader(sys.stdin, report)
    ready()
    await asyncio.gather(*tasks)


async def inner_a():
    await asyncio.sleep(0)


async def inner_b():
    await asyncio.sleep(0)


async def outer_a():
    await inner_a()
    await inner_a()


async def outer_b():
    await inner_b()
    await inner_b()


async def spawner(work):
    while True:
        await asyncio.gather(*(asyncio.create_task(work(), name=work.__name__) for _ in range(20)))


async def churn():
    """Tasks come and go as fast as they can, at the same few addresses, beside 200 that stay."""
    tasks = [asyncio.create_task(asyncio.sleep(3600), name="parked") for _ in range(200)]
    for work in outer_a, outer_b:
        tasks.append(asyncio.create_task(spawner(work), name=f"spawner of {work.__name__}"))
    ready()
    await asyncio.gather(*tasks)


async def main():
    asyncio.current_task().set_name("main")
    await globals()[sys.argv[1]]()


__import__(sys.argv[2] if len(sys.argv) > 2 else "asyncio").run(main())
