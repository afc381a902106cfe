"""Threads whose objects keep their names in every way. Prints their names by id, as JSON."""

import _thread
import json
import queue
import sys
import threading


class Crowded(threading.Thread):
    """Has too many attributes to keep them without a dict."""

    def __init__(self, **options):
        for number in range(300):
            setattr(self, f"attribute_{number}", number)
        super().__init__(**options)


def start(name, kind=threading.Thread):
    thread = kind(target=threading.Event().wait, name=name, daemon=True)
    thread.start()
    return thread


def nameless():
    ids.put(_thread.get_native_id())
    sys.stdin.read()


for name in None, "café", "任务", "🐍", "a\x1b[31m\n;b", "x" * 256:
    start(name)
start("crowded", Crowded)
vars(start("has a dict"))
start("before").name = "renamed"
replaced = start("dict replaced")
replaced.__dict__ = {1: "not a string", **vars(replaced)}
names = {thread.native_id: thread.name for thread in threading.enumerate()}
names[start("y" * 257).native_id] = "y" * 256 + "(len=257)"

ids = queue.Queue()
_thread.start_new_thread(nameless, ())
names[ids.get()] = ""
print(json.dumps(names), flush=True)
threading.Event().wait()
