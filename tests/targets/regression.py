"""With any argument, a cache is lost and the query behind it takes six times as long."""

import sys
import time

regressed = len(sys.argv) > 1


def cached():
    time.sleep(0.15)


def query():
    time.sleep(0.6 if regressed else 0.1)


if not regressed:
    cached()
query()
