"""What holds for every task runtime: recordings, timelines and locals, and releases that do not
fit."""

import json
import re
import textwrap

import pytest
from harness import PROGRAM
from processes import Profiler, dump, function_names
from terminal import Terminal, eventually
from test_gecko import document
from test_greenlets import NEWEST, OLDEST, by_name, names_in
from test_perfetto import trace_of

# In each, `parent` awaits `parked`, which has a local, and `blocker`, which holds the loop.
GREEN = """
    import {0}
    def parked():
        order = 4711
        {0}.sleep(999)
    def blocker():
        {0}.sleep(0.01)
        input("ready\\n")
    def spawn(function):
        started = {0}.spawn(function)
        started.name = function.__name__
        return started
    def parent():
        spawn(parked)
        spawn(blocker).{1}()
    spawn(parent).{1}()
"""
NURSERY = """
    import {0}
    async def parked():
        order = 4711
        await {0}.sleep(999)
    async def blocker():
        await {0}.sleep(0.01)
        input("ready\\n")
    async def parent():
        async with {0}.{1}() as group:
            group.start_soon(parked, name="parked")
            group.start_soon(blocker, name="blocker")
    async def main():
        async with {0}.{1}() as group:
            group.start_soon(parent, name="parent")
    {0}.run(main)
"""
PROGRAMS = {
    "gevent": (GREEN.format("gevent", "join"), "greenlet"),
    "eventlet": (GREEN.format("eventlet", "wait"), "greenlet"),
    "trio": (NURSERY.format("trio", "open_nursery"), "trio task"),
    "anyio": (NURSERY.format("anyio", "create_task_group"), "asyncio task"),
}
ALL = ["--async-aware", "--async-mode=all"]


@pytest.mark.parametrize("library", PROGRAMS)
def test_tasks_reach_locals_recordings_and_timelines(start, script, tmp_path, library):
    program, kind = PROGRAMS[library]
    target = start(script(program), version=NEWEST)
    frames = by_name(dump(target.pid, "--locals"))["parked"]["frames"]
    (own,) = (frame for frame in frames if frame["function"] == "parked")
    assert "4711" in json.dumps(own["locals"])

    with Profiler(tmp_path, target.pid, *ALL) as profiler:

        def has_both():
            markers = [[it for it in names_in(each) if it[0] == "<"] for each in profiler.stacks()]
            ends = [each[-count:] for each in markers for count in (1, 2)]
            return ["<parent>", "<blocker>"] in ends and ["<parked>"] in ends

        eventually(has_both, profiler.stacks)
        profiler.finish()
    recording = profiler.path
    trace = trace_of(recording)
    tasks = {sample.task.name: sample.task for sample in trace.samples if sample.task}
    assert tasks["blocker"].kind == tasks["parked"].kind == kind
    assert tasks["blocker"].parent.name == "parent"
    assert {span.name for span in trace.slices[target.pid, "Tasks: blocker"]} == {"blocker"}

    profile = document(recording)
    tracks = {thread["name"]: thread["samples"]["length"] for thread in profile["threads"]}
    assert tracks["Tasks: blocker"] and tracks["Waiting tasks: parked"]
    assert "asyncio" not in json.dumps(profile["counters"])


GREEN_LOCKS = """
    import threading
    def both(first, second):
        with first:
            started.append(1)
            while len(started) < 2:
                library.sleep(0.01)
            started.append(1)
            with second:
                pass
    a, b, started = LOCK(), LOCK(), []
    library.spawn(both, a, b), library.spawn(both, b, a)
    while len(started) < 4:
        library.sleep(0.01)
    input("ready\\n")
"""
TASK_LOCKS = """
    a, b = LOCK(), LOCK()
    async def both(first, second):
        async with first:
            while not second.locked():
                await library.sleep(0.01)
            async with second:
                pass
    async def main():
        async with GROUP() as group:
            group.start_soon(both, a, b), group.start_soon(both, b, a)
            while not all(lock.statistics().tasks_waiting for lock in (a, b)):
                await library.sleep(0.01)
            input("ready\\n")
"""
GEVENT = "from gevent import monkey; monkey.patch_all(); import gevent as library, gevent.lock"
EVENTLET = "import eventlet as library; library.monkey_patch()"
TRIO = "import trio as library; GROUP = library.open_nursery"
ANYIO = "import anyio as library; GROUP = library.create_task_group"


@pytest.mark.parametrize(
    ("prelude", "lock", "run", "version"),
    [
        (GEVENT, "threading.Lock", None, "tasks-3.10"),
        (GEVENT, "threading.RLock", None, NEWEST),
        (GEVENT, "gevent.lock.RLock", None, "tasks-3.11-newest"),
        (EVENTLET, "threading.Lock", None, NEWEST),
        (TRIO, "library.Lock", "library.run(main)", "tasks-3.12"),
        (ANYIO, "library.Lock", "library.run(main)", NEWEST),
        (ANYIO, "library.Lock", "library.run(main, backend='trio')", NEWEST),
    ],
    ids=["gevent", "gevent-RLock", "gevent's-RLock", "eventlet", "trio", "anyio", "anyio-trio"],
)
def test_two_locks_in_opposite_orders_are_a_deadlock(start, script, prelude, lock, run, version):
    body = textwrap.dedent(TASK_LOCKS if run else GREEN_LOCKS).replace("LOCK", lock)
    found = dump(start(script(f"{prelude}{body}{run or ''}"), version=version).pid)
    (finding,) = (it for it in found["findings"] if it.startswith("Deadlock in both"))
    assert sorted(re.findall(r"holds (\w) .*? wants (\w)", finding)) == [("a", "b"), ("b", "a")]


def test_a_real_release_that_does_not_fit_is_named_and_left_out(start, script, tmp_path):
    path = script("""
        import asyncio, greenlet
        parked = greenlet.greenlet(lambda: greenlet.getcurrent().parent.switch())
        parked.switch()
        async def main():
            input("ready\\n")
        asyncio.run(main())
    """)
    target = start(path, version=OLDEST)
    said = "Cannot read greenlet 1.1.2, so its greenlets are left out."
    found = dump(target.pid)
    assert said in found["findings"]
    assert [task["runtime"] for task in found["tasks"]] == ["asyncio"]
    with Profiler(tmp_path, target.pid, "--async-aware") as profiler:
        eventually(lambda: "Task-1" in function_names(profiler.stacks()))
        assert said in profiler.finish()
    with Terminal([PROGRAM, "replay", "--live", profiler.path]) as terminal:
        terminal.press("4")
        terminal.wait_for("census .* Cannot read greenlet 1.1.2")


@pytest.mark.parametrize(
    ("library", "change"),
    [
        ("gevent", "del gevent.hub.Hub.run"),
        ("eventlet", "del eventlet.greenthread.GreenThread.wait"),
        ("trio", "del trio._core._run.GLOBAL_RUN_CONTEXT"),
        ("trio", "trio._core._run.GLOBAL_RUN_CONTEXT.runner = types.SimpleNamespace(tasks=[])"),
        ("anyio", "import anyio._backends._asyncio as backend; del backend.TaskGroup._spawn"),
    ],
)
def test_a_library_that_is_not_as_assumed_is_named(start, script, library, change):
    path = script(f"""
        import importlib.metadata, types, {library}
        {change}
        input(importlib.metadata.version("{library}") + "\\n")
    """)
    target = start(path, version=NEWEST)
    (finding,) = dump(target.pid)["findings"]
    assert finding.startswith(f"Cannot read {library} {target.ready.strip()}, so its ")
