"""Tasks with odd names, deep chains and cycles. Prints the names as one line of JSON."""

import asyncio
import json
import sys


class Text(str):
    def __str__(self):
        return self


NAMES = ["café", "任务", "🐍", "a\x1b[31m\n;b", "", "x" * 200, Text("a subclass of str")]
CUT_OR_ESCAPED = ["y" * 201, "z" * 1_000_000, "務" * 200, "nul\0", "lone\udc80"]


async def descend(frames):
    await (descend(frames - 1) if frames > 2 else asyncio.sleep(3600))


async def wait_for_task(name):
    await tasks[name]


async def main():
    for name in NAMES + CUT_OR_ESCAPED:
        tasks[name] = asyncio.create_task(asyncio.sleep(3600))
        tasks[name].set_name(name)
    for frames in 2048, 2049, 5000:
        tasks[frames] = asyncio.create_task(descend(frames), name=f"deep {frames}")
    for name, awaited in ("left", "right"), ("right", "left"), ("outside", "left"):
        tasks[name] = asyncio.create_task(wait_for_task(awaited), name=name)
    await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(lambda: print(json.dumps(NAMES), flush=True))
    await asyncio.sleep(3600)


tasks = {}
sys.setrecursionlimit(10_000)
asyncio.run(main())
