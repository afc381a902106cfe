"""Finding the interpreter in a process, and refusing what cannot be read."""

import functools
import json
import os
import platform
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PLAIN_PROGRAM, TARGETS, collapsed, missing, python, top
from processes import (
    WAITING_ROOM,
    Profiler,
    assert_is_waiting_room,
    dump,
    facts,
    family,
    function_names,
    need,
    state,
    tell,
)
from terminal import eventually

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
IS_ROOT = os.geteuid() == 0


def refusal(pid, command=("attach", "-d", 5)):
    done = top(*command, pid, status=1)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    assert str(pid) in line
    return line


def build(output, *arguments, compiler="gcc"):
    subprocess.run([need(compiler), "-o", output, *map(str, arguments)], check=True)
    return output


@functools.cache
def system_config(name):
    code = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return subprocess.check_output([python(), "-c", code], text=True).strip()


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    """Compiled, but not linked."""
    include = system_config("INCLUDEPY")
    if not Path(include, "Python.h").exists():
        missing("python3-dev")
    output = tmp_path_factory.mktemp("embedder") / "embedder.o"
    return build(output, "-c", TARGETS / "embedder.c", f"-I{include}")


def test_every_version_is_named_exactly(start, version):
    target = start(WAITING_ROOM, version=version)
    known = json.loads(target.ready)
    dumped = dump(target.pid)
    assert_is_waiting_room(dumped, known)
    assert dumped["version"].endswith("t") == version.endswith("t")
    assert dumped["threads"][1]["tid"] == known["tid"]


def test_a_threads_id_attaches_to_its_process(start):
    target = start(WAITING_ROOM)
    assert dump(json.loads(target.ready)["tid"])["pid"] == target.pid


@pytest.mark.parametrize("fate", ["renamed", "deleted", "replaced"])
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_file_on_disk_does_not_matter(tmp_path, version, fate):
    program = Path(shutil.copy(python(version), tmp_path / "accounts daemon"))
    home = {"PYTHONHOME": Path(python(version)).parent.parent}
    with family(program, WAITING_ROOM, env=home) as target:
        known = facts(target)
        if fate != "renamed":
            program.unlink()
        if fate == "replaced":
            shutil.copy(python("3.12"), program)
        assert_is_waiting_room(dump(target.pid), known)


def test_a_virtual_environment(tmp_path):
    subprocess.run([python(), "-m", "venv", "--without-pip", "--copies", tmp_path], check=True)
    with family(tmp_path / "bin" / "python", WAITING_ROOM) as target:
        known = facts(target)
        assert_is_waiting_room(dump(target.pid), known)


@pytest.mark.parametrize("fate", ["kept", "deleted", "damaged"])
def test_an_embedded_library(tmp_path, embedder, fate):
    library = tmp_path / system_config("INSTSONAME")
    shutil.copy(Path(system_config("LIBDIR"), library.name), library)
    host = build(tmp_path / "host", embedder, library, f"-Wl,-rpath,{tmp_path}")
    if fate == "damaged":  # its table of sections, which the dynamic linker never reads
        with library.open("r+b") as file:
            file.seek(0x28)
            file.write(b"\xff" * 8)
    with family(host, WAITING_ROOM) as target:
        known = facts(target)
        assert str(library) in Path(f"/proc/{target.pid}/maps").read_text()
        if fate == "deleted":
            library.unlink()
        assert_is_waiting_room(dump(target.pid), known)


def test_a_stripped_program_with_python_linked_in_and_hidden(tmp_path, embedder, script):
    archive = Path(system_config("LIBPL"), system_config("LIBRARY"))
    host = build(tmp_path / "host", embedder, "-s", "-no-pie", archive, "-lm", "-lz", "-lexpat")
    assert "_PyRuntime" not in subprocess.check_output(["nm", "-D", host], text=True)
    program = script("""
        import sys
        def inside():
            print(sys.version.split()[0], flush=True)
            sys.stdin.read()
        inside()
    """)
    with family(host, program) as target:
        known_version = target.stdout.readline().strip()
        host.unlink()
        dumped = dump(target.pid)
        assert dumped["version"] == known_version
        assert dumped["threads"][0]["frames"][-1]["function"] == "inside"


