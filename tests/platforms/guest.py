"""The checks that run in a guest of tests/platforms/run, as root. They change the whole system.

Usage: guest.py [NAME]...
"""

import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

USER = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
TRACER = [*USER, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]

TWO_CHAINS = """
def a2(): return 1
def a1(): return a2() + a2()
def b2(): return 1
def b1(): return b2() + b2()
print(flush=True)
while True: a1(); b1()
"""
REAL_STACKS = {"<module>", *(f"<module> {x}1{leaf}" for x in "ab" for leaf in ("", f" {x}2"))}

HANG = """
import socket, threading, time
accounts = {"a": threading.Lock(), "b": threading.Lock()}
both = threading.Barrier(2)
def transfer(source, target):
    with accounts[source]:
        both.wait()
        with accounts[target]: pass
server = socket.create_server(("127.0.0.1", 5432))
client = socket.create_connection(server.getsockname())
for pair in ("ab", "ba"): threading.Thread(target=transfer, args=pair, name=pair).start()
print(flush=True)
client.recv(1)
"""

COMPRESSES = """
import zlib
data = bytes(range(256)) * 4000
def pack():
    while True: zlib.compress(data)
print(flush=True)
pack()
"""


@contextmanager
def target(*arguments, wrapper=()):
    with subprocess.Popen([*wrapper, "python3", *arguments], stdout=subprocess.PIPE) as process:
        try:
            process.ready = process.stdout.readline()
            yield process
        finally:
            process.kill()


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=200)
    assert done.returncode == status, (command, done.returncode, done.stderr)
    return done.stderr if status else done.stdout


def eventually(check):
    deadline = time.monotonic() + 120
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return result


def dump(pid, *options):
    return json.loads(run("tachyon-top", "dump", "--json", *options, pid))


def sample(pid, *options, wrapper=()):
    """Returns the collapsed stacks and the statistics."""
    stats = Path("/tmp/stats.json")
    stats.unlink(missing_ok=True)
    words = ["attach", "--collapsed", "-o-", "-d", 2, "-r", 100, "--stats", stats, *options, pid]
    return run(*wrapper, "tachyon-top", *words), json.loads(stats.read_text())


def sample_chains(pid, *options, wrapper=()):
    """Checks that every stack is one that the program has, and returns the capture method."""
    text, stats = sample(pid, *options, wrapper=wrapper)
    stacks = {" ".join(re.findall(r"<string>:([^:]+):", line)) for line in text.splitlines()}
    assert len(stacks) > 1, text
    assert stacks - {""} <= REAL_STACKS, text
    return stats["capture"]


def check_truth():
    with target("-c", TWO_CHAINS) as process:
        for method in ("kernel", "preempt", "passive", "stop"):
            assert sample_chains(process.pid, "--capture", method) == method
        assert sample_chains(process.pid) == "kernel"


def check_tasks_and_locals():
    with target("/values.py") as process:
        dumped = dump(process.pid, "--locals")
        frames = {it["function"]: it for thread in dumped["threads"] for it in thread["frames"]}
        for function in ("scalars", "instances", "limits", "secrets"):
            assert frames[function]["locals"] == json.loads(process.ready)[function]
        tasks = {task["name"]: task for task in dumped["tasks"]}
        chain = [frame["function"] for frame in tasks["order-2"]["frames"]]
        assert chain == ["handle", "fetch", "sleep"]
        assert tasks["order-2"]["parent"] == tasks["Task-1"]["id"]


def check_waits():
    with target("-c", HANG) as process:
        eventually(lambda: "deadlock" in str(dump(process.pid)["findings"]).lower())
        threads = {thread["name"]: thread for thread in dump(process.pid)["threads"]}
        assert threads["ab"]["wait"]["held_by"] == threads["ba"]["tid"], threads["ab"]["wait"]
        assert threads["MainThread"]["wait"]["on"] == "127.0.0.1:5432"


def check_native_frames():
    with target("-c", COMPRESSES) as process:
        text, _ = sample(process.pid, "--native", "-d", 6)
        assert re.search(r"<module>.*:pack:\d+;.*libz\.so[.\d]*:deflate:", text), text


