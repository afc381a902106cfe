"""A worker forked from C, as uWSGI's are, while a second thread stays in the parent.

The interpreter keeps the parent's ids. The worker prints its PID, and ends with its parent.
"""

import ctypes
import hashlib
import os
import signal
import sys
import threading
import time

PR_SET_PDEATHSIG = 1


def crunch():
    while True:
        if sys.argv[1:] == ["python"]:
            sum(range(100))
        else:
            hashlib.pbkdf2_hmac("sha256", b"x", b"y", 2_000_000_000)


def left_behind():
    time.sleep(999)


threading.Thread(target=left_behind, daemon=True).start()
time.sleep(0.1)
libc = ctypes.PyDLL(None)
if libc.fork() == 0:
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.write(1, b"%d\n" % os.getpid())
    crunch()
time.sleep(999)