def test_uwsgi(tmp_path):
    path = str(tmp_path / "socket")
    options = ["--plugin", "python3", "--http-socket", path, "--wsgi-file"]
    with family(need("uwsgi"), *options, TARGETS / "wsgi_application.py") as server:
        assert server.stdout.readline() == f"ready {server.pid}\n"
        with Profiler(tmp_path, server.pid) as profiler, socket.socket(socket.AF_UNIX) as client:
            client.connect(path)
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert client.recv(100).startswith(b"HTTP/1.0 200")
            profiler.finish()
            assert {"application", "handle"} <= function_names(profiler.stacks())


def test_a_process_that_is_still_starting_is_waited_for():
    with family("sh", "-c", f"sleep 0.2; exec {python()} {WAITING_ROOM}") as target:
        assert dump(target.pid)["version"] == facts(target)["version"]


@pytest.mark.parametrize("call", ["run", "start"], ids=["main thread", "other thread"])
def test_an_exec_is_followed_even_to_another_version(start, script, tmp_path, call):
    program = script(f"""
        import os, threading
        def before_exec():
            input("ready\\n")
        before_exec()
        command = [{python("3.10")!r}, {str(WAITING_ROOM)!r}]
        threading.Thread(target=os.execv, args=(command[0], command)).{call}()
    """)
    target = start(program, version="3.13")
    with Profiler(tmp_path, target.pid) as profiler:
        profiler.wait_for("before_exec")
        tell(target)
        profiler.wait_for("wait_in_thread")
        target.stdin.close()
        assert f"process {target.pid} has exited" in profiler.finish(interrupt=False)
        assert {"before_exec", "wait_in_main"} <= function_names(profiler.stacks())


def test_an_exec_of_something_else_ends_the_run(start, script, tmp_path):
    target = start(script("import os\ninput('ready\\n')\nos.execlp('cat', 'cat')"))
    with Profiler(tmp_path, target.pid) as profiler:
        profiler.wait_for("<module>")
        tell(target)
        assert "not Python" in profiler.finish(interrupt=False)


def test_the_end_of_the_main_thread_ends_the_run(start, script, tmp_path):
    """A killed process is in this state until its last thread has gone."""
    program = """
        import ctypes, threading
        threading.Thread(target=threading.Event().wait).start()
        input("ready\\n")
        ctypes.CDLL(None).pthread_exit(None)
    """
    target = start(script(program))
    with Profiler(tmp_path, target.pid) as profiler:
        profiler.wait_for("<module>")
        tell(target)
        summary = profiler.finish(interrupt=False)
    assert f"process {target.pid} has exited" in summary and " more in " not in summary


def test_a_stopped_target_is_read_and_stays_stopped(start):
    target = start(WAITING_ROOM)
    target.send_signal(signal.SIGSTOP)
    eventually(lambda: state(target.pid) == "T")
    assert "wait_in_main" in function_names(collapsed(target.pid, seconds=0.05))
    assert_is_waiting_room(dump(target.pid), json.loads(target.ready))
    assert state(target.pid) == "T"


@pytest.mark.parametrize("command", [(), ("attach",), ("dump",)])
def test_no_such_process(command):
    beyond_every_pid = 2**22 + 1
    assert "there is no process" in refusal(beyond_every_pid, command)


def test_not_python():
    with family("cat") as target:
        assert "(cat) is not Python" in refusal(target.pid)


def test_a_zombie():
    with family("true") as target:
        eventually(lambda: state(target.pid) == "Z")
        assert f"zombie: it has exited and its parent, {os.getpid()}," in refusal(target.pid)


