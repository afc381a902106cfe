"""Tasks, their chains and their waiters, against what the target itself knows."""

import http.client
import json
import threading
import time
from collections import Counter

import pytest
from harness import (
    FIRST_PATCHES,
    MUSL,
    PROGRAM,
    SYSTEM,
    TARGETS,
    VERSIONS,
    collapsed,
    parse_collapsed,
    python,
    top,
)
from processes import Profiler
from terminal import Terminal, eventually

WEB = "web"  # 3.13, with uvloop and aiohttp
ONE_OF_EACH_KIND = ["3.9", "3.12", "3.14t", "3.15"]  # of the ways in which tasks are kept
LOOPS = [("3.9", "asyncio"), ("3.15", "asyncio"), (WEB, "uvloop")]


def dump(pid):
    return json.loads(top("dump", "--json", pid).stdout)


def dump_when(pid, condition):
    """A target says that it is ready a moment before it parks."""
    deadline = time.monotonic() + 20
    while not condition(found := dump(pid)):
        assert time.monotonic() < deadline, found
    return found


def by_name(found):
    return {task["name"]: task for task in found["tasks"]}


def functions(owner):
    return [frame["function"] for frame in owner["frames"]]


def is_blocked(found):
    return functions(found["threads"][0])[-1] == "block"


