"""An aiohttp server on loopback, which prints its port.  Usage: json_server.py PACKAGES_FOLDER"""

import asyncio
import sys

sys.path.append(sys.argv[1])  # on another version of Python, aiohttp does without its C parts

from aiohttp import web


async def items(_request):
    await asyncio.sleep(0)
    return web.json_response([{"id": index, "name": f"item {index}"} for index in range(10)])


async def main():
    application = web.Application()
    application.router.add_get("/", items)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
