"""A thread that works inside a subinterpreter, which it made itself or the main thread did."""

import sys
import threading

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

SCRIPT = """
import os, time, _thread
def main_thread_reads():
    with open("/proc/self/syscall", "rb") as file:
        return file.read().split()[1:2] == [b"0x0"]
# Before 3.12, the loop below never gives the GIL to a thread of another interpreter.
while not main_thread_reads():
    time.sleep(0.001)
def inside():
    os.write(1, b"%d\\n" % _thread.get_native_id())
    while True:
        pass
inside()
"""


def outside(interpreter):
    interpreters.run_string(interpreter or interpreters.create(), SCRIPT)


made = interpreters.create() if sys.argv[1:] == ["borrowed"] else None
threading.Thread(target=outside, args=[made], daemon=True).start()
sys.stdin.read()
