"""Programs that hang or queue, each with a healthy twin: hangs.py NAME faulty|healthy."""

import asyncio
import http.client
import http.server
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

FAULTY = sys.argv[2] == "faulty"


def spawn(function, *arguments, name=None):
    threading.Thread(target=function, args=arguments, name=name, daemon=True).start()


forks = [threading.Lock() for _ in range(5)]
seated = threading.Barrier(5)


def dine(left, right):
    while True:
        with forks[left]:  # ring holds
            if FAULTY:
                seated.wait()
            with forks[right]:  # ring
                pass
        time.sleep(0.02)


def ring():
    for seat in range(5):
        pair = seat, (seat + 1) % 5
        spawn(dine, *(pair if FAULTY else sorted(pair)), name=f"diner{seat}")


def again():
    lock = threading.Lock() if FAULTY else threading.RLock()

    def reenter():
        with lock:  # again holds
            with lock:  # again
                pass

    spawn(reenter, name="careless")


def timed():
    """A cycle that a timeout will end is no deadlock."""
    both = threading.Barrier(2)

    def take(first, second):
        with forks[first]:
            both.wait()
            forks[second].acquire(timeout=-1 if FAULTY else 900)  # timed

    spawn(take, 0, 1)
    spawn(take, 1, 0)


cache_lock = threading.Lock()


def refresh():
    if FAULTY:
        with cache_lock:  # contended
            time.sleep(0.01)
    else:
        time.sleep(0.01)


def serve():
    while True:
        with cache_lock:
            pass
        refresh()
        time.sleep(0.001)


def contended():
    for _ in range(4):
        spawn(serve)


def starved():
    pool = ThreadPoolExecutor(2, "outer")
    inner = pool if FAULTY else ThreadPoolExecutor(1, "inner")
    both = threading.Barrier(2)

    def parent():
        both.wait()
        wait([inner.submit(time.sleep, 900) for _ in range(3)])  # starved

    pool.submit(parent)
    pool.submit(parent)


def stuck():
    """The twin reads on the same line for ever, but is answered between most ticks."""
    listener = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(listener.getsockname())
    served = listener.accept()[0]

    def read():
        while True:
            client.recv(1)  # stuck

    def answer(listener):
        while True:
            time.sleep(0.3)
            if not FAULTY:
                served.send(b".")

    spawn(read, name="reader")
    spawn(answer, listener)


def kept_alive():
    """The twin has an idle pool, a server that waits to accept, and an idle connection."""
    release = threading.Lock()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.send_response(204)
            self.end_headers()
            if FAULTY:
                release.acquire()
                release.acquire()  # kept_alive

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    spawn(server.serve_forever)
    server.client = http.client.HTTPConnection(*server.server_address)
    server.client.request("GET", "/")
    server.client.getresponse()
    server.pool = ThreadPoolExecutor(3)
    list(server.pool.map(time.sleep, [0.01] * 3))


def task_locks():
    async def move(locks, first, second):
        async with locks[first]:  # task_locks holds
            await asyncio.sleep(0.01)
            async with locks[second]:  # task_locks
                pass

    async def main():
        locks = {"a": asyncio.Lock(), "b": asyncio.Lock()}
        await asyncio.gather(move(locks, *"ab"), move(locks, *("ba" if FAULTY else "ab")))
        await asyncio.sleep(900)

    spawn(asyncio.run, main())


globals()[sys.argv[1]]()
print("ready", flush=True)
sys.stdin.read()
