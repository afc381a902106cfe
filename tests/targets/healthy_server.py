"""An aiohttp server on loopback, which prints its port: healthy_server.py asyncio|uvloop."""

import asyncio
import importlib
import socket
import sys

from aiohttp import web


async def items(_request):
    await asyncio.sleep(0)
    return web.json_response([{"id": index} for index in range(10)])


async def announce(_application):
    print(listener.getsockname()[1], flush=True)


listener = socket.create_server(("127.0.0.1", 0))
application = web.Application()
application.router.add_get("/", items)
application.on_startup.append(announce)
loop = importlib.import_module(sys.argv[1]).new_event_loop()
web.run_app(application, sock=listener, print=None, loop=loop)
