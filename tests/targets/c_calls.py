"""Threads that sleep inside C functions, each called in another way, and one that matches."""

import contextlib
import os
import re
import threading
import time
from _queue import SimpleQueue

FOREVER = 9999


def plain():
    time.sleep(FOREVER)


def method():
    SimpleQueue().get(timeout=FOREVER)


def starred():
    os.read(*(os.pipe()[0], 1))


def nested():
    with contextlib.nullcontext():
        for _ in range(1):
            try:
                return {}[0]
            except KeyError:
                print(len([]), [max(1, 2), time.sleep(FOREVER)])


def generator():
    yield str(1) + str(time.sleep(FOREVER))


def in_generator():
    next(generator())


def matches():
    pattern, text = re.compile("(a|b)*c"), "ab" * 20_000
    while True:
        pattern.match(text)


for function in (plain, method, starred, nested, in_generator):
    threading.Thread(target=function, name=function.__name__, daemon=True).start()
print("ready", flush=True)
matches()
