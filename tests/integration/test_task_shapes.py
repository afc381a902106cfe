"""asyncio's less usual tasks, awaitables and loops."""

import json
import re
from collections import Counter

import pytest
from harness import PROGRAM, collapsed, parse_collapsed, top
from processes import dump, functions
from terminal import Terminal, eventually
from test_asyncio import WEB, by_name, names_in
from test_perfetto import trace_of


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14t", "3.15"])
def test_an_eager_tasks_first_step_keeps_its_parent(start, script, version):
    path = script("""
        import asyncio
        async def child():
            asyncio.current_task().set_name("child")
            input("ready\\n")
        async def helper():
            await asyncio.create_task(child())
        async def main():
            asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            await helper()
        asyncio.run(main())
    """)
    stacks = collapsed(start(path, version=version).pid, "--async-aware", seconds=0.15)
    expected = ("<Task-1>", "main", "helper", "<child>", "child")
    assert {names_in(stack) for stack in stacks if "<task>:child:0" in stack} == {expected}


@pytest.mark.parametrize(
    ("version", "loop"), [*((it, "asyncio") for it in ("3.12", "3.14t", "3.15")), (WEB, "uvloop")]
)
def test_eager_tasks_that_no_census_sees_keep_their_parents(start, script, tmp_path, version, loop):
    path = script("""
        import asyncio, itertools, sys, time
        def block():
            time.sleep(0.002)
        async def inner():
            block()
        async def outer():
            await asyncio.Task(inner(), loop=asyncio.get_running_loop(), eager_start=True)
        async def helper():
            await asyncio.create_task(outer())
        async def request():
            await asyncio.sleep(0)
            await helper()
        async def main():
            asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            print("ready", flush=True)
            for number in itertools.count():
                await asyncio.Task(request(), name=f"request-{number}")
        __import__(sys.argv[1]).run(main())
    """)
    recording = tmp_path / "eager.ttop"
    options = ["--capture=stop", "--binary", "-o", recording, "-d", 0.3]
    pid = start(path, loop, version=version).pid

    def record_past_the_first_census():
        top("attach", *options, pid)
        text = top("replay", "--collapsed", "--async-aware", "-o-", recording).stdout
        return "<task>:" in text and text

    replayed = eventually(record_past_the_first_census)
    shapes = Counter()
    for stack, count in parse_collapsed(replayed).items():
        names = tuple(re.sub(r"-\d+", "", name) for name in names_in(stack)[-8:])
        shapes[names] += count * (names[-1] == "block" and "<Task>" in names[-3:])
    expected = ("<request>", "request", "helper", "<Task>", "outer", "<Task>", "inner", "block")
    assert shapes.most_common(1)[0][0] == expected
    for names in +shapes:  # a task may end before its name is read
        assert all(name in (it, "<<unknown task>>") for name, it in zip(names, expected)), names
    tasks = [it.task for it in trace_of(recording).samples if it.frames[-1].name == "block"]
    parents = Counter(task.parent and task.parent.parent for task in tasks if task)
    requests = sum(count for it, count in parents.items() if it and it.name.startswith("request"))
    assert requests > parents.total() / 2


def test_a_coroutine_that_runs_the_loop_is_no_parent_task(start, script):
    path = script("""
        import uvloop
        async def work():
            input("ready\\n")
        async def cell():
            uvloop.new_event_loop().run_until_complete(work())
        cell().send(None)
    """)
    pid = start(path, version=WEB).pid
    shapes = eventually(
        lambda: {
            names_in(stack)
            for stack in collapsed(pid, "--async-aware", seconds=0.15)
            if "<task>:Task-1:0" in stack
        }
    )
    assert shapes == {("<Task-1>", "work")}


def test_async_generators_and_as_completed(start, script, version):
    path = script("""
        import asyncio
        async def rows():
            await asyncio.sleep(999)
            yield
        async def read():
            async for _ in rows():
                pass
        async def collect():
            for each in asyncio.as_completed([asyncio.create_task(read(), name="read")]):
                await each
        async def step():
            await asyncio.sleep(0.01)
            input("ready\\n")
            yield
        async def main():
            collecting = asyncio.create_task(collect(), name="collect")
            await asyncio.create_task(step().asend(None), name="step")
        asyncio.run(main())
    """)
    found = dump(start(path, version=version).pid)
    tasks = by_name(found)
    assert functions(tasks["read"]) == ["read", "rows", "sleep"]
    assert tasks["read"]["waiters"] == [tasks["collect"]["id"]]
    assert found["threads"][0]["task"] == tasks["step"]["id"]
    assert functions(tasks["step"]) == ["step"]


@pytest.mark.parametrize("version", ["3.9", "3.15"])
def test_a_task_whose_awaitable_is_a_class_is_seen_running(start, script, version):
    path = script("""
        import asyncio, collections.abc
        class Steps(collections.abc.Coroutine):
            def send(self, value):
                input("ready\\n")
            throw = __await__ = None
        async def main():
            await asyncio.create_task(Steps(), name="steps")
        asyncio.run(main())
    """)
    found = dump(start(path, version=version).pid)
    assert found["threads"][0]["task"] == by_name(found)["steps"]["id"]


