"""Greenlets of gevent, eventlet and SQLAlchemy, against what the target itself knows."""

import json
import os
import re
import socket
from collections import Counter
from contextlib import ExitStack

import pytest
from harness import PROGRAM, TARGETS, collapsed, tool
from processes import children, dump, family, functions, tell
from terminal import Terminal, eventually

OLDEST, NEWEST = "tasks-3.9-oldest", "tasks-3.14"
# The oldest and newest releases, and each way in which Python keeps its frames.
BUILDS = [
    ("gevent", "tasks-3.9-newest"),
    ("gevent", "tasks-3.10"),
    ("gevent", "tasks-3.11-newest"),
    ("gevent", NEWEST),
    ("eventlet", "tasks-3.9"),
    ("eventlet", "tasks-3.10"),
    ("eventlet", NEWEST),
    ("greenlet", "tasks-3.11"),
    ("greenlet", "tasks-3.12"),
    ("greenlet", NEWEST),
    ("greenlet", "tasks-3.14t"),
]


def by_name(found):
    return {task["name"]: task for task in found["tasks"]}


def places(task):
    return [[each["function"], each["file"], each["line"]] for each in task["frames"]]


def names_in(stack):
    parts = (part.split(":") for part in stack[1:])
    return tuple(f"<{part[1]}>" if part[0] == "<task>" else part[len(part) // 2] for part in parts)


@pytest.mark.parametrize(("library", "version"), BUILDS)
def test_greenlets_equal_what_the_target_reports(start, library, version):
    target = start("green.py", library, version=version)
    before = dump(target.pid)
    tell(target)
    expected = json.loads(target.stdout.readline())
    for found in before, dump(target.pid):
        tasks = by_name(found)
        assert set(tasks) == {*expected, "main", "blocker"}
        assert {task["runtime"] for task in found["tasks"]} == {"greenlet"}
        assert not [finding for finding in found["findings"] if "Cannot read" in finding]
        assert not found["tasks_partial"] and not any(it["degraded"] for it in found["tasks"])
        for name, known in expected.items():
            task = tasks[name]
            assert places(task) == known["frames"]
            awaited = sorted(it["name"] for it in found["tasks"] if task["id"] in it["waiters"])
            assert awaited == known["awaits"]
            wait = task["wait"] or {}
            assert [wait.get("kind"), wait.get("on")][: len(known["wait"] or "1")] == (
                known["wait"] or [None]
            ), name
            assert task["deadlocked"] == (name in ("left", "right"))
            assert (task["tid"] == target.pid) == (name != "other thread")
        if library == "gevent":
            assert tasks["spawned"]["spawner"] == tasks["spawner"]["id"]
        main = next(thread for thread in found["threads"] if thread["is_main"])
        assert main["task"] == tasks["blocker"]["id"] and tasks["blocker"]["running"]
        assert main["states"]["loop_busy"] == (library != "greenlet")


def test_waits_are_named_where_gevent_is_not_compiled(start, monkeypatch):
    monkeypatch.setenv("PURE_PYTHON", "1")
    target = start("green.py", "gevent", version=NEWEST)
    tasks = by_name(dump(target.pid))
    tell(target)
    for name, known in json.loads(target.stdout.readline()).items():
        assert places(tasks[name]) == known["frames"]
        assert tasks[name]["wait"]["kind"] == known["wait"][0], name
        assert tasks[name]["deadlocked"] == (name in ("left", "right"))


def test_greenlets_equal_gevents_own_report(start, script):
    path = script("""
        import gevent, gevent.util, json
        def leaf():
            gevent.sleep(999)
        def branch():
            for number in range(3):
                gevent.spawn(leaf).name = f"leaf-{number}"
            leaf()
        gevent.spawn(branch).name = "branch"
        gevent.sleep(0.01)
        input(json.dumps(gevent.util.format_run_info(thread_stacks=False)) + "\\n")
    """)
    target = start(path, version=NEWEST)
    _, *parts = re.split(r'--- <Greenlet "([^"]+)"', "\n".join(json.loads(target.ready)))
    tasks = by_name(dump(target.pid))
    assert set(tasks) == {*parts[::2], "main"} and len(tasks) == 5
    for name, text in zip(parts[::2], parts[1::2]):
        running = text.partition("Spawned at")[0]
        frames = re.findall(r'File "(.*)", line (\d+), in (\S+)', running)
        assert places(tasks[name]) == [[it, file, int(line)] for file, line, it in frames]


def test_a_greenlet_at_a_reused_address_has_its_own_time_and_name(start, script):
    path = script("""
        import gevent, time
        def brief():
            time.sleep(0.02)
        def leaked():
            gevent.sleep(999)
        print("ready", flush=True)
        while True:
            gevent.spawn(brief).join()
            gevent.sleep(0)
            gevent.spawn(leaked)
    """)
    with Terminal([PROGRAM, start(path, version=NEWEST).pid]) as terminal:
        terminal.press("4")
        terminal.wait_for(r"brief ×\d+ +[5-9]\d\.\d% ", r"leaked ×\d\d+ (growing)? +\d\.\d% ")


def test_greenlets_are_found_under_another_allocator(start, monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "malloc")
    tasks = by_name(dump(start("green.py", "greenlet", version=NEWEST).pid))
    assert functions(tasks["deep"]).count("descend") == 301


@pytest.mark.parametrize("way", ["blocks", "yields"])
def test_only_a_greenlet_that_holds_the_hub_is_a_stall(start, script, tmp_path, way):
    path = script("""
        import sys, time, gevent
        def culprit():
            time.sleep(999 if sys.argv[1] == "blocks" else 0.002)
        def handle():
            while True:
                culprit()
                gevent.sleep(0)
        handler = gevent.spawn(handle)
        print("ready", flush=True)
        handler.join()
    """)
    target = start(path, way, version=NEWEST)
    options = ["--stats", tmp_path / "stats.json", "--stall-threshold", 250, "--async-aware"]
    stacks = collapsed(target.pid, *options, seconds=0.6)
    assert names_in(stacks.most_common(1)[0][0]) == (
        *("<main>", "<module>"),
        *("<Greenlet>", "handle", "culprit"),
    )
    findings = json.loads((tmp_path / "stats.json").read_text())["findings"]
    stalls = [finding for finding in findings if "blocked the event loop" in finding]
    assert ["culprit" in stall for stall in stalls] == ([True] if way == "blocks" else [])


def test_greenlets_that_come_and_go_are_found_and_never_mixed_up(start, script):
    path = script("""
        import gevent, random
        def inner_a(): gevent.sleep(random.random() / 200)
        def inner_b(): gevent.sleep(random.random() / 200)
        def outer_a(): sorted([1], key=lambda _: inner_a())
        def outer_b(): inner_b()
        def parked(): gevent.sleep(999)
        print("ready", flush=True)
        for turn in range(10**9):
            kept = [gevent.spawn(parked) for _ in range(500 if turn == 20 else 0)]
            gevent.joinall([gevent.spawn(random.choice([outer_a, outer_b])) for _ in range(30)])
    """)
    target = start(path, version=NEWEST)
    seen = Counter()

    def has_seen_all():
        stacks = collapsed(target.pid, "--async-aware", "--async-mode=all", seconds=0.6)
        for stack, count in stacks.items():
            names = names_in(stack)
            seen.update(dict.fromkeys(names, count))
            assert len({name[6] for name in names if name[:6] in ("outer_", "inner_")}) <= 1, names
        return seen["inner_a"] and seen["inner_b"] and seen["parked"] >= 500

    eventually(has_seen_all, lambda: seen)


def test_the_main_thread_has_its_name_under_gevent(start, script):
    path = script("""
        from gevent import monkey
        monkey.patch_all()
        import threading, time
        print(threading.current_thread().name, flush=True)
        time.sleep(999)
    """)
    target = start(path, version=NEWEST)
    assert dump(target.pid)["threads"][0]["name"] == target.ready.strip() == "MainThread"


def test_sqlalchemys_greenlet_is_a_part_of_its_task(start, tmp_path):
    target = start("async_queries.py", tmp_path / "db", version=NEWEST)
    found = dump(target.pid)
    tasks = by_name(found)
    assert set(tasks) == {"Task-1", "waiting", "running"}
    for name, work in ("waiting", "query"), ("running", "block"):
        chain = ["handler", "AsyncConnection.run_sync", "greenlet_spawn", work]
        assert functions(tasks[name])[:4] == chain
    assert "Connection.execute" in functions(tasks["waiting"])
    main = found["threads"][0]
    assert main["task"] == tasks["running"]["id"] and main["states"]["loop_busy"]
    assert functions(main)[0] == "<module>" and functions(main).count("greenlet_spawn") == 1


def test_a_stuck_gunicorn_workers_first_screen_says_who_waits_for_what(tmp_path):
    with ExitStack() as stack:
        peer, listener = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "12")
        port = peer.getsockname()[1]
        command = [tool(NEWEST, "python"), "-B", "-m", "gunicorn", "-k", "gevent"]
        command += ["-b", f"fd://{listener.fileno()}", "stuck_application:application"]
        environment = {
            **os.environ,
            "PEER_PORT": str(port),
            "PYTHONPATH": TARGETS,
            "HOME": tmp_path,
        }
        options = {"env": environment, "pass_fds": [listener.fileno()], "cwd": tmp_path}
        master = stack.enter_context(family(*command, **options))
        for _ in range(16):
            client = stack.enter_context(socket.create_connection(listener.getsockname()))
            client.sendall(b"GET /stuck HTTP/1.1\r\nHost: test\r\n\r\n")
        for _ in range(4):
            stack.enter_context(peer.accept()[0])
        (worker,) = children(master.pid)

        def waits():
            requests = [it for it in dump(worker)["tasks"] if "application" in functions(it)]
            return Counter(it["wait"] and (it["wait"]["kind"], it["wait"]["on"]) for it in requests)

        expected = {("semaphore", "connections"): 12, ("socket", f"127.0.0.1:{port}"): 4}
        eventually(lambda: waits() == expected, waits)
        with Terminal([PROGRAM, worker]) as terminal:
            terminal.wait_for(
                "12 requests keep waiting in application",
                "connections; 4 in query",
                f"127.0.0.1:{port}",
            )


def test_a_gevent_server_whose_requests_queue_briefly_has_no_finding(start, script, tmp_path):
    path = script("""
        from gevent import monkey; monkey.patch_all()
        import gevent.lock, gevent.pywsgi, time, urllib.request
        slots = gevent.lock.Semaphore(2)
        def application(environ, start_response):
            with slots:
                time.sleep(0.02)
            start_response("200 OK", [])
            return []
        server = gevent.pywsgi.WSGIServer(("127.0.0.1", 0), application, log=None)
        server.start()
        def client():
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for _ in range(1000):
                opener.open(f"http://127.0.0.1:{server.server_port}/").read()
        clients = [gevent.spawn(client) for _ in range(6)]
        print("ready", flush=True)
        gevent.joinall(clients)
    """)
    options = ["--stats", tmp_path / "stats.json", "--async-aware", "--async-mode=all"]
    stacks = collapsed(start(path, version=NEWEST).pid, *options, seconds=2.6)
    assert any("application" in names_in(stack) for stack in stacks)
    findings = json.loads((tmp_path / "stats.json").read_text())["findings"]
    assert not [finding for finding in findings if "keep waiting" in finding]
