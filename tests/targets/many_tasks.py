"""COUNT tasks in all, and one more for each line of input. Usage: many_tasks.py COUNT"""

import asyncio
import gc
import sys


async def park():
    pass


gc.disable()
loop = asyncio.new_event_loop()
tasks = [loop.create_task(park()) for _ in range(int(sys.argv[1]))]
print("ready", flush=True)
for _ in sys.stdin:
    tasks.append(loop.create_task(park()))
    print("ready", flush=True)
