"""The memory around a task and around a WeakSet, as each of several interpreters lays it out."""

import asyncio
import ctypes
import gc
import struct
import subprocess
import sys
import types
import weakref
from pathlib import Path

BUILDS = {"3.9": 0, "3.11": 2, "3.12": 3, "3.15": 6, "3.14t": 8}  # columns of the layout table
HEADER = object.__basicsize__
NOT_FOLLOWED = (type, types.ModuleType, asyncio.AbstractEventLoop)


def word(address):
    return ctypes.c_uint64.from_address(address).value


def parts_of(thing):
    if isinstance(thing, type):
        return [thing.__base__]
    if isinstance(thing, types.CodeType):
        names = "name", "qualname", "filename", "linetable" if sys.version_info[1] > 9 else "lnotab"
        return [getattr(thing, f"co_{name}", None) for name in (*names, "code")]
    if isinstance(thing, dict):
        return [] if "__name__" in thing else [*thing, *thing.values()]
    return [] if isinstance(thing, NOT_FOLLOWED) else gc.get_referents(thing)


def spans_of(thing):
    yield id(thing) - 32, 32 + max(type(thing).__sizeof__(thing), 64)
    if isinstance(thing, type):
        yield word(id(thing) + HEADER + 8), 32
    if isinstance(thing, dict) and "__name__" not in thing:
        yield word(id(thing) + HEADER + 16), 512
    if isinstance(thing, list):
        yield word(id(thing) + HEADER + 8), 8 * len(thing)


def image(build, root):
    things, pending = {}, [root]
    while pending and len(things) < 150:
        thing = pending.pop(0)
        if id(thing) not in things:
            things[id(thing)] = thing
            pending += [type(thing), *parts_of(thing)]
    pieces = [struct.pack("<BQ", build, id(root))]
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for address, size in (span for thing in things.values() for span in spans_of(thing)):
            try:
                memory.seek(address)
                content = memory.read(min(size, 1024))
            except OSError:
                continue
            pieces.append(struct.pack("<QI", address, len(content)) + content)
    return b"".join(pieces)


async def parent(child):
    await asyncio.gather(child)


async def write(folder, build):
    child = asyncio.create_task(asyncio.sleep(3600), name="任务")
    waiter = asyncio.create_task(parent(child))
    await asyncio.sleep(0)
    tasks = weakref.WeakSet([waiter])
    vars(tasks)
    for name, root in ("task", child), ("set", tasks):
        (folder / f"{name}-{build}").write_bytes(image(build, root))


if len(sys.argv) > 2:
    asyncio.run(write(Path(sys.argv[1]), int(sys.argv[2])))
else:
    from harness import CACHE

    for version, column in BUILDS.items():
        interpreter = CACHE / "envs" / version / "bin" / "python"
        if interpreter.exists():
            subprocess.run([interpreter, __file__, sys.argv[1], str(column)], check=True)
