"""Images of a program with threads and tasks, on each interpreter at hand."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, CACHE, ROOT, VERSIONS

PROGRAM = """
import asyncio, sys, threading, time, types
def shrink_modules():  # or most of an image would be names that are passed over
    kept = {name: vars(sys.modules[name]) for name in ("threading", "asyncio.tasks")}
    wanted = "_active _scheduled_tasks _all_tasks _eager_tasks _current_tasks".split()
    globals()["others"] = dict(sys.modules)
    sys.modules.clear()
    for name, members in kept.items():
        few = {it: members[it] for it in wanted if it in members}
        sys.modules[name] = types.SimpleNamespace(**few)
async def child():
    for number in range(2):
        await asyncio.Future()
        asyncio.current_task().set_name(number)
async def parent():
    await asyncio.gather(child(), asyncio.shield(child()))
async def main():
    task = asyncio.create_task(asyncio.wait_for(parent(), 3600), name="任务")
    in_python = asyncio.tasks._PyTask(asyncio.wait([task]))
    await asyncio.sleep(0.01)
    shrink_modules()
    try:
        raise KeyError
    except KeyError:
        print(flush=True) or time.sleep(3600)
threading.Thread(target=time.sleep, args=[3600], name="né", daemon=True).start()
asyncio.run(main())
"""

with tempfile.TemporaryDirectory() as folder:
    taker = Path(folder, "take_image")
    sources = [Path(__file__).with_name("take_image.c"), BUILD / "libtachyon.a"]
    flags = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/src", "-pthread"]
    flags += ["-lbpf", "-ldw", "-liberty", "-lelf", "-lz", "-lm"]
    subprocess.run(["cc", "-o", taker, *sources, *flags], check=True)
    for version in VERSIONS:
        interpreter = next(CACHE.glob(f"envs/{version}/bin/python"), sys.executable)
        with subprocess.Popen([interpreter, "-c", PROGRAM], stdout=subprocess.PIPE) as target:
            try:
                target.stdout.readline()
                for part in ("ticks", "census"):
                    image = subprocess.check_output([taker, str(target.pid), part])
                    Path(sys.argv[1], f"{version}-{part}").write_bytes(image)
            finally:
                target.kill()
