"""Locals, and how a dump reads."""

import json
import re

import pytest
from harness import FIRST_PATCHES, MUSL, PROGRAM, VERSIONS, top
from processes import dump, functions
from terminal import Terminal, eventually

UNPROVED = " (changing)"


def frames_by_function(owners):
    return {frame["function"].split(".")[-1]: frame for it in owners for frame in it["frames"]}


@pytest.mark.parametrize("version", [*VERSIONS, *FIRST_PATCHES, MUSL])
def test_locals_are_what_the_target_says(start, version):
    target = start("values.py", version=version)
    dumped = dump(target.pid, "--locals")
    frames = frames_by_function(dumped["threads"])
    del frames["outer"]["locals"]["inner"]
    for function, texts in json.loads(target.ready).items():
        assert frames[function]["locals"] == texts
    assert frames["scalars"]["arguments"] == ["first", "second", "only", "rest", "more"]
    assert frames["outer"]["arguments"] == ["captured", "plain"]
    tasks = {task["name"]: task for task in dumped["tasks"]}
    for order in range(3):
        frames = frames_by_function([tasks[f"order-{order}"]])
        assert frames["handle"]["locals"] == {"order": str(order), "total": str(order * 1.5)}
        assert frames["fetch"]["locals"]["attempt"] == str(order * 1.5 + 1)


def test_secrets_are_shown_only_on_request(start):
    pid = start("values.py").pid
    text = top("dump", "-l", "-p", pid).stdout
    assert "hunter2" not in text
    assert re.search(r"in secrets\n +park\(\n +\(argument\) password = \*\*\*\n", text)
    assert "(argument) password = 'hunter2'" in top("dump", "-l", "--unmasked", "--pid", pid).stdout
    assert all("locals" not in frame for frame in dump(pid)["threads"][1]["frames"])


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14t", "3.15"])
def test_a_running_thread_shows_no_value_that_it_never_had(start, script, version):
    """The two floats swap addresses all the time, so a careless reader takes one for the other."""
    program = script("""
        def spin(label):
            print("ready", flush=True)
            step = 0.0
            while True:
                step = (step + 1) % 3
                up = step + 1
                down = -1 - step
        spin("constant")
    """)
    pid = start(program, version=version).pid
    proved = []

    def look(*options):
        values = dump(pid, "-l", *options)["threads"][0]["frames"][-1]["locals"] or {}
        sure = {name: text for name, text in values.items() if not text.endswith(UNPROVED)}
        assert sure.get("up", "1.0") in ("1.0", "2.0", "3.0")
        assert sure.get("down", "-1.0") in ("-1.0", "-2.0", "-3.0")
        assert sure.get("label", "'constant'") == "'constant'"
        proved.extend(sure.keys() & {"up"})

    for _ in range(4):
        look("--nonblocking")
    eventually(lambda: look() or len(proved) >= 4)


ALIKE = """
    import asyncio, threading, time
    from concurrent.futures import ThreadPoolExecutor

    def recurse(depth):
        return recurse(depth - 1) if depth else time.sleep(999)

    async def leaf(number):
        await asyncio.sleep(999)

    async def branch(number):
        await asyncio.create_task(leaf(number))

    async def main():
        tasks = [asyncio.create_task(branch(number)) for number in range(62)]
        await asyncio.sleep(0.01)
        print("ready", flush=True)
        await asyncio.gather(*tasks)

    pool = ThreadPoolExecutor(8, "worker")
    list(pool.map(threading.Barrier(8).wait, [None] * 8))
    threading.Thread(target=recurse, args=(50,), name="deep").start()
    asyncio.run(main())
"""


def test_the_text_folds_what_is_alike_and_the_json_does_not(start, script):
    pid = start(script(ALIKE)).pid
    eventually(lambda: "select" in functions(dump(pid)["threads"][0])[-1])
    dumped = dump(pid)
    assert (len(dumped["threads"]), len(dumped["tasks"])) == (10, 125)
    assert {task["runtime"] for task in dumped["tasks"]} == {"asyncio"}
    for options in ([], ["--async-aware"]):
        text = top("dump", *options, pid).stdout
        assert len(text.splitlines()) < 100
        assert len(re.findall(r"^ *62 tasks: ", text, re.M)) == (1 if options else 2)
        assert text.index('"deep"') < text.index("\n8 threads: idle")
        assert all(f'"worker_{number}"' in text for number in range(8))
        assert re.search(r"line 8, in leaf\n +await asyncio.sleep\(999\)\n", text)
        assert re.search(r"\[the same frame, 4[78] more\]", text)  # the leaf may name its call
    text = top("dump", "--locals", pid).stdout
    assert all(text.count(f"(argument) number = {number}\n") == 2 for number in range(62))


def test_source_lines_stay_text_and_hide_credentials(start, script):
    program = script("""
        import time
        def connect(url):
            print("ready", flush=True)
            time.sleep(999)  # \x1b[2J
        connect("redis://app:hunter2@cache")
    """)
    pid = start(program).pid
    eventually(lambda: "time.sleep(999)  # \\x1b[2J" in top("dump", pid).stdout)
    assert "hunter2" not in top("dump", "-l", pid).stdout


def test_the_live_view_shows_the_locals_of_the_selection(start):
    with Terminal([PROGRAM, start("values.py").pid]) as terminal:
        terminal.wait_for("Threads")
        terminal.press("3", "/", "secrets", "Enter")
        terminal.wait_for(r"\(secrets\)", without=r"\(limits\)")
        terminal.press("v")
        terminal.wait_for(r"password = \*\*\*", r"url = 'postgres://app:\*\*\*@", without="hunter2")
        terminal.press("Escape", "c", "4")
        terminal.click_on("order")
        terminal.press("Right", "Down", "v")
        terminal.wait_for(r"Task order-\d", r"attempt = \d\.\d")
        assert terminal.quit() == 0
