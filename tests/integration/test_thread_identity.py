"""Each thread of the process is one thread, under its own id, and no other is touched."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from harness import MUSL, PROGRAM, TARGETS, VERSIONS, collapsed, parse_collapsed
from processes import Profiler, children, dump, family, functions, need
from terminal import eventually


def is_runnable(thread):
    return thread["states"]["on_cpu"] or thread["states"]["waits_cpu"]


def traced_by_blocking(pid, folder):
    """The ids that --blocking traces, and the stacks that it reads."""
    tracer = [need("strace"), "-fqq", "--seccomp-bpf", "-e", "trace=ptrace", "-o", folder / "calls"]
    command = [*tracer, PROGRAM, "attach", "--blocking", "--collapsed", "-o-", "-d0.2", str(pid)]
    environment = {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}  # it would trace itself
    done = subprocess.run(command, check=True, capture_output=True, text=True, env=environment)
    traced = re.findall(r"PTRACE_SEIZE, (\d+)", (folder / "calls").read_text())
    return set(map(int, traced)), parse_collapsed(done.stdout)


@pytest.mark.parametrize("version", [*VERSIONS, MUSL])
def test_a_worker_forked_from_c_has_its_own_id(start, version):
    worker = int(start("c_fork.py", version=version).ready)

    def crunching():
        (thread,) = dump(worker)["threads"]
        return "crunch" in functions(thread) and thread

    thread = eventually(crunching)
    assert thread["tid"] == worker and is_runnable(thread)
    assert {it[0] for it in eventually(lambda: collapsed(worker, "--mode", "cpu"))} == {
        f"tid:{worker}"
    }


@pytest.mark.parametrize("version", ["3.10", "system", "3.15"])
def test_only_the_forked_worker_is_traced(start, version, tmp_path):
    worker = int(start("c_fork.py", "python", version=version).ready)
    assert traced_by_blocking(worker, tmp_path)[0] == {worker}


def test_the_workers_of_a_uwsgi_master(script, tmp_path):
    application = script("""
        import os
        def spin():
            os.write(1, b"%d\\n" % os.getpid())
            while True:
                pass
        def application(environment, start_response):
            spin()
    """)
    path = str(tmp_path / "socket")
    options = ["--plugin", "python3", "--master", "--processes", 2, "--http-socket", path]
    with family(need("uwsgi"), *options, "--wsgi-file", application) as master:
        eventually(lambda: Path(path).exists() and len(children(master.pid)) == 2)
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(path)
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            busy = int(master.stdout.readline())
            for worker in children(master.pid):
                (thread,) = dump(worker)["threads"]
                assert thread["tid"] == worker
            traced, stacks = traced_by_blocking(busy, tmp_path)
            assert traced == {busy} and all(":spin:" in it[-1] for it in stacks)
            with Profiler(tmp_path, master.pid, "--subprocesses", "--mode", "cpu") as profiler:
                profiler.wait_for("spin", busy)


@pytest.mark.parametrize("whose", ["own", "borrowed"])
def test_a_thread_in_a_subinterpreter_is_one_thread_with_one_stack(start, version, whose):
    target = start(TARGETS / "interpreters.py", whose, version=version)
    tid = int(target.ready)
    threads = dump(target.pid)["threads"]
    assert sorted(it["tid"] for it in threads) == sorted([target.pid, tid])
    (thread,) = (it for it in threads if it["tid"] == tid)
    assert functions(thread)[-3:] == ["outside", "<module>", "inside"]
    for mode in ("cpu", "gil"):
        stacks = eventually(lambda mode=mode: collapsed(target.pid, "--mode", mode, seconds=0.1))
        assert all(it[0] == f"tid:{tid}" and ":inside:" in it[-1] for it in stacks)
