"""Wrappers, the list of Python processes, and --subprocesses."""

import itertools
import json
import os
import re
import signal
import socket
import urllib.request
from pathlib import Path

import pytest
from harness import PROGRAM, SYSTEM, TARGETS, python, tool, top
from processes import (
    WAITING_ROOM,
    Profiler,
    dump,
    facts,
    family,
    function_names,
    need,
    tell,
)
from terminal import Terminal, eventually

POOL = TARGETS / "worker_pool.py"


def wrapped(*versions):
    """A shell, under a shell, that runs one waiting room for each version."""
    rooms = "".join(f"{python(version)} {WAITING_ROOM} <&3 | cat & " for version in versions)
    return family("sh", "-c", 'sh -c "$0"; :', f"exec 3<&0; {rooms} wait", env={})


def test_a_wrappers_one_python_is_used():
    with wrapped(SYSTEM) as shell:
        pid = facts(shell)["pid"]
        done = top("dump", "--json", shell.pid)
        assert json.loads(done.stdout)["pid"] == pid
        assert f"process {shell.pid} is not Python: using its descendant {pid}" in done.stderr


def test_several_are_listed_or_offered_or_all_followed():
    with wrapped("3.10", "3.14") as shell:
        rooms = [facts(shell), facts(shell)]
        pids = sorted(room["pid"] for room in rooms)
        errors = top("attach", shell.pid, status=1).stderr
        assert "2 Python descendants" in errors
        for room in rooms:
            assert re.search(
                rf"^ *{room['pid']} \S+ +{room['version']} .*waiting_room", errors, re.M
            )

        dumped = dump(shell.pid, "--subprocesses")
        assert [process["pid"] for process in dumped["processes"]] == pids
        assert sorted(thread["pid"] for thread in dumped["threads"]) == sorted(pids * 2)

        with Terminal([PROGRAM, shell.pid]) as terminal:
            terminal.wait_for(*(rf"\b{pid}\b" for pid in pids))
            terminal.press("Enter")
            terminal.wait_for("wait_in_main")
            assert terminal.quit() == 0