def watch(*command, steps=(("a1", "q"),)):
    """Runs a live view on a terminal. Each step waits for a text, and then presses keys."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    environment = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "PATH": os.environ["PATH"]}
    view = subprocess.Popen(list(map(str, command)), stdin=theirs, stdout=theirs, env=environment)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        for text, keys in steps:
            shown, deadline = b"", time.monotonic() + 200
            while text.encode() not in shown:
                assert time.monotonic() < deadline, (text, shown[-1000:])
                if select.select([terminal], [], [], 1)[0]:
                    shown += terminal.read(4096)
            terminal.write(keys.encode())
        with suppress(OSError):  # the terminal's end
            while terminal.read(4096):
                pass
    assert view.wait(60) == 0


def check_the_live_view():
    with target("-c", TWO_CHAINS) as process:
        watch("tachyon-top", "-r", 50, process.pid)


def check_a_cpu_quota():
    group = Path("/sys/fs/cgroup/limited")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    (group / "cpu.max").write_text("20000 100000")
    with target("-c", TWO_CHAINS) as process:
        (group / "cgroup.procs").write_text(str(process.pid))
        _, stats = sample(process.pid, "-d", 6)
        assert re.search("quota|throttl", str(stats["findings"])), stats["findings"]
    with target("-c", TWO_CHAINS) as process:
        inside = ["sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "sh"]
        return f"under one ourselves: {sample_chains(process.pid, wrapper=inside)}"


def check_systemd():
    run("systemd-run", "--unit", "shop", "--uid", 100, "python3", "-c", TWO_CHAINS)
    pid = int(run("systemctl", "show", "-P", "MainPID", "shop"))
    recipe = [
        "systemd-run",
        "--pipe",
        "-q",
        "--uid",
        "user",
        "-pAmbientCapabilities=CAP_SYS_PTRACE",
    ]
    run("systemctl", "start", "tachyon-top@shop")

    def is_recorded():
        words = ["tachyon-top", "replay", "--jsonl", "-o-", "/var/lib/tachyon-top/shop"]
        return b'"a1"' in subprocess.run(words, capture_output=True).stdout

    eventually(is_recorded)
    method = sample_chains(pid, wrapper=recipe)
    run("systemctl", "stop", "tachyon-top@shop", "shop")
    return f"the recipe captures by {method}"


@contextmanager
def docker():
    """Runs the daemon, and yields the name of our image."""
    options = ["--storage-driver=vfs", "--bridge=none", "--iptables=false"]  # we have no modules
    start = ["systemd-run", "-pType=notify", "-pTimeoutSec=200", "--unit"]
    try:
        run(*start, "runtime", "containerd")  # dockerd would give its own only 15 seconds
        run(*start, "engine", "dockerd", "--containerd=/run/containerd/containerd.sock", *options)
        yield run("docker", "load", "-i", "/image.tar").split()[-1]
    except Exception:
        print(run("journalctl", "-u", "engine", "-o", "cat", "-n", 20))
        raise
    run("systemctl", "kill", "--signal=KILL", "engine")


def check_containers():
    """The manual's recipes, under Docker's default seccomp rules and AppArmor profile."""
    with docker() as image:
        folders = [f"-v{it}:{it}:ro" for it in ("/usr", "/lib", "/lib64") if Path(it).exists()]
        program = ["/usr/bin/python3", "-c", TWO_CHAINS]
        run("docker", "run", "-d", "--name=shop", "--user=1000", *folders, image, *program)
        eventually(lambda: run("docker", "logs", "shop"))
        pid = int(run("docker", "inspect", "-f", "{{.State.Pid}}", "shop"))
        assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
        assert sample_chains(pid) == "kernel"

        beside = ["docker", "run", "--rm", "--pid", "container:shop"]
        tracer = [*beside, "--cap-drop", "ALL", "--cap-add", "SYS_PTRACE"]
        refusal = run(*beside, image, "tachyon-top", "dump", 1, status=1)
        assert "SYS_PTRACE" in refusal, refusal
        watch(*tracer, "-it", image, "tachyon-top", 1)
        method = sample_chains(1, wrapper=[*tracer, "-v/tmp:/tmp", image])
        # What `kubectl debug --profile general` asks of the runtime. It names no process.
        steps = [("python3", "\r"), ("a1", "q")]
        watch(*beside, "--cap-add", "SYS_PTRACE", "-it", image, "tachyon-top", steps=steps)
        run("docker", "kill", "shop")
    return f"a container captures by {method}"


def check_permissions():
    """Last, since Yama's scope 3 cannot be left."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    launch = ["tachyon-top", "run", "--collapsed", "-o-", "-m", "timeit", "-n20000", "-r1", "2**9"]
    with target("-c", TWO_CHAINS, wrapper=USER) as process:
        pid = process.pid
        scope.write_text("0")
        method = sample_chains(pid, wrapper=USER)
        for number in "12":
            scope.write_text(number)
            refusal = run(*USER, "tachyon-top", "dump", pid, status=1)
            assert re.search("ptrace_scope.*(sudo|SYS_PTRACE)", refusal), refusal
            assert "<module>" in run(*TRACER, "tachyon-top", "dump", pid)
            if number == "1":
                assert "timeit.py" in run(*USER, *launch)
        scope.write_text("3")
        refusal = run("tachyon-top", "dump", pid, status=1)
        assert re.search("ptrace_scope.*boot", refusal), refusal
    return f"a user captures by {method}"


def main():
    print(f"\n{os.uname().machine}, Linux {os.uname().release}")
    failed = False
    for name, check in list(globals().items()):
        if not name.startswith("check_") or (sys.argv[1:] and name[6:] not in sys.argv):
            continue
        began = time.monotonic()
        try:
            result = f"passed; {note}" if (note := check()) else "passed"
        except Exception:
            failed, result = True, f"FAILED\n{traceback.format_exc()[-1500:]}"
        print(f"{name[6:]} ({time.monotonic() - began:.0f} s): {result}")
    print("some check failed" if failed else "every check passed")


main()
