"""Parks tasks in every way that asyncio has, then prints what it knows of them as one line of JSON.

Usage: awaits.py c|python|uvloop. With `python`, the tasks are written in Python.
A task's name ends with its waiters' names, which 3.14 and later confirm: "child<parent,other".
"""

import asyncio
import functools
import gc
import json
import sys
import threading
import types

flavour = sys.argv[1]
kept = []


def spawn(coroutine, name, create=asyncio.create_task):
    kept.append(create(coroutine, name=name))
    return kept[-1]


async def park():
    await asyncio.sleep(3600)


async def wait_on(awaitable):
    await awaitable


async def direct():
    await spawn(park(), "child<direct")


async def gather():
    await asyncio.gather(spawn(park(), "a<gather"), spawn(park(), "b<gather"))


async def nested():
    inner = asyncio.gather(spawn(park(), "a<nested"), asyncio.shield(spawn(park(), "b<nested")))
    await asyncio.gather(inner, spawn(park(), "c<nested"))


async def wait():
    await asyncio.wait([spawn(park(), "a<wait"), spawn(park(), "b<wait")], timeout=3600)


async def wait_for():
    await asyncio.wait_for(spawn(park(), "child<wait_for"), 3600)


async def shield():
    child = spawn(park(), "child<shield")
    child.add_done_callback(print)
    await asyncio.shield(child)


async def group():
    async with asyncio.TaskGroup() as tasks:
        spawn(park(), "a<group", tasks.create_task)
        spawn(park(), "b<group", tasks.create_task)


async def bystander():
    """Its future is in a callback of another task, for which it does not wait."""
    future = asyncio.get_running_loop().create_future()
    spawn(park(), "unrelated").add_done_callback(lambda _: print(future))
    await future


async def numbers():
    try:
        yield 1
        await park()
    finally:
        await park()


async def async_for():
    async for _ in numbers():
        pass


async def async_close():
    generator = numbers()
    await generator.__anext__()
    await generator.aclose()


class Manager:
    def __init__(self, parks_in):
        self.parks_in = parks_in

    async def __aenter__(self):
        if self.parks_in == "enter":
            await park()

    async def __aexit__(self, *error):
        await park()


async def async_with(parks_in):
    async with Manager(parks_in):
        pass


class Awaitable:
    def __await__(self):
        yield from park().__await__()


@types.coroutine
def bare_yield():
    """Its last local is a generator that it does not delegate to."""
    future = asyncio.get_running_loop().create_future()
    future._asyncio_future_blocking = True
    idle = (n for n in range(3))
    next(idle)
    yield future


class Subclass(asyncio.Task):
    def __init__(self, coroutine, name):
        self.extra = 1
        super().__init__(coroutine, name=name)


async def eager():
    loop = asyncio.get_running_loop()
    await spawn(park(), "child<eager", functools.partial(asyncio.Task, loop=loop, eager_start=True))


async def main():
    for function in direct, gather, nested, wait, wait_for, shield, bystander:
        spawn(function(), function.__name__)
    for coroutine in async_for(), async_close(), async_with("enter"), async_with("exit"):
        spawn(coroutine, f"{coroutine.__name__}-{len(kept)}")
    spawn(wait_on(Awaitable()), "awaitable")
    spawn(wait_on(bare_yield()), "bare_yield")
    shared = spawn(park(), "shared<first,second")
    spawn(wait_on(shared), "first")
    spawn(wait_on(shared), "second")
    spawn(park(), "subclass", Subclass)
    kept.append(asyncio.create_task(park()))
    spawn(asyncio.sleep(0), "finished")
    if hasattr(asyncio, "TaskGroup"):
        spawn(group(), "group")
    if hasattr(asyncio, "eager_task_factory") and flavour != "python":
        spawn(eager(), "eager")
    await settle()


async def other():
    spawn(park(), "elsewhere")
    await settle()


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(settled.release)
    await asyncio.get_running_loop().create_future()


def chain(awaited):
    frames = []
    while awaited is not None:
        for prefix, link in ("cr", "cr_await"), ("ag", "ag_await"), ("gi", "gi_yieldfrom"):
            if hasattr(awaited, link):
                frame = getattr(awaited, f"{prefix}_frame")
                name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
                frames.append([name, frame.f_code.co_filename, frame.f_lineno])
                awaited = getattr(awaited, link)
                break
        else:
            is_wrapper = type(awaited).__name__.startswith(("async_generator_a", "coroutine_w"))
            awaited = gc.get_referents(awaited)[0] if is_wrapper else None
    return frames


def describe(task, tid):
    name = task.get_name()
    waiters = sorted(name.split("<")[1].split(",")) if "<" in name else []
    frames = chain(task.get_coro())
    if hasattr(asyncio, "capture_call_graph") and flavour != "python":
        graph = asyncio.capture_call_graph(task)
        assert waiters == sorted(waiter.future.get_name() for waiter in graph.awaited_by), name
        lines = [entry.frame.f_lineno for entry in reversed(graph.call_stack)]
        assert lines == [line for _, _, line in frames[: len(lines)]], name
    return {"name": name, "tid": tid, "waiters": waiters, "frames": frames}


def tasks_of(loop):
    """In free-threaded 3.14.0, all_tasks() misses another thread's eager task."""
    return asyncio.all_tasks(loop) | {it for it in kept if it.get_loop() is loop and not it.done()}


def python_task(loop, coroutine, **options):
    return asyncio.tasks._PyTask(coroutine, loop=loop, **options)


def start(function):
    loop = __import__("uvloop" if flavour == "uvloop" else "asyncio").new_event_loop()
    if flavour == "python":
        loop.set_task_factory(python_task)
    spawn(function(), function.__name__, loop.create_task)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    assert settled.acquire(timeout=30)
    return loop, thread.native_id


if flavour == "python" and hasattr(asyncio, "capture_call_graph"):
    asyncio.current_task = asyncio.tasks.current_task = asyncio.tasks._py_current_task
    c_tasks = asyncio.all_tasks
    asyncio.all_tasks = lambda loop: c_tasks(loop) | asyncio.tasks._py_all_tasks(loop)
settled = threading.Semaphore(0)
loops = [start(main), start(other)]
stopped = asyncio.new_event_loop()
spawn(park(), "not started", stopped.create_task)
loops.append((stopped, None))
tasks = [describe(task, tid) for loop, tid in loops for task in tasks_of(loop)]
print(json.dumps(tasks), flush=True)
sys.stdin.read()