def test_with_no_argument_python_processes_are_listed_busiest_first():
    """In a PID namespace, where there are no processes but the test's."""
    sleeper = "import time; print(flush=True); time.sleep(60)"
    spinner = "print(flush=True)\nwhile True: pass"
    program = (
        f"{python('2.7')} -uc 'import time; print; time.sleep(60)' & {python('3.12')} -c '{sleeper}' &"
        f"{python('3.13')} -c '{spinner}' & read go; {PROGRAM}"
    )
    unshare = [need("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    with family(*unshare, "sh", "-c", program) as shell:
        for _ in range(3):
            shell.stdout.readline()
        heading, *rows = shell.communicate("\n", timeout=30)[0].splitlines()
    assert heading.split() == ["PID", "USER", "VERSION", "CPU", "COMMAND"]
    versions = [row.split()[2].rpartition(".")[0] for row in rows]
    assert (versions[0], sorted(versions[1:])) == ("3.13", ["2.7", "3.12"])
    assert ["too old" in row for row in rows] == [version == "2.7" for version in versions]


@pytest.mark.parametrize(
    ("method", "version"),
    [
        ("fork", "3.9"),
        ("fork", "3.13t"),
        ("spawn", SYSTEM),
        ("forkserver", "3.14"),
        ("futures", "3.12"),
    ],
)
def test_workers_are_followed_as_they_come(tmp_path, method, version):
    with family(python(version), POOL, method) as master:
        master.stdout.readline()
        tell(master)
        pids = [int(master.stdout.readline()) for _ in range(2)]
        with Profiler(tmp_path, master.pid, "--subprocesses") as profiler:
            tell(master)
            pids += [int(master.stdout.readline()) for _ in range(2)]
            profiler.wait_for("serve", *pids)
            profiler.finish()
            stacks = profiler.stacks()
    serving = {stack[:2] for stack in stacks if "serve" in function_names([stack])}
    assert serving == {(f"pid:{pid}", f"tid:{pid}") for pid in pids}
    assert "serve" not in function_names(stacks, f"pid:{master.pid}")
    assert profiler.stats()["counters"]["skipped_process"] == 0


def test_other_programs_are_passed_over_and_the_unreadable_counted(script, tmp_path):
    program = script(f"""
        import subprocess
        input("ready\\n")
        subprocess.Popen([{python("3.8")!r}, "-c", "import time; time.sleep(60)"])
        subprocess.run(["sh", "-c", "sleep 60 & {python("3.10")} {WAITING_ROOM}; :"])
    """)
    with family(python("3.15"), program) as master:
        master.stdout.readline()
        with Profiler(tmp_path, master.pid, "--subprocesses") as profiler:
            tell(master)
            profiler.wait_for("wait_in_main", facts(master)["pid"])
            errors = profiler.finish()
    assert profiler.stats()["counters"]["skipped_process"] == 1
    assert "runs Python 3.8." in errors


def test_children_that_come_and_go_leave_nothing_open(script, tmp_path):
    program = script("""
        import os, sys, time
        print("ready", flush=True)
        for line in sys.stdin:
            for index in range(40):
                if not os.fork():
                    time.sleep(index / 400 * int(line))
                    os._exit(0)
            for index in range(40):
                os.wait()
            print("done", flush=True)
    """)
    with family(python(), program) as master:
        master.stdout.readline()
        with Profiler(tmp_path, master.pid, "--subprocesses") as profiler:
            profiler.wait_for("<module>", master.pid)
            folder = f"/proc/{profiler.process.pid}/fd"
            before = len(os.listdir(folder))

            rounds = itertools.count(1)

            def churn():
                tell(master, str(next(rounds)))  # they live longer, for a slow machine
                master.stdout.readline()
                return len({stack[0] for stack in profiler.stacks()}) > 20

            eventually(churn)
            eventually(lambda: len(os.listdir(folder)) <= before)
            profiler.finish()


def test_without_the_flag_workers_are_mentioned_and_one_key_follows_them():
    with family(python(), POOL, "fork") as master:
        master.stdout.readline()
        tell(master)
        pids = [int(master.stdout.readline()) for _ in range(2)]
        done = top("attach", "--collapsed", "-o-", "-d", 0.05, master.pid)
        assert ":serve:" not in done.stdout
        assert "2 Python children, which were not sampled: add --subprocesses" in done.stderr
        with Terminal([PROGRAM, master.pid]) as terminal:
            terminal.wait_for(r"\b2 .*(worker|child)")
            terminal.press("f", "6")
            terminal.wait_for(*(rf"\b{pid}\b" for pid in pids))
            assert terminal.quit() == 0


def test_gunicorn_with_a_worker_replaced(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        command = [tool("web", "gunicorn"), "-w1", f"-bfd://{listener.fileno()}"]
        command += ["--pythonpath", TARGETS, "wsgi_application"]
        options = {"pass_fds": [listener.fileno()], "cwd": tmp_path, "env": {"HOME": tmp_path}}
        with family(*command, **options) as master:
            first = int(master.stdout.readline().split()[1])
            with Profiler(tmp_path, master.pid, "--subprocesses") as profiler:
                client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                assert int(client.open(url, timeout=30).read()) == first
                os.kill(first, signal.SIGKILL)
                second = int(client.open(url, timeout=30).read())
                assert second != first
                profiler.wait_for("handle", first, second)
                profiler.finish()
            dumped = dump(master.pid, "--subprocesses")
            assert {process["pid"] for process in dumped["processes"]} == {master.pid, second}


def test_no_step_of_a_dozing_worker_is_missed(script, tmp_path):
    """A process that hardly runs is read only after the kernel has given it a turn."""
    program = script("""
        import os, sys, threading, time
        def work():
            sys.stdin.readline()
            for number in range(8):
                exec(f"def step_{number}(): time.sleep(0.15)\\nstep_{number}()")
        def rest():
            time.sleep(999)
        for _ in range(4):
            if not os.fork():
                rest()
        threading.Thread(target=work).start()
        print("ready", flush=True)
        rest()
    """)
    with family(python(), program) as master:
        master.stdout.readline()
        with Profiler(tmp_path, master.pid, "--subprocesses") as profiler:
            maps = Path(f"/proc/{profiler.process.pid}/maps")
            eventually(lambda: os.geteuid() != 0 or maps.read_text().count("[perf_event]") == 6)
            tell(master)
            profiler.wait_for("step_7")
            assert {f"step_{number}" for number in range(8)} <= function_names(profiler.stacks())
