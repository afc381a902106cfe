"""A tree of tasks under trio, or under anyio on either back end, whose loop `block` then holds.

Prints each task's parent, and under trio its frames, as the library itself has them.
"""

import json
import socket
import sys

WAY = sys.argv[1]


def frames_of(task):
    return [
        [getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename, line]
        for frame, line in task.iter_await_frames()
    ]


def block(tasks):
    print(json.dumps(tasks), flush=True)
    sys.stdin.read()


def trio_tree(task, parent, tasks):
    tasks[task.name] = {"parent": parent, "frames": frames_of(task)}
    for nursery in task.child_nurseries:
        for child in nursery.child_tasks:
            trio_tree(child, task.name, tasks)
    return tasks


async def trio_blocker(peer):
    await trio.sleep(0.01)
    tasks = trio_tree(trio.lowlevel.current_root_task(), None, {})
    tasks["socket"]["peer"] = peer
    block(tasks)


async def trio_branch():
    lock = trio.Lock()
    async with lock, trio.open_nursery() as nursery:
        nursery.start_soon(lock.acquire, name="lock")
        nursery.start_soon(trio.Event().wait, name="event")
        nursery.start_soon(trio.Semaphore(0).acquire, name="semaphore")


async def trio_main():
    listener = socket.create_server(("127.0.0.1", 0))
    stream = await trio.open_tcp_stream(*listener.getsockname())
    _send, receive = trio.open_memory_channel(0)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio_branch, name="branch")
        nursery.start_soon(trio.sleep, 999, name="sleep")
        nursery.start_soon(receive.receive, name="queue")
        nursery.start_soon(stream.receive_some, name="socket")
        nursery.start_soon(trio_blocker, "{}:{}".format(*listener.getsockname()), name="blocker")


async def anyio_blocker():
    await anyio.sleep(0.01)
    names = {task.id: task.name for task in anyio.get_running_tasks()}
    parents = {task.name: names.get(task.parent_id) for task in anyio.get_running_tasks()}
    block({name: {"parent": parents[name]} for name in ("branch", "leaf", "blocker")})


async def anyio_branch():
    async with anyio.create_task_group() as group:
        group.start_soon(anyio.sleep, 999, name="leaf")
        group.start_soon(anyio_blocker, name="blocker")


async def anyio_main():
    async with anyio.create_task_group() as group:
        group.start_soon(anyio_branch, name="branch")
        await anyio.sleep(999)


if WAY == "trio":
    import trio

    trio.run(trio_main)
else:
    import anyio

    anyio.run(anyio_main, backend=WAY.removeprefix("anyio-"))
