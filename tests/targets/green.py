"""Greenlets of gevent, of eventlet or of neither, in each kind of wait.

After a line of input it prints their frames, whom they await and their waits. Meanwhile it blocks
the hub in `block`.
"""

import json
import socket
import sys
import threading

import greenlet

known = []


def frames_of(frame):
    frames = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.insert(0, [name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames


def note(each, name, wait=None, awaits=()):
    each.name = name
    known.append((each, wait, awaits))
    return each


def through_c(function):
    """From 3.12 this leaves a frame on the C stack, which a suspended greenlet keeps elsewhere."""
    return min([1], key=lambda _: function())


def generate(function):
    yield function()


def descend(left, function):
    return descend(left - 1, function) if left else function()


def report():
    # After gr_frame has been read, the frames are linked differently, so we are read both ways.
    print("ready", flush=True)
    sys.stdin.readline()
    tasks = {
        each.name: {
            "frames": frames_of(each.gr_frame),
            "wait": wait,
            "awaits": sorted(other.name for other in awaits),
        }
        for each, wait, awaits in known
    }
    print(json.dumps(tasks), flush=True)
    sys.stdin.readline()


def block():
    report()


def shapes(spawn, park, wait):
    note(spawn(lambda: through_c(lambda: through_c(park))), "through C", wait)
    note(spawn(lambda: next(generate(park))), "generator", wait)
    note(spawn(lambda: descend(300, park)), "deep", wait)


def with_gevent():
    import gevent
    import gevent.event
    import gevent.lock
    import gevent.queue
    import gevent.socket

    spawn = gevent.spawn
    held, taken = gevent.lock.BoundedSemaphore(1), gevent.lock.Semaphore(0)
    empty, full = gevent.queue.Queue(), gevent.queue.Queue(1)
    full.put(1)
    listener = socket.create_server(("127.0.0.1", 0))
    connection = gevent.socket.create_connection(listener.getsockname())
    peer = "{}:{}".format(*listener.getsockname())

    def nested():
        with held, taken:
            pass

    def spawner():
        note(spawn(lambda: gevent.sleep(999)), "spawned", ["sleep"])
        empty.get()

    shapes(spawn, lambda: gevent.sleep(999), ["sleep"])
    first = note(spawn(nested), "nested", ["semaphore"])
    second = note(spawn(lambda: held.acquire()), "semaphore", ["semaphore"])
    note(spawn(spawner), "spawner", ["queue"])
    note(spawn(lambda: full.put(2)), "put", ["queue"])
    note(spawn(lambda: gevent.event.Event().wait()), "event", ["event"])
    note(spawn(lambda: gevent.event.AsyncResult().get()), "result", ["future"])
    note(spawn(lambda: connection.recv(1)), "socket", ["socket", peer])
    note(spawn(lambda: first.join()), "join", ["join"], [first])
    note(spawn(lambda: gevent.joinall([first, second])), "joinall", ["join"], [first, second])
    left = spawn(lambda: right.join())
    right = note(spawn(lambda: left.join()), "right", ["join"], [left])
    note(left, "left", ["join"], [right])
    gevent.sleep(0.01)
    blocker = spawn(lambda: block())
    blocker.name = "blocker"
    blocker.join()


def with_eventlet():
    import eventlet
    import eventlet.event

    spawn = eventlet.spawn
    listener = socket.create_server(("127.0.0.1", 0))
    connection = eventlet.connect(listener.getsockname())
    peer = "{}:{}".format(*listener.getsockname())
    shapes(spawn, lambda: eventlet.sleep(999), ["sleep"])
    first = note(spawn(eventlet.Semaphore(0).acquire), "semaphore", ["semaphore"])
    note(spawn(eventlet.Queue().get), "queue", ["queue"])
    note(spawn(eventlet.event.Event().wait), "event", ["event"])
    note(spawn(connection.recv, 1), "socket", ["socket", peer])
    note(spawn(first.wait), "join", ["join"], [first])
    eventlet.sleep(0.01)
    blocker = spawn(block)
    blocker.name = "blocker"
    blocker.wait()


def with_neither():
    def spawn(function):
        started = greenlet.greenlet(function)
        started.switch()
        return started

    def in_thread():
        note(spawn(lambda: greenlet.getcurrent().parent.switch()), "other thread")
        ready.set()
        threading.Event().wait()

    ready = threading.Event()
    threading.Thread(target=in_thread, name="other", daemon=True).start()
    ready.wait()
    shapes(spawn, lambda: greenlet.getcurrent().parent.switch(), None)
    blocker = greenlet.greenlet(block)
    blocker.name = "blocker"
    blocker.switch()


{"gevent": with_gevent, "eventlet": with_eventlet, "greenlet": with_neither}[sys.argv[1]]()
