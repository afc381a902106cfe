"""For gunicorn and uWSGI. A worker says that it is ready, and a request waits in handle()."""

import os
import time

os.write(1, b"ready %d\n" % os.getpid())


def handle():
    time.sleep(0.2)
    return b"%d" % os.getpid()


def application(environment, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [handle()]
