"""What each sleeping thread and task waits for, against what the target knows of itself."""

import json
import subprocess

import pytest
from harness import MUSL, PROGRAM, TARGETS, VERSIONS, python, top
from processes import children, dump, family, need
from terminal import eventually

NAMESPACES = ["--map-root-user", "--net", "--pid", "--fork", "--kill-child"]


def summarise(wait, keys):
    wait = dict(wait or {})
    wait["held_by"] = wait.get("held_by") or wait.get("held_by_process")
    wait["line"] = (wait.get("held_at") or {}).get("line")
    return {key: wait.get(key) for key in keys}


def differences(owners, expected):
    """By name: what was said, and what is so."""
    waits = {owner["name"]: owner["wait"] for owner in owners}
    said = {name: summarise(waits.get(name), facts) for name, facts in expected.items()}
    return {name: (said[name], facts) for name, facts in expected.items() if said[name] != facts}


def settles(look):
    """The threads are on their way to their waits when the target speaks."""
    last = []
    eventually(lambda: last.append(look()) or not last[-1], lambda: last[-1])


@pytest.mark.parametrize("version", [*VERSIONS, MUSL])
def test_every_kind_of_wait_of_a_thread(start, version, tmp_path):
    target = start("waits.py", tmp_path, version=version)
    expected = json.loads(target.ready)
    settles(lambda: differences(dump(target.pid)["threads"], expected))
    assert "s3cret" not in top("dump", "--json", target.pid).stdout


def test_every_kind_of_wait_of_a_task(start, version):
    target = start("task_waits.py", version=version)

    def look():
        tasks = dump(target.pid)["tasks"]
        expected = json.loads(target.ready)
        holder = expected["lock"].pop("task")
        expected["lock"]["held_by"] = next(task["id"] for task in tasks if task["name"] == holder)
        return differences(tasks, expected)

    settles(look)


def test_peers_and_children_are_found_in_the_targets_own_namespaces(tmp_path):
    raise_loopback = (
        "import fcntl, socket, struct; "
        "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
    )
    steps = '"$1" -c "$2" && exec "$1" "$3" "$4"'
    command = ["sh", "-c", steps, "sh", python(), raise_loopback, TARGETS / "waits.py", tmp_path]
    with family(need("unshare"), *NAMESPACES, *command) as outer:
        expected = json.loads(outer.stdout.readline())
        (pid,) = children(outer.pid)
        (child,) = children(pid)
        expected = {name: expected[name] for name in ("tcp", "udp", "unix", "flock", "child")}
        expected["flock"]["held_by"] = expected["child"]["held_by"] = child
        settles(lambda: differences(dump(pid)["threads"], expected))


def test_frames_tell_where_proc_hides_the_system_call(start, tmp_path):
    target = start("waits.py", tmp_path)
    blind = [
        need("setpriv"),
        "--reuid=65534",
        "--inh-caps=+sys_ptrace",
        "--ambient-caps=+sys_ptrace",
    ]
    if subprocess.run([*blind, "true"], capture_output=True).returncode:
        pytest.skip("only root can give another user the right to read memory alone")
    assert subprocess.run(
        [*blind, "cat", f"/proc/{target.pid}/syscall"], capture_output=True
    ).returncode
    known = json.loads(target.ready)
    expected = {name: known[name] for name in ("keyed", "reentrant", "simple get", "join", "sleep")}
    expected["tcp"] = {"kind": "socket", "on": None, "timeout": False}

    def look():
        with open(PROGRAM, "rb") as program:  # that user may not enter the build's folder
            command = [
                *blind,
                f"/proc/self/fd/{program.fileno()}",
                "dump",
                "--json",
                str(target.pid),
            ]
            done = subprocess.run(
                command, capture_output=True, text=True, pass_fds=[program.fileno()]
            )
        assert done.returncode == 0, done.stderr
        return differences(json.loads(done.stdout)["threads"], expected)

    settles(look)
