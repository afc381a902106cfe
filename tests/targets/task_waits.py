"""A task in every kind of wait. It prints, by task name, what each should be said to wait for."""

import asyncio
import inspect
import json
import socket
import threading

expected = {}
tasks = []
never = threading.Event()


def spawn(name, coroutine, **facts):
    expected[name] = facts
    tasks.append(asyncio.create_task(coroutine, name=name))


class Service:
    def __init__(self):
        self.lock, self.changed = asyncio.Lock(), asyncio.Condition()
        self.closed, self.slots = asyncio.Event(), asyncio.Semaphore(0)
        self.inbox = asyncio.Queue()
        self.workers = []

    async def hold(self):
        self.line = inspect.currentframe().f_lineno + 1
        async with self.lock:
            await self.closed.wait()

    async def enter(self):
        async with self.lock:
            pass

    async def watch(self):
        async with self.changed:
            await self.changed.wait()

    async def take_slot(self):
        await self.slots.acquire()

    async def consume(self):
        await self.inbox.get()

    def work(self):
        self.workers.append(threading.get_native_id())
        never.wait()

    async def in_thread(self):
        await asyncio.to_thread(self.work)

    async def in_executor(self):
        await asyncio.get_running_loop().run_in_executor(None, self.work)


async def query(address):
    reader, _writer = await asyncio.open_connection(*address)
    await reader.readline()


async def main():
    service = Service()
    spawn("holder", service.hold(), kind="event", on="self.closed")
    await asyncio.sleep(0)
    spawn("lock", service.enter(), kind="lock", on="self.lock", task="holder", line=service.line)
    spawn("condition", service.watch(), kind="condition", on="self.changed")
    spawn("semaphore", service.take_slot(), kind="semaphore", on="self.slots")
    spawn("queue", service.consume(), kind="queue", on="self.inbox", idle=True)
    spawn("sleep", asyncio.sleep(900), kind="sleep")
    for count, call in enumerate([service.in_thread, service.in_executor]):
        spawn(call.__name__, call(), kind="future")
        while len(service.workers) == count:
            await asyncio.sleep(0.001)
        expected[call.__name__]["held_by"] = service.workers[count]
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    spawn("stream", query(address), kind="socket", on="{}:{}".format(*address), idle=False)
    print(json.dumps(expected), flush=True)
    await asyncio.sleep(900)


asyncio.run(main())
