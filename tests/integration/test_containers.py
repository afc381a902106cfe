"""A target in other user, PID and mount namespaces, with a root folder of its own."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PLAIN_PROGRAM, SYSTEM, python, top
from processes import WAITING_ROOM, assert_is_waiting_room, children, dump, facts, family, need

ENTER = {
    "chroot": 'exec chroot "$root" "$@"',
    "pivot_root": 'cd "$root" && pivot_root . old && umount -l old && exec "$@"',
}


@contextmanager
def container(root, *arguments, version=SYSTEM, enter="pivot_root"):
    """Yields the target's PID, as we see it, and its `unshare`. Its Python is in /opt."""
    for folder in ("usr", "opt", "old", "proc"):
        (root / folder).mkdir(parents=True)
    for link in ("bin", "lib", "lib64", "sbin"):
        (root / link).symlink_to(f"usr/{link}")
    setup = (
        'root=$1 prefix=$2; shift 2; mount --bind "$root" "$root" && '
        'mount --rbind /usr "$root/usr" && mount --rbind "$prefix" "$root/opt" && '
        f'mount -t proc proc "$root/proc" && {ENTER[enter]}'
    )
    unshare = [need("unshare"), "--map-root-user", "--pid", "--mount", "--fork", "--kill-child"]
    prefix = Path(python(version)).parent.parent
    command = [*unshare, "sh", "-c", setup, "sh", root, prefix, "/opt/bin/python3", *arguments]
    with family(*command, env={"PATH": "/usr/sbin:/usr/bin"}) as outer:
        outer.facts = facts(outer)
        yield children(outer.pid)[0], outer


@pytest.mark.parametrize(
    ("version", "enter"),
    [("3.9", "pivot_root"), (SYSTEM, "chroot"), ("3.14", "pivot_root"), ("3.14t", "chroot")],
)
def test_ids_are_ours(tmp_path, version, enter):
    shutil.copy(WAITING_ROOM, tmp_path)
    with container(tmp_path, "/waiting_room.py", version=version, enter=enter) as (pid, outer):
        assert outer.facts["pid"] == 1
        dumped = dump(outer.pid)
        assert dumped["pid"] == pid
        assert_is_waiting_room(dumped, outer.facts)
        our_tids = {int(name) for name in os.listdir(f"/proc/{pid}/task")}
        assert {thread["tid"] for thread in dumped["threads"]} == our_tids


@pytest.mark.parametrize("enter", ENTER)
def test_tasks_are_found_through_the_targets_root(tmp_path, enter):
    code = (
        "import asyncio\n"
        "async def main():\n"
        "    asyncio.current_task().set_name('inside')\n"
        "    asyncio.get_running_loop().call_soon(lambda: print(0, flush=True))\n"
        "    await asyncio.sleep(60)\n"
        "asyncio.run(main())"
    )
    with container(tmp_path, "-c", code, version="3.14", enter=enter) as (pid, _):
        assert [(task["name"], task["tid"]) for task in dump(pid)["tasks"]] == [("inside", pid)]


@pytest.mark.parametrize("enter", ENTER)
def test_source_comes_from_inside_and_links_cannot_lead_out(tmp_path, enter):
    root = tmp_path / "root"
    (root / "app").mkdir(parents=True)
    secret = tmp_path / "secret.py"
    secret.write_text("SECRET_OF_THE_HOST = 1\n")
    (root / "app" / "absolute.py").symlink_to(secret)
    (root / "app" / "relative.py").symlink_to("../../secret.py")
    (root / "app" / "magic.py").symlink_to(f"/proc/{os.getpid()}/root{secret}")
    (root / "app" / "real.py").write_text("TEXT_OF_THE_CONTAINER = 1\n")
    (root / "app" / "linked.py").symlink_to("/app/real.py")
    names = ["linked.py", "absolute.py", "/app/relative.py", "magic.py", "../../secret.py", secret]
    (root / "app" / "main.py").write_text(
        "import os, sys\n"
        "os.chdir('/app')\n"
        "def descend():\n"
        "    if len(sys.argv) > 1:\n"
        "        exec(compile('descend()', sys.argv.pop(), 'exec'))\n"
        "    input('0\\n')\n"
        "descend()\n"
    )
    with container(root, "/app/main.py", *names, enter=enter) as (pid, _):
        top("attach", "--heatmap", "-o", tmp_path / "map", "-d", 0.05, pid)
    pages = "".join(page.read_text() for page in (tmp_path / "map").iterdir())
    assert all(Path(name).name in pages for name in names)
    assert "TEXT_OF_THE_CONTAINER" in pages
    assert "SECRET_OF_THE_HOST" not in pages


def test_the_proc_of_another_namespace_is_named():
    command = [need("unshare"), "--map-root-user", "--pid", "--fork", PLAIN_PROGRAM, "run", "-m"]
    done = subprocess.run([*command, "this"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "another PID namespace" in done.stderr
