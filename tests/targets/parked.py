"""Parks threads in stacks of many shapes, then prints what Python itself says of each."""

import _thread
import json
import sys
import threading
import time

DEPTH = int(sys.argv[1])
sys.setrecursionlimit(DEPTH + 100)
threading.stack_size(64 << 20)
parked = []


def park():
    parked.append((threading.get_ident(), threading.get_native_id())) or time.sleep(999)


def café():
    函数()


def 函数():
    𠀀()


def 𠀀():
    park()


def inner_generator():
    yield park()


def outer_generator():
    yield from inner_generator()


def generators():
    for _ in outer_generator():
        pass


async def inner_coroutine():
    park()


async def outer_coroutine():
    await inner_coroutine()


def coroutines():
    outer_coroutine().send(None)


class Shape:
    def __init__(self, last):
        if last:
            self.kept = self.area

    @property
    def area(self):
        return sorted(
            [1],
            key=lambda _: [park() for _ in range(1)],
        )


def through_c():
    for last in [False] * 200 + [True]:  # a warm constructor gets a shim frame
        Shape(last)


def deep(left=DEPTH):
    return deep(left - 1) if left else park()


def handling():
    try:
        raise KeyError
    except KeyError:
        generators()


def handling_in_generator():
    def handler():
        try:
            raise KeyError
        except KeyError:
            yield park()

    next(handler())


def handled():
    try:
        raise KeyError
    except KeyError:
        pass
    park()


def stack_of(frame):
    frames = []
    while frame:
        code = frame.f_code
        frames.append(
            [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        )
        frame = frame.f_back
    return frames[::-1]


shapes = [café, generators, coroutines, through_c, deep, handling, handling_in_generator, handled]
names = {}
for shape in shapes:
    thread = threading.Thread(target=shape, name=shape.__name__, daemon=True)
    thread.start()
    names[thread.ident] = thread.name
_thread.start_new_thread(park, ())
_thread.start_new_thread(time.sleep, (999,))
while len(parked) <= len(shapes):
    time.sleep(0.01)
time.sleep(0.05)

frames = sys._current_frames()
threads = {tid: {"name": names.get(key), "frames": stack_of(frames[key])} for key, tid in parked}
print(json.dumps(threads), flush=True)
sys.stdin.read()
