"""Short waits on one line, for two servers that take 2 ms and 6 ms. It prints their addresses, and
once its input ends the share of its waiting that each took."""

import contextlib
import json
import os
import socket
import sys
import threading
import time


def server(delay):
    listener = socket.create_server(("127.0.0.1", 0))
    if os.fork() == 0:
        connection = listener.accept()[0]
        with contextlib.suppress(ConnectionError):
            while connection.recv(1):
                time.sleep(delay)
                connection.send(b".")
        os._exit(0)
    return listener.getsockname()


addresses = [server(0.002), server(0.006)]
connections = {"{}:{}".format(*address): socket.create_connection(address) for address in addresses}
waited = dict.fromkeys(connections, 0.0)
for connection in connections.values():
    connection.settimeout(900 if "timeout" in sys.argv else None)


def query(peer):
    connections[peer].send(b".")
    began = time.perf_counter()
    connections[peer].recv(1)
    waited[peer] += time.perf_counter() - began


def orders():
    while True:
        for peer in connections:
            query(peer)


threading.Thread(target=orders, daemon=True).start()
print(json.dumps(list(connections)), flush=True)
sys.stdin.read()
print(json.dumps({peer: took / sum(waited.values()) for peer, took in waited.items()}), flush=True)