def test_a_chain_goes_on_through_cythons_coroutines(start, script):
    path = script("""
        import asyncio, socket, uvloop
        ends = socket.socketpair()
        ends[0].setblocking(False)
        async def main():
            loop = asyncio.get_running_loop()
            loop.call_soon(input, "ready\\n")
            await loop.sock_recv(ends[0], 1)
        asyncio.run(main(), loop_factory=uvloop.Loop)
    """)
    (task,) = dump(start(path, version=WEB).pid)["tasks"]
    assert functions(task) == ["main", "Loop.sock_recv"]
    assert task["frames"][1]["file"].endswith("loop.pyx") and not task["degraded"]


@pytest.mark.parametrize("way", ["blocks", "turns"])
def test_a_loop_that_is_entered_again_is_stalled_only_by_its_steps(start, script, tmp_path, way):
    path = script("""
        import asyncio, nest_asyncio, sys, time
        nest_asyncio.apply()
        async def inner():
            print("ready", flush=True)
            while True:
                await asyncio.sleep(0.01)
                time.sleep(999 if sys.argv[1] == "blocks" else 0)
        async def outer():
            asyncio.run(inner())
        asyncio.run(outer())
    """)
    target = start(path, way, version="tasks-3.11")
    options = ["--stats", tmp_path / "stats.json", "--stall-threshold", 200]
    collapsed(target.pid, *options, seconds=0.45)
    findings = json.loads((tmp_path / "stats.json").read_text())["findings"]
    stalls = [finding for finding in findings if "blocked the event loop" in finding]
    assert ["inner" in stall for stall in stalls] == ([True] if way == "blocks" else [])


@pytest.mark.parametrize("version", ["3.9", "3.15"])
def test_a_renamed_task_keeps_its_age(start, script, version):
    path = script("""
        import asyncio, itertools
        async def main():
            print("ready", flush=True)
            for name in itertools.cycle(["reading", "writing", "resting"]):
                asyncio.current_task().set_name(name)
                await asyncio.sleep(0.07)
        asyncio.run(main())
    """)
    with Terminal([PROGRAM, start(path, version=version).pid]) as terminal:
        terminal.press("4")
        terminal.wait_for(r"ing .* [1-9]\.\d s main")


RENAMERS = """
    import asyncio, itertools, sys
    numbers = itertools.count()
    def label():
        asyncio.current_task().set_name(f"job-{next(numbers)}")
    async def itself():
        for number in numbers:
            asyncio.current_task().set_name(f"job-{number}")
            await asyncio.sleep(0.005)
    async def helper():
        while True:
            label()
            await asyncio.sleep(0.005)
    async def another():
        task = asyncio.create_task(asyncio.sleep(999))
        for number in numbers:
            task.set_name(f"job-{number}")
            await asyncio.sleep(0.005)
    async def job(name_itself):
        a = b = c = d = e = f = g = h = i = j = k = None  # a size of its own, so one address
        await asyncio.sleep(0)
        name_itself and label()
        await asyncio.sleep(0.005)
    async def self_named():
        while True:
            await asyncio.create_task(job(True))
            await asyncio.sleep(0)
    async def named():
        for number in numbers:
            task = asyncio.create_task(job(False))
            task.set_name(f"job-{number}")
            await task
            del task
            await asyncio.sleep(0)
    def spawn(coroutine):
        return asyncio.create_task(coroutine)
    async def wrapped():
        for number in numbers:
            task = spawn(job(False))
            task.set_name(f"job-{number}")
            await task
            del task
            await asyncio.sleep(0)
    loop = asyncio.new_event_loop()
    loop.call_later(0.01, lambda: print("ready", flush=True))
    loop.run_until_complete(globals()[sys.argv[1]]())
"""


def jobs_by_census(target, tmp_path):
    """The task that is named job-N in each of four censuses or more."""

    def record():
        recording = tmp_path / "jobs.ttop"
        top("attach", "--binary", "-o", recording, "-r", 200, "-d", 0.35, target.pid)
        samples = trace_of(recording, "--async-aware", "--async-mode=all").samples
        jobs[:] = [it.task.iid for it in samples if not it.tid and it.task.name.startswith("job-")]
        return len(jobs) >= 4

    jobs = []
    eventually(record)
    return jobs


@pytest.mark.parametrize(
    ("way", "version"),
    [("itself", it) for it in ("3.9", "3.10", "3.11", "3.12", "3.14t")]
    + [("helper", "3.15")]
    + [("another", it) for it in ("3.9", "3.11", "3.15")],
)
def test_a_task_whose_name_gets_new_numbers_stays_one(start, script, tmp_path, way, version):
    jobs = jobs_by_census(start(script(RENAMERS), way, version=version), tmp_path)
    assert max(Counter(jobs).values()) > len(jobs) / 2


@pytest.mark.parametrize("way", ["self_named", "named", "wrapped"])
def test_numbered_tasks_at_one_address_stay_apart(start, script, tmp_path, way):
    jobs = jobs_by_census(start(script(RENAMERS), way, version="3.12"), tmp_path)
    assert len(set(jobs)) > len(jobs) / 2
