"""A thread that sleeps inside a subinterpreter."""

import sys
import threading

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

SCRIPT = """
import time
def inside():
    print("ready", flush=True) or time.sleep(999)
inside()
"""


def outside():
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, SCRIPT)


threading.Thread(target=outside, daemon=True).start()
sys.stdin.read()
