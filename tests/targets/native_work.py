"""Usage: native_work.py LIBRARY FUNCTION [LIBRARY...]. The function is here or in native_work.c."""

import ctypes
import re
import select
import sys
from _ctypes import dlclose

library = ctypes.CDLL(sys.argv[1])
FOREVER = ctypes.c_long(1 << 60)
CALLBACK = ctypes.CFUNCTYPE(None)


def ready():
    print("ready", flush=True)


def innermost():
    ready()
    library.spin(FOREVER)


def middle():
    sorted([1], key=lambda _: innermost())


def callbacks():
    library.call_back(CALLBACK(middle))


def split():
    ready()
    while True:
        library.split(50_000)


def first(depth):
    if depth:
        library.call_back(CALLBACK(lambda: second(depth - 1)))


def second(depth):
    library.spin(300)
    sorted([depth], key=first)


def churn():
    ready()
    while True:
        first(3)


def hot_python():
    ready()
    while True:
        sorted([5_000_000], key=add_up)  # long, so that it is hardly ever preempted outside


def add_up(count):
    total = 0
    for number in range(count):
        total += number
    return total


def regex():
    pattern = re.compile("(a|b)*c")
    ready()
    while True:
        pattern.match("ab" * 20_000)


def compare():
    """From C, through the interpreter's operator, to a slot that does next to nothing."""
    holding_gil = ctypes.PyDLL(sys.argv[1])
    ready()
    holding_gil.compare_forever(ctypes.pythonapi.PyObject_RichCompare, ctypes.py_object(None))


def threads():
    library.start_threads()
    ready()
    library.sleep_forever()


def reload():
    """Two libraries take turns at one address."""
    ready()
    while True:
        spin_in_first()
        spin_in_second()


def spin_in_first():
    loaded = ctypes.CDLL(sys.argv[3])
    loaded.spin_first(3_000_000)
    dlclose(loaded._handle)


def spin_in_second():
    loaded = ctypes.CDLL(sys.argv[4])
    loaded.spin_other(3_000_000)
    dlclose(loaded._handle)


def replace():
    """The first library is only loaded. At a line of input, the second takes its address."""
    loaded = ctypes.CDLL(sys.argv[3])
    ready()
    while not select.select([sys.stdin], [], [], 0)[0]:
        library.spin(1_000_000)
    dlclose(loaded._handle)
    ctypes.CDLL(sys.argv[4]).spin_other(FOREVER)


def in_c(name):
    ready()
    getattr(library, name)()


chosen = sys.argv[2]
if chosen in globals():
    globals()[chosen]()
else:
    in_c(chosen)
