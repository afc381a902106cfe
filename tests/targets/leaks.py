"""Usage: leaks.py KIND faulty|healthy. Each leaks about 2 MB a second, or descriptors; its healthy
twin does the same work and lets go. The rest only look like leaks."""

import asyncio
import collections
import ctypes
import functools
import gc
import itertools
import logging
import logging.handlers
import socket
import sys
import time

kind, faulty = sys.argv[1], sys.argv[2] == "faulty"
SEEN = {}
FINISHED = []
KEPT = 20


def body(number):
    return str(number).ljust(40_000)  # touches


def module_dict(number):
    scratch = [str(number) * 10 for _ in range(200)]  # churns
    SEEN[number if faulty else number % KEPT] = body(len(scratch))


class Cache:
    def __init__(self):
        self._entries = [] if faulty else collections.deque(maxlen=KEPT)


cache = Cache()


def attribute_list(number):
    cache._entries.append(body(number))


@functools.lru_cache(maxsize=None if faulty else KEPT)
def render(number):
    return body(number)


handler = logging.handlers.BufferingHandler(10**9 if faulty else KEPT)
logging.root.addHandler(handler)
del handler


def log_handler(number):
    logging.error(body(number))


async def respond(number):
    return body(number)


loop = asyncio.new_event_loop()


def task_results(number):
    FINISHED.append(loop.create_task(respond(number)))
    loop.run_until_complete(FINISHED[-1])
    if not faulty:
        FINISHED.clear()


libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def malloc(_):
    block = libc.malloc(40_000)
    ctypes.memset(block, 1, 40_000)  # mallocs
    if not faulty:
        libc.free(ctypes.c_void_p(block))


def cycles(number):
    gc.disable()
    cycle = [body(number)]
    cycle.append(cycle)
    if not faulty:
        del cycle
        gc.collect(0)


server = socket.create_server(("127.0.0.1", 0))


def sockets(number):
    if number % 4 == 0:
        SEEN[number if faulty else number % KEPT] = socket.create_connection(server.getsockname())
        server.accept()[0].close()


def warm_up(number):
    if number < 100:
        SEEN[number] = body(number) * 4


def levels_off(number):
    SEEN[number % 250] = body(number)


def sawtooth(number):
    if number % 150 == 0:
        SEEN.clear()
    SEEN[number] = body(number) * 4


def temporaries(number):
    if number % 25 == 0:
        large = b"x" * (number * 50_000)
        time.sleep(0.3)
        del large


step = globals()[kind]
print(server.getsockname()[1], flush=True)
began = time.monotonic()
for number in itertools.count():
    step(number)
    time.sleep(max(0, began + number / 50 - time.monotonic()))
