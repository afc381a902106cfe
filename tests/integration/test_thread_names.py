"""Threads have the names that `threading` gives them."""

import json

import pytest
from harness import MUSL, PROGRAM, VERSIONS, python, top
from terminal import Terminal


def names_by_tid(pid):
    threads = json.loads(top("dump", "--json", pid).stdout)["threads"]
    return {str(thread["tid"]): thread["name"] or "" for thread in threads}


@pytest.mark.parametrize("version", [*VERSIONS, MUSL])
def test_names_equal_what_the_target_reports(start, version):
    target = start("named_threads.py", version=version)
    assert names_by_tid(target.pid) == json.loads(target.ready)


def test_the_main_thread_is_named_without_threading(start, script):
    path = script("""
        import sys
        print("threading" in sys.modules, flush=True)
        sys.stdin.read()
    """)
    target = start(path, version="3.12")
    assert target.ready == "False\n"
    assert names_by_tid(target.pid) == {str(target.pid): "MainThread"}


def test_threads_of_a_subinterpreter(start, script):
    path = script("""
        from concurrent import interpreters
        interpreters.create().exec('''if True:
            import sys, threading
            thread = threading.Thread(target=threading.Event().wait, name="inside")
            thread.start()
            print(thread.native_id, flush=True)
            sys.stdin.read()
        ''')
    """)
    target = start(path, version="3.14")
    assert names_by_tid(target.pid) == {
        str(target.pid): "MainThread",
        target.ready.strip(): "inside",
    }


@pytest.mark.parametrize("version", ["3.9", "3.15"])
def test_short_lived_threads(script, version):
    path = script("""
        import threading, time
        for number in range(8):
            thread = threading.Thread(target=time.sleep, args=[0.04], name=f"brief-{number}")
            thread.start()
            thread.join()
    """)
    profile = top("run", "--python", python(version), "--gecko", "-o-", path).stdout
    names = {thread["name"] for thread in json.loads(profile)["threads"]}
    assert len({f"brief-{number}" for number in range(8)} & names) >= 7


def test_a_rename_is_noticed(start, script):
    path = script("""
        import sys, threading
        print("ready", flush=True)
        threading.current_thread().name = input()
        sys.stdin.read()
    """)
    target = start(path)
    with Terminal([PROGRAM, target.pid]) as terminal:
        terminal.press("3")
        terminal.wait_for("MainThread")
        print("renamed", file=target.stdin, flush=True)
        terminal.wait_for("renamed", without="MainThread")
        assert terminal.quit() == 0