def names_in(stack):
    """("<task>:main:0", "a.py:work:3") gives ("<main>", "work")."""
    parts = (part.split(":") for part in stack[1:])
    return tuple(f"<{part[1]}>" if part[0] == "<task>" else part[len(part) // 2] for part in parts)


def sample(pid, tmp_path, *options, seconds=0.3):
    stacks = collapsed(pid, "--stats", tmp_path / "stats.json", *options, seconds=seconds)
    return stacks, json.loads((tmp_path / "stats.json").read_text())


@pytest.mark.parametrize(
    ("version", "flavour"),
    [(version, flavour) for version in VERSIONS for flavour in ("c", "python")]
    + [(version, "c") for version in [*FIRST_PATCHES, MUSL]]
    + [(WEB, "uvloop")],
)
def test_tasks_equal_what_the_target_reports(start, version, flavour):
    target = start("awaits.py", flavour, version=version)
    found = dump(target.pid)
    names = {task["id"]: task["name"] for task in found["tasks"]}
    ours = [
        {
            "name": task["name"],
            "tid": task["tid"] or None,
            "waiters": sorted(names[waiter] for waiter in task["waiters"]),
            "frames": [[each["function"], each["file"], each["line"]] for each in task["frames"]],
        }
        for task in found["tasks"]
    ]
    expected = json.loads(target.ready)
    assert {task["name"]: task for task in ours} == {task["name"]: task for task in expected}
    assert len(ours) == len(expected)
    assert not found["tasks_partial"]
    for task in found["tasks"]:
        assert not (task["running"] or task["deadlocked"] or task["degraded"])
        assert task["parent"] in (task["waiters"] or [None])


@pytest.mark.parametrize(
    ("version", "way", "loop"),
    [(version, "blocked", "asyncio") for version in VERSIONS]
    + [(version, "python_task", "asyncio") for version in ONE_OF_EACH_KIND]
    + [(version, "eager", "asyncio") for version in ("3.12", "3.13", "3.15")]
    + [(WEB, way, "uvloop") for way in ("blocked", "eager")],
)
def test_the_running_task_is_the_one_in_the_census(start, version, way, loop):
    found = dump_when(start("loop_work.py", way, loop, version=version).pid, is_blocked)
    (thread,) = found["threads"]
    leaf = by_name(found)["leaf"]
    assert thread["task"] == leaf["id"]
    assert thread["states"]["in_loop"] and thread["states"]["loop_busy"]
    assert leaf["running"] and leaf["tid"] == thread["tid"]
    assert functions(leaf) == ["blocker", "block"]


@pytest.mark.parametrize(("version", "loop"), LOOPS)
def test_a_callback_is_busy_and_an_idle_loop_is_not(start, version, loop):
    busy = dump_when(start("loop_work.py", "callback", loop, version=version).pid, is_blocked)
    (thread,) = busy["threads"]
    assert thread["states"]["in_loop"] and thread["states"]["loop_busy"]
    assert thread["task"] is None

    target = start("loop_work.py", "idle", loop, version=version)
    idle = dump_when(target.pid, lambda found: "ready" not in functions(found["threads"][0]))
    (thread,) = idle["threads"]
    assert thread["states"]["in_loop"] and not thread["states"]["loop_busy"]


def test_an_idle_subclass_of_uvloop_is_not_busy(start, script):
    path = script("""
        import asyncio, uvloop

        class Loop(uvloop.Loop):
            def run_forever(self):
                self.call_later(0.01, lambda: print("ready", flush=True))
                super().run_forever()

        asyncio.run(asyncio.sleep(3600), loop_factory=Loop)
    """)
    target = start(path, version=WEB)
    found = dump_when(target.pid, lambda it: functions(it["threads"][0])[-1] == "Loop.run_forever")
    states = found["threads"][0]["states"]
    assert states["in_loop"] and not states["loop_busy"]


def test_a_uvloop_that_no_python_frame_reveals_is_found(start):
    found = dump(start("awaits.py", "uvloop", version=WEB).pid)
    in_loop = {thread["tid"] for thread in found["threads"] if thread["states"]["in_loop"]}
    assert in_loop == {by_name(found)[name]["tid"] for name in ("main", "other")}


@pytest.mark.parametrize(("version", "loop"), LOOPS)
def test_stacks_run_from_the_root_task_to_the_leaf(start, version, loop):
    target = start("loop_work.py", "blocked", loop, version=version)
    dump_when(target.pid, is_blocked)
    stack = names_in(collapsed(target.pid, "--async-aware", seconds=0.2).most_common(1)[0][0])
    expected = ("main", "blocked", "<middle>", "middle", "<leaf>", "blocker", "block")
    assert stack[0] == "<main>"
    assert stack[-len(expected) :] == expected


def test_tasks_of_a_subinterpreter(start, script):
    path = script("""
        import asyncio
        from concurrent import interpreters

        INSIDE = '''if True:
            import asyncio, time
            async def block():
                asyncio.current_task().set_name("inside")
                print("ready", flush=True)
                time.sleep(3600)
            asyncio.run(block())
        '''

        async def main():
            asyncio.current_task().set_name("outside")
            await asyncio.to_thread(interpreters.create().exec, INSIDE)

        asyncio.run(main())
    """)
    found = dump(start(path, version="3.14").pid)
    tasks = by_name(found)
    assert set(tasks) == {"inside", "outside"}
    (thread,) = (thread for thread in found["threads"] if thread["task"] == tasks["inside"]["id"])
    assert thread["tid"] == tasks["inside"]["tid"] != tasks["outside"]["tid"]


@pytest.mark.parametrize("version", ["3.11", "3.15"])
def test_asyncio_without_its_accelerator(start, script, version):
    path = script(f"""
        import runpy, sys
        sys.modules["_asyncio"] = None
        runpy.run_path({str(TARGETS / "loop_work.py")!r})
    """)
    found = dump_when(start(path, "blocked", version=version).pid, is_blocked)
    (thread,) = found["threads"]
    tasks = by_name(found)
    assert thread["task"] == tasks["leaf"]["id"]
    assert tasks["leaf"]["parent"] == tasks["middle"]["id"]
    assert tasks["middle"]["tid"] == thread["tid"]


def test_all_mode_has_the_waiting_tasks(start):
    target = start("awaits.py", "c")
    stacks = collapsed(target.pid, "--async-aware", "--async-mode", "all", seconds=0.2)
    assert {
        ("<gather>", "gather", "<a<gather>", "park", "sleep"),
        ("<group>", "group", "TaskGroup.__aexit__", "<b<group>", "park", "sleep"),
    } <= set(map(names_in, stacks))


@pytest.mark.parametrize(("version", "loop"), LOOPS)
@pytest.mark.parametrize("way", ["quick_steps", "quick_reads", "blocked", "callback"])
def test_only_a_loop_that_does_not_turn_is_stalled(start, tmp_path, version, loop, way):
    target = start("loop_work.py", way, loop, version=version)
    _, stats = sample(target.pid, tmp_path, "--stall-threshold", 200, seconds=0.35)
    stalls = [finding for finding in stats["findings"] if "event loop" in finding]
    assert len(stalls) == (0 if way.startswith("quick") else 1), stats["findings"]


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_asyncio_imported_after_we_attach(script, version):
    path = script("""
        import time
        time.sleep(0.1)
        import asyncio

        async def work():
            for _ in range(40):
                time.sleep(0.002)
                await asyncio.sleep(0)

        async def main():
            await asyncio.gather(*(asyncio.create_task(work(), name=name) for name in "ab"))

        asyncio.run(main())
    """)
    options = ["--python", python(version), "--async-aware", "--collapsed", "-o-"]
    stacks = set(map(names_in, parse_collapsed(top("run", *options, path).stdout)))
    assert {("<Task-1>", "main", f"<{name}>", "work") for name in "ab"} <= stacks


@pytest.mark.alone
@pytest.mark.parametrize(("version", "loop"), [("3.15", "asyncio"), (WEB, "uvloop")])
def test_two_tasks_share_the_loop_75_to_25(start, version, loop):
    target = start("loop_work.py", "shares", loop, version=version)
    samples = Counter()
    for stack, count in collapsed(target.pid, "--async-aware", "-r", "2k", seconds=0.8).items():
        for name in "heavy", "light":
            if f"<{name}>" in names_in(stack):
                assert name in names_in(stack)
                samples[name] += count
    print(file=target.stdin, flush=True)
    real = float(target.stdout.readline())
    assert samples["heavy"] / samples.total() == pytest.approx(real, abs=0.05)


@pytest.mark.parametrize("version", ONE_OF_EACH_KIND)
def test_tasks_that_come_and_go_are_never_mixed_up(start, tmp_path, version):
    target = start("loop_work.py", "churn", version=version)
    stacks, stats = sample(target.pid, tmp_path, "--async-aware", "--async-mode=all", seconds=0.8)
    seen = Counter()
    for stack, count in stacks.items():
        names = names_in(stack)
        seen.update({name: count for name in names})
        sides = {name.rstrip(">")[-1] for name in names if "outer_" in name or "inner_" in name}
        assert len(sides) <= 1, names
    assert seen["inner_a"] and seen["inner_b"]
    assert seen["<parked>"] >= 200 * (stats["counters"]["censuses"] - 1) > 0
    assert not [finding for finding in stats["findings"] if "each other" in finding]


@pytest.mark.parametrize("version", ["3.9", SYSTEM, "3.14t"])
def test_odd_names_deep_chains_and_cycles(start, tmp_path, version):
    target = start("odd_tasks.py", version=version)
    tasks = by_name(dump(target.pid))
    assert set(json.loads(target.ready)) <= set(tasks)
    assert {
        "y" * 200 + "(len=201)",
        "z" * 200 + "(len=1000000)",
        "務" * 63 + "(len=200)",
        "nul\\x00",
        "lone\\udc80",
    } <= set(tasks)

    assert functions(tasks["deep 2048"]) == ["descend"] * 2047 + ["sleep"]
    for frames in 2049, 5000:
        marker = f"<{frames - 2047} frames omitted>"
        chain = ["descend"] * 1024 + [marker] + ["descend"] * 1022 + ["sleep"]
        assert functions(tasks[f"deep {frames}"]) == chain

    assert {name for name, task in tasks.items() if task["deadlocked"]} == {"left", "right"}
    counters = sample(target.pid, tmp_path, seconds=0.2)[1]["counters"]
    assert counters["truncated_task"] >= 5 * counters["censuses"] > 0


def test_past_the_limit_the_census_is_partial(start, tmp_path):
    target = start("many_tasks.py", 200_000, version="3.15")
    counters = sample(target.pid, tmp_path, seconds=0.2)[1]["counters"]
    assert (counters["censuses"], counters["partial_census"]) == (1, 0)
    print(file=target.stdin, flush=True)
    target.stdout.readline()
    counters = sample(target.pid, tmp_path, seconds=0.2)[1]["counters"]
    assert (counters["censuses"], counters["partial_census"]) == (1, 1)


def request_until(stop, port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for _ in range(5000):
        connection.request("GET", "/")
        connection.getresponse().read()
        if stop.is_set():
            break
    connection.close()


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_aiohttp_under_load(start, tmp_path, loop):
    target = start("web_server.py", loop, version=WEB)
    stop = threading.Event()
    clients = [
        threading.Thread(target=request_until, args=(stop, int(target.ready))) for _ in "123"
    ]
    rendering = Counter()

    def is_mostly_in_tasks():
        """Ticks have no task until the first census, which a loaded machine can delay."""
        rendering.clear()
        for stack, count in profiler.stacks().items():
            names = names_in(stack)
            if names[-2:] == ("handle", "render"):
                rendering[names[0].startswith("<Task-") and "Handle._run" not in names] += count
        return rendering[True] > 4 * rendering[False] + 20

    for client in clients:
        client.start()
    try:
        with Profiler(tmp_path, target.pid, "--async-aware") as profiler:
            eventually(is_mostly_in_tasks, lambda: rendering)
            profiler.finish()
        assert profiler.stats()["counters"]["censuses"] > 0
    finally:
        stop.set()
        for client in clients:
            client.join()


def test_tasks_leave_the_screen_when_the_last_one_ends(start, script):
    path = script("""
        import asyncio, sys

        async def main():
            asyncio.current_task().set_name("only one")
            print("ready", flush=True)
            input()

        asyncio.run(main())
        sys.stdin.read()
    """)
    target = start(path)
    with Terminal([PROGRAM, target.pid]) as terminal:
        terminal.press("4")
        terminal.wait_for("only one", r"\b1 task\b")
        print(file=target.stdin, flush=True)
        terminal.wait_for("Tasks", without=r"\b1 task\b")
        assert terminal.quit() == 0
