"""The limits of reading that are too large for a real program, at them and past them."""

import json
import os

import pytest
from harness import collapsed, top
from processes import dump

THREAD_LIMIT = 16_384
WALK_LIMIT = 262_144
TABLE_LIMIT_BYTES = 16 << 20

at_and_past = pytest.mark.parametrize("excess", [0, 1])


@at_and_past
def test_threads(start, script, excess):
    """Thread states with no thread behind them, so that the machine's own limits do not matter."""
    program = script(f"""
        from ctypes import c_void_p, pythonapi
        pythonapi.PyInterpreterState_Main.restype = c_void_p
        for _ in range({THREAD_LIMIT - 1 + excess}):
            pythonapi.PyThreadState_New(c_void_p(pythonapi.PyInterpreterState_Main()))
        input("ready\\n")
    """)
    words = ["attach", "-d", 0.01, "--collapsed", "-o", os.devnull, "--stats", "-"]
    counters = json.loads(top(*words, start(program).pid).stdout)["counters"]
    assert counters["ticks"] > 0
    assert counters["unreadable_thread_list"] == counters["ring_overflow"] == 0
    assert (counters["thread_limit"] > 0) == bool(excess)


@at_and_past
def test_frames_walked(start, script, excess):
    program = script(f"""
        import sys
        def leaf():
            input("ready\\n")
        def descend(left):
            descend(left - 1) if left > 1 else leaf()
        sys.setrecursionlimit(10**6)
        descend({WALK_LIMIT - 2 + excess})
    """)
    (stack,) = collapsed(start(program, version="3.11").pid, seconds=0.001)
    ends = (stack[1], stack[-1])
    assert ends == (
        "program.py:<module>:7",
        "<unreadable frame>" if excess else "program.py:leaf:3",
    )


@at_and_past
def test_a_line_table(start, script, excess):
    program = script(f"""
        def leaf():
            input("ready\\n")
        table = leaf.__code__.co_linetable.ljust({TABLE_LIMIT_BYTES + excess}, bytes(1))
        leaf.__code__ = leaf.__code__.replace(co_linetable=table)
        leaf()
    """)
    (thread,) = dump(start(program).pid)["threads"]
    places = [(frame["function"], frame["line"]) for frame in thread["frames"]]
    assert places == [("<module>", 5), ("leaf", None if excess else 2)]
