"""An image of a program with threads and tasks, on each interpreter at hand."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, CACHE, ROOT, VERSIONS

PROGRAM = """
import asyncio, sys, threading, time
async def child():
    await asyncio.sleep(3600)
async def parent():
    await asyncio.gather(child(), asyncio.shield(child()))
async def main():
    task = asyncio.create_task(parent(), name="parent")
    await asyncio.sleep(0.01)
    try:
        raise KeyError
    except KeyError:
        print(flush=True) or time.sleep(3600)
threading.Thread(target=threading.Event().wait, name="né", daemon=True).start()
asyncio.run(main())
"""

with tempfile.TemporaryDirectory() as folder:
    taker = Path(folder, "take_image")
    sources = [Path(__file__).with_name("take_image.c"), BUILD / "libtachyon.a"]
    flags = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/src", "-pthread", "-lelf"]
    subprocess.run(["cc", "-o", taker, *sources, *flags], check=True)
    for version in VERSIONS:
        interpreter = next(CACHE.glob(f"envs/{version}/bin/python"), sys.executable)
        with subprocess.Popen([interpreter, "-c", PROGRAM], stdout=subprocess.PIPE) as target:
            try:
                target.stdout.readline()
                image = subprocess.check_output([taker, str(target.pid)])
            finally:
                target.kill()
        Path(sys.argv[1], version).write_bytes(image)
