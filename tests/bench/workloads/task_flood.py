"""Makes and ends tasks in waves of 500, for ever, and prints a line at every 250,000."""

import asyncio


async def request():
    await asyncio.sleep(0)


async def main():
    while True:
        print("ready", flush=True)
        for _ in range(500):
            await asyncio.gather(*(request() for _ in range(500)))


asyncio.run(main())
