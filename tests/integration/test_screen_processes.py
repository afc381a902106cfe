"""The picker, the Processes view and the notice about workers."""

import os
import signal

import pytest
from harness import PROGRAM, python
from terminal import Terminal

FAMILY = """
    import os, sys
    def first_job():
        sys.stdin.read()
    def second_job():
        sys.stdin.read()
    workers = []
    for job in first_job, second_job:
        workers.append(os.fork())
        if not workers[-1]:
            job()
            os._exit(0)
    print(*workers, flush=True)
    os.wait()
    os.wait()
"""


@pytest.fixture
def family(start, script):
    master = start(script(FAMILY))
    return master.pid, *map(int, master.ready.split())


def test_one_key_follows_the_children_of_a_process_that_works_itself(start, script):
    parent = start(script(FAMILY.replace("os.wait()", "while True: pass")))
    with Terminal([PROGRAM, parent.pid]) as terminal:
        terminal.wait_for("YOUR CODE", "2 Python workers are not sampled: press f")
        terminal.press("f")
        terminal.wait_for("3 processes", without="not sampled")


def test_a_masters_workers_are_followed_and_one_can_be_chosen(family):
    master, first, second = family
    with Terminal([PROGRAM, master]) as terminal:
        terminal.wait_for("first_job", "second_job", "3 processes", without="not sampled")
        terminal.press("6")
        terminal.wait_for(rf"^ +{master} .*\n +({first}|{second}) 3\.\d+")
        terminal.press("/", *str(second), "Enter", "Enter", "c", "1")
        terminal.wait_for(f"process {second}", "second_job", without="first_job")
        terminal.press("Escape")
        terminal.wait_for("first_job", "second_job")
        os.kill(first, signal.SIGKILL)
        terminal.press("6")
        terminal.wait_for(rf"{first} .* ended ")
        assert terminal.quit() == 0


def test_the_picker_lists_python_processes_and_attaches(family, tmp_path):
    _, first, _ = family
    with Terminal([PROGRAM]) as terminal:
        terminal.wait_for("Choose a Python process", "USER")
        terminal.press("/")
        terminal.type(f"{first} ")
        terminal.press("Enter")
        terminal.wait_for(rf"COMMAND *\n +{first} \S+ +3\.\d+\.\d+ +[\d.]+% .*program\.py")
        terminal.press("Home", "Enter")
        terminal.wait_for(f"^PID {first} ", "first_job")
        assert terminal.quit() == 0


def test_the_picker_offers_a_wrappers_children_and_says_why_one_cannot_be_read(start, script):
    waiter = script("import sys\nprint('ready')\nsys.stdout.flush()\nsys.stdin.read()")
    others = f'exec 3<&0; {python("3.8")} "$1" <&3 & {python()} "$1" <&3 & "$0" "$1"; :'
    shell = start(waiter, wrapper=["sh", "-c", others])
    assert shell.stdout.readline() and shell.stdout.readline()
    with Terminal([PROGRAM, shell.pid], columns=160) as terminal:
        terminal.wait_for(f"under {shell.pid}", r"( 3\.\d+.*program\.py.*\n.*){3}")
        terminal.press("/", *"envs/3.8", "Enter", "Enter")
        terminal.wait_for(r"program\.py  .*3\.8", "Choose")
        assert terminal.quit() == 0
