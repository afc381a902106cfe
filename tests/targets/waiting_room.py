"""Two threads that wait for standard input to close. It prints what it knows of itself."""

import json
import os
import platform
import sys
import threading


def wait_in_thread(started):
    started.set()
    threading.Event().wait()


def wait_in_main(facts):
    print(json.dumps(facts), flush=True)
    sys.stdin.read()


started = threading.Event()
thread = threading.Thread(target=wait_in_thread, args=[started], name="usher", daemon=True)
thread.start()
started.wait()
wait_in_main({"pid": os.getpid(), "tid": thread.native_id, "version": platform.python_version()})
