"""A WSGI application for gevent's workers: a few requests wait on a silent peer, and hold the
semaphore that the rest wait for."""

import os
import socket

from gevent.lock import BoundedSemaphore

connections = BoundedSemaphore(4)


def query():
    with socket.create_connection(("127.0.0.1", int(os.environ["PEER_PORT"]))) as peer:
        return peer.makefile("rb").readline()


def application(environ, start_response):
    if environ["PATH_INFO"] == "/stuck":
        with connections:
            query()
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
