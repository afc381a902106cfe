"""Holds known amounts of memory in every way that a census follows, and says what it holds.

The first line is JSON: for each path the bytes of payload under it, and for some types the count
and the size of their objects, as the interpreter itself has them. With `busy`, it then keeps
replacing objects with others of their kind.
"""

import array
import collections
import functools
import gc
import json
import random
import sys
import threading
import time

SECRET = "s3cr3t-value"
expected = {}


def payload(path, count=300):
    made = [f"{SECRET}{number}".ljust(1000 + len(expected)) for number in range(count)]
    expected[path] = sum(map(sys.getsizeof, made))
    return made


def buffer(path, made):
    expected[path] = sys.getsizeof(made)
    return made


class Plain:
    def __init__(self, number):
        self.number = number + 0.5
        self.tags = [b"%d" % number * 3]


class Slotted:
    __slots__ = ("entries", "next")


class Text(str):
    pass


class Cache:
    shared = payload("heap_zoo.Cache.shared")


@functools.lru_cache(maxsize=10000)
def lookup(number):
    return source.pop()


def make_closure():
    seen = payload("heap_zoo.remember.<closure>.seen")
    return lambda: seen


def default(memo=payload("heap_zoo.default.__defaults__")):  # noqa: B008
    pass


def suspended():
    rows = payload("heap_zoo.suspended.<locals>.rows")
    yield
    return rows


def failing():
    body = payload("heap_zoo.failing.<locals>.body")
    raise ValueError(len(body))


def serve(started):
    batch = payload("heap_zoo.serve.<locals>.batch")
    started.set()
    time.sleep(3600)
    return batch


def chain(path):
    head = None
    for text in payload(path):
        link = Slotted()
        link.entries, link.next = text, head
        head = link
    return head


BY_KEY = dict(enumerate(payload("heap_zoo.BY_KEY")))
KEYS = dict.fromkeys(payload("heap_zoo.KEYS"))
ORDERED = collections.OrderedDict(enumerate(payload("heap_zoo.ORDERED")))
TUPLE = tuple(payload("heap_zoo.TUPLE"))
SET = set(payload("heap_zoo.SET"))
DEQUE = collections.deque(payload("heap_zoo.DEQUE"))
SUBCLASSED = [Text(text) for text in payload("heap_zoo.SUBCLASSED")]
BYTES = buffer("heap_zoo.BYTES", b"x" * 700_000)
WIDE = buffer("heap_zoo.WIDE", "\N{SNOWMAN}" * 400_000)
BYTEARRAY = buffer("heap_zoo.BYTEARRAY", bytearray(b"x") * 900_000)
ARRAY = buffer("heap_zoo.ARRAY", array.array("d", [1]) * 120_000)
cache = Cache()
cache._entries = payload("heap_zoo.cache._entries")
slotted = Slotted()
slotted.entries = payload("heap_zoo.slotted.entries")
handlers = [Cache(), Cache()]
handlers[1].buffer = payload("heap_zoo.handlers[*].buffer")
linked = chain("heap_zoo.linked")
source = payload("heap_zoo.lookup")
for number in range(len(source)):
    lookup(number)
remember = make_closure()
generator = suspended()
next(generator)
try:
    failing()
except ValueError as error:
    LAST_ERROR = error
started = threading.Event()
threading.Thread(target=serve, args=[started], daemon=True).start()
started.wait()
MANY = [Plain(number) for number in range(40_000)]
random.seed(1)
random.shuffle(MANY)

gc.collect()
gc.disable()
cycle = payload("(no path)", 3000)
cycle.append(cycle)
del cycle


def own_figures():
    kinds = (Plain, Slotted, Text, list, set, type(default))
    found = {id(item): item for item in gc.get_objects() if type(item) in kinds}
    found.update((id(item), item) for plain in MANY for item in [plain.number])
    figures = collections.defaultdict(lambda: [0, 0])
    for item in found.values():
        kind = type(item)
        name = f"{kind.__module__}.{kind.__name__}".replace("builtins.", "")
        figure = figures[name.replace("__main__", "heap_zoo")]
        figure[0] += 1
        figure[1] += sys.getsizeof(item)
    return json.dumps({"paths": expected, "types": figures})


print(own_figures(), flush=True)
while sys.argv[1:] == ["busy"]:
    number = random.randrange(len(MANY))
    MANY[number] = Plain(number)
time.sleep(3600)
