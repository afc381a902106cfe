"""trio's tasks, and anyio's on both back ends, against what the target itself knows."""

import json

import pytest
from harness import collapsed
from processes import dump, functions
from test_greenlets import NEWEST, OLDEST, by_name, names_in, places

VERSIONS = ["tasks-3.9", "tasks-3.11", NEWEST]
TRIO_VERSIONS = [*VERSIONS, "tasks-3.12", "tasks-3.14t"]


def parents(found):
    names = {task["id"]: task["name"] for task in found["tasks"]}
    return {task["name"]: names.get(task["parent"]) for task in found["tasks"]}


@pytest.mark.parametrize("version", TRIO_VERSIONS)
def test_trios_tasks_equal_its_own_tree(start, version):
    target = start("nurseries.py", "trio", version=version)
    expected, found = json.loads(target.ready), dump(target.pid)
    tasks = by_name(found)
    assert parents(found) == {name: known["parent"] for name, known in expected.items()}
    assert {(task["runtime"], task["tid"]) for task in found["tasks"]} == {("trio", target.pid)}
    for name in expected.keys() - {"blocker"}:
        assert places(tasks[name]) == expected[name]["frames"]
    for kind in "sleep", "queue", "socket", "lock", "event", "semaphore":
        assert tasks[kind]["wait"]["kind"] == kind
    assert tasks["socket"]["wait"]["on"] == expected["socket"]["peer"]
    assert found["threads"][0]["task"] == tasks["blocker"]["id"]
    assert functions(tasks["blocker"]) == ["trio_blocker", "block"]


@pytest.mark.parametrize(
    ("backend", "version"),
    [("asyncio", version) for version in (*VERSIONS, "tasks-3.11-newest")]
    + [("trio", "tasks-3.11"), ("trio", NEWEST)],
)
def test_a_task_groups_children_are_under_their_parent(start, backend, version):
    target = start("nurseries.py", f"anyio-{backend}", version=version)
    found = dump(target.pid)
    ours = parents(found)
    assert not [finding for finding in found["findings"] if "Cannot read" in finding]
    assert ours["leaf"] == ours["blocker"] == "branch"
    assert ours["branch"] == json.loads(target.ready)["branch"]["parent"] is not None


def test_a_programs_own_module_called_trio_is_not_an_unfit_release(start, script):
    script("members = 3", "trio.py")
    assert not dump(start(script("import trio; input('ready\\n')")).pid)["findings"]


def test_the_oldest_anyios_children_are_under_their_parent(start, script):
    path = script("""
        import anyio
        async def leaf():
            await anyio.sleep(0.01)
            input("ready\\n")
        async def branch():
            async with anyio.create_task_group() as group:
                await group.spawn(leaf)
                await anyio.sleep(999)
        async def main():
            async with anyio.create_task_group() as group:
                await group.spawn(branch)
                await anyio.sleep(999)
        anyio.run(main)
    """)
    found = dump(start(path, version=OLDEST).pid)
    ours = {"main", "branch", "leaf"}
    work = {task["id"]: min(ours & set(functions(task))) for task in found["tasks"]}
    tree = {work[task["id"]]: work.get(task["parent"]) for task in found["tasks"]}
    assert tree == {"main": None, "branch": "main", "leaf": "branch"} and not found["findings"]


@pytest.mark.parametrize("way", ["blocks", "yields"])
def test_only_a_step_that_holds_trio_is_a_stall(start, script, tmp_path, way):
    path = script("""
        import sys, time, trio
        def culprit():
            time.sleep(999 if sys.argv[1] == "blocks" else 0.002)
        async def handle():
            print("ready", flush=True)
            while True:
                culprit()
                await trio.sleep(0)
        async def main():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(handle, name="handler")
        trio.run(main)
    """)
    target = start(path, way, version=NEWEST)
    options = ["--stats", tmp_path / "stats.json", "--stall-threshold", 250, "--async-aware"]
    names = names_in(collapsed(target.pid, *options, seconds=0.6).most_common(1)[0][0])
    assert "<__main__.main>" in names and names[-3:] == ("<handler>", "handle", "culprit")
    findings = json.loads((tmp_path / "stats.json").read_text())["findings"]
    stalls = [finding for finding in findings if "blocked the event loop" in finding]
    assert ["culprit" in stall for stall in stalls] == ([True] if way == "blocks" else [])
