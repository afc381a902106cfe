"""Threads and tasks whose variables are known. The first line is JSON: by function, the text that
each variable must have, mostly from repr() itself."""

# ruff: noqa: F841

import asyncio
import collections
import enum
import json
import sys
import threading
import time

expected = {}
parked = threading.Semaphore(0)


class Color(enum.Enum):
    RED = 1


class Level(enum.IntEnum):
    HIGH = 1 << 40


class Point:
    def __init__(self):
        self.x, self.y = 1, "two"


class Slotted:
    __slots__ = ("a", "unset")


class Mixed(Slotted):
    def __repr__(self):
        raise AssertionError("no code may run")


class Count(int):
    pass


def park(texts):
    expected[sys._getframe(1).f_code.co_name] = texts
    parked.release()
    time.sleep(999)


def reprs():
    return {name: repr(value) for name, value in sys._getframe(1).f_locals.items()}


def scalars(first, /, second, *rest, only, **more):
    truth, nothing, zero, negative, big, low = True, None, 0, -7, 10**150, -(2**64)
    floats = [0.1, -0.0, 100.0, 1e16, 1e15, 1e-5, 1e-4, 5e-324, 1 / 3, 1e22, float("inf")]
    texts = ["", "it's", 'a "b"', "'\"", "é€😀", "\0\n\t\x1b[2J\\x00", "\udc80", "\u202e"]
    raw = (b"", b"a\xff\0\\'", bytearray(b"xy"))
    empty = [[], (), {}, set(), frozenset(), (1,)]
    nested = {"a": [1, {2: 3}], (5, 6): {7}, None: frozenset([8])}
    gone = 1
    del gone
    park(reprs())


def instances():
    point, with_dict, grown = Point(), Point(), Point()
    split = with_dict.__dict__
    del grown.x
    grown.__dict__[3] = grown.z = 4
    mixed = Mixed()
    mixed.a, mixed.b = 1, 2
    color, level, count, function, module, kind = Color.RED, Level.HIGH, Count(5), park, json, Point
    error = ValueError("bad", 2)
    pair = collections.namedtuple("Pair", "x y")(1, 2)
    counter = collections.Counter("aab")
    impostor = type("list", (), {})()
    lock = threading.Lock()
    park(
        {
            "point": "Point(x=1, y='two')",
            "with_dict": "Point(x=1, y='two')",
            "split": repr(split),
            "grown": "Point(y='two', ?=4, z=4)",
            "mixed": "Mixed(a=1, b=2)",
            "color": "Color.RED",
            "level": "Level.HIGH",
            "count": "5",
            "function": "<function park>",
            "module": "<module json>",
            "kind": "<class Point>",
            "error": repr(error),
            "pair": repr(pair),
            "counter": repr(counter),
            "impostor": f"<list at {id(impostor):#x}>",
            "lock": f"<_thread.lock at {id(lock):#x}>",
        }
    )


def limits():
    long, many, vast, huge = "x" * 10**6, list(range(10**6)), 1 << 10**6, 10**300
    worn = dict.fromkeys(range(50000), 0)
    for key in range(49999):
        del worn[key]
    cycle = [1]
    cycle.append(cycle)
    deep = [[[[[1]]]]]
    park(
        {
            "long": f"'{'x' * 200}'...(len=1000000)",
            "many": f"{str(many[:16])[:-1]}, ...(len=1000000)]",
            "vast": f"<int of {vast.bit_length()} bits>",
            "huge": f"1{'0' * 199}...(301 digits)",
            "worn": repr(worn),
            "key": repr(key),
            "cycle": "[1, [...(len=2)]]",
            "deep": "[[[[...(len=1)]]]]",
        }
    )


def secrets(password, token=None):
    url = f"postgres://app:{password * 40}@db/shop"
    passed_on = (password, "plain")
    settings = {"host": "db", "API_KEY": password, "nested": [(b"authorization", password)]}
    account = Point()
    account.client_secret = password
    login = collections.namedtuple("Login", "user password port")("app", password + "a", 1)
    command = ["psql", "--password", password + "b", "token", "kept"]
    park(
        {
            "password": "***",
            "token": "None",
            "login": "Login(user='app', password=***, port=1)",
            "command": "['psql', '--password', ***, 'token', 'kept']",
            "passed_on": "(***, 'plain')",
            "url": "'postgres://app:***@db/shop'",
            "settings": "{'host': 'db', 'API_KEY': ***, 'nested': [(b'authorization', ***)]}",
            "account": "Point(x=1, y='two', client_secret=***)",
        }
    )


def outer(captured, plain):
    shared = [1]

    def inner(own):
        park({"own": repr(own), "captured": repr(captured), "shared": repr(shared)})

    expected["outer"] = {"captured": "'cell'", "plain": "2", "shared": "[1]"}
    inner(3)


async def handle(order):
    total = order * 1.5
    await fetch(lambda: total)


async def fetch(later):
    attempt = later() + 1
    await asyncio.sleep(999 + attempt)


async def serve():
    tasks = [asyncio.create_task(handle(order), name=f"order-{order}") for order in range(3)]
    await asyncio.sleep(0)
    print(json.dumps(expected), flush=True)
    await asyncio.gather(*tasks)


for target, arguments, keywords in [
    (scalars, (1, 2.5, "r"), {"only": False, "extra": 1}),
    (instances, (), {}),
    (limits, (), {}),
    (secrets, ("hunter" + str(2),), {}),
    (outer, ("cell", 2), {}),
]:
    threading.Thread(target=target, args=arguments, kwargs=keywords, daemon=True).start()
    parked.acquire()
asyncio.run(serve())
