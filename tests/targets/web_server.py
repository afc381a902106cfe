"""An aiohttp server on loopback. Prints its port. Usage: web_server.py asyncio|uvloop"""

import socket
import sys
import time

from aiohttp import web


def render():
    end = time.perf_counter() + 0.002
    while time.perf_counter() < end:
        pass
    return "done"


async def handle(_):
    return web.Response(text=render())


application = web.Application()
application.router.add_get("/", handle)
listener = socket.create_server(("127.0.0.1", 0))
web.run_app(
    application,
    sock=listener,
    loop=__import__(sys.argv[1]).new_event_loop(),
    print=lambda _: print(listener.getsockname()[1], flush=True),
)
