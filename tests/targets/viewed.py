"""Two tasks take turns at the loop beside a parked thread, then one blocks it, and all ends."""

import asyncio
import threading
import time


def compute():
    end = time.monotonic() + 0.005
    while time.monotonic() < end:
        pass


async def take_turns():
    for _ in range(15):
        compute()
        await asyncio.sleep(0.002)


async def conduct():
    await asyncio.sleep(0.2)
    await asyncio.gather(
        *(asyncio.create_task(take_turns(), name=name) for name in ("red", "blue"))
    )
    time.sleep(0.2)
    await asyncio.sleep(0.02)


threading.Thread(target=threading.Event().wait, name="parked", daemon=True).start()
asyncio.run(conduct())