@pytest.mark.parametrize("old", ["2.7", "3.8", "pypy3"])
def test_other_pythons_are_named(old):
    code = "import sys, platform; print(platform.python_version()); sys.stdin.read()"
    with family(need(old) if old == "pypy3" else python(old), "-uc", code) as target:
        known_version = target.stdout.readline().strip()
        line = refusal(target.pid)
        assert ("runs PyPy:" if old == "pypy3" else f"runs Python {known_version},") in line
        assert "3.9 and later" in line


@pytest.mark.parametrize(
    ("compiler", "linking"),
    [
        ("gcc", "-rdynamic"),
        ("gcc", "-static"),
        ("musl-gcc", "-rdynamic -Wl,--hash-style=gnu"),
        ("musl-gcc", "-rdynamic -Wl,--hash-style=sysv"),
    ],
)
def test_a_newer_version_is_named_however_it_is_linked(tmp_path, compiler, linking):
    source = TARGETS / "future_python.c"
    with family(build(tmp_path / "next", source, *linking.split(), compiler=compiler)) as target:
        assert target.stdout.readline() == "3.99.1\n"
        assert "3.99" in refusal(target.pid)


if platform.machine() == "x86_64":

    def test_a_32_bit_process(tmp_path, script):
        pause_forever = script(
            ".globl _start\n_start: mov $29, %eax; int $0x80; jmp _start\n", "a.s"
        )
        with family(
            build(tmp_path / "old", "-m32", "-static", "-nostdlib", pause_forever)
        ) as target:
            eventually(lambda: state(target.pid) == "S")
            assert "32-bit" in refusal(target.pid)


@pytest.fixture(scope="module")
def public_program():
    """A copy that every user can run. Sanitizers cannot work in a process that changed its user."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield shutil.copy(PLAIN_PROGRAM, folder)


def run_as(wrapper, program, *arguments):
    command = [*wrapper, program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd="/", timeout=60)


UNDUMPABLE = "import ctypes; ctypes.CDLL(None).prctl(4, 0); input('ready\\n')"
PLAIN = "input('ready\\n')"
DENIALS = [
    (NOBODY * IS_ROOT, NOBODY * IS_ROOT, UNDUMPABLE, "undumpable; run tachyon-top with sudo")
]
if IS_ROOT:
    DENIALS += [
        (NOBODY, [], PLAIN, "belongs to the user root; run tachyon-top with sudo"),
        (["setpriv", "--bounding-set=-sys_ptrace"], NOBODY, PLAIN, "--cap-add SYS_PTRACE"),
    ]


@pytest.mark.parametrize(("as_us", "as_target", "code", "words"), DENIALS)
def test_permission_denied_names_the_cause(public_program, as_us, as_target, code, words):
    with family(*as_target, python(), "-c", code, cwd="/") as target:
        target.stdout.readline()
        done = run_as(as_us, public_program, "dump", target.pid)
        assert done.returncode == 1
        (line,) = done.stderr.splitlines()
        assert f"permission denied for process {target.pid}" in line
        assert words in line


def test_run_needs_no_privilege(public_program):
    code = "import time\ndef nap(): time.sleep(0.3)\nnap()"
    arguments = ["run", "--collapsed", "-o-", "--", python(), "-c", code]
    done = run_as(NOBODY * IS_ROOT, public_program, *arguments)
    assert done.returncode == 0, done.stderr
    assert ":nap:2 " in done.stdout


if IS_ROOT:

    def test_one_capability_is_enough_for_another_users_process(public_program, start):
        target = start(WAITING_ROOM)
        with_ptrace = [*NOBODY, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
        done = run_as(with_ptrace, public_program, "dump", "--json", target.pid)
        assert done.returncode == 0, done.stderr
        assert_is_waiting_room(json.loads(done.stdout), json.loads(target.ready))
