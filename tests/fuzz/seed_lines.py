"""The line tables of a module's functions, from each interpreter that has a format of its own."""

import subprocess
import sys

from harness import CACHE

PROGRAM = """
import sys, textwrap
for name, function in vars(textwrap.TextWrapper).items():
    if code := getattr(function, "__code__", None):
        with open(f"{sys.argv[1]}/{name}-{sys.version_info.minor}", "wb") as seed:
            seed.write(code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab)
"""
for interpreter in [
    sys.executable,
    *CACHE.glob("envs/3.9/bin/python"),
    *CACHE.glob("envs/3.10/bin/python"),
]:
    subprocess.run([interpreter, "-c", PROGRAM, sys.argv[1]], check=True)
