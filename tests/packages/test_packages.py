"""What `./bootstrap package` builds, installed and used outside the checkout. Needs root."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from containers import DEFAULT_CAPABILITIES, Runtime
from harness import BUILD, ROOT, TESTS, python, tool, top
from processes import WAITING_ROOM, assert_is_waiting_room, facts, family, need
from terminal import Terminal

DIST = BUILD / "dist"
VERSION = top("--version").stdout.split()[1]
STATIC = DIST / f"tachyon-top-{VERSION}-x86_64"


def run(*command, **options):
    options = {"stdin": subprocess.DEVNULL, **options}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def only(pattern):
    (path,) = DIST.glob(pattern)
    return path


@pytest.fixture(scope="module")
def room():
    with family(python(), WAITING_ROOM, patience_seconds=900) as target:
        target.facts = facts(target)
        yield target


def assert_it_works(room, *program):
    assert_is_waiting_room(json.loads(run(*program, "dump", "--json", room.pid)), room.facts)


@pytest.fixture
def in_empty_root(tmp_path):
    """The command that runs the static file in a root that holds nothing else but /proc."""
    (tmp_path / "proc").mkdir()
    shutil.copy(STATIC, tmp_path / "tachyon-top")
    enter = 'mount --rbind /proc "$0/proc" && exec chroot "$0" /tachyon-top "$@"'
    return [need("unshare"), "--mount", "sh", "-c", enter, tmp_path]


def test_everything_is_there_and_has_its_checksum():
    assert len(run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).splitlines()) == 9
    assert len(list(DIST.iterdir())) == 10
    for cpu in ("x86_64", "aarch64"):
        assert only(f"*-{cpu}").stat().st_size < 8_000_000
    licences = (DIST / "LICENCES.txt").read_text()
    assert all(re.search(rf"^{name}\.a ", licences, re.M) for name in ("libbpf", "libdw", "libc"))


def test_the_static_file_has_every_feature_in_an_empty_root(in_empty_root, room):
    assert_it_works(room, *in_empty_root)
    options = ["--native", "--capture", "kernel", "--collapsed", "-o-", "-d", 0.2]
    assert re.search(
        r"wait_in_main:\d+;.*libc\.so", run(*in_empty_root, "attach", *options, room.pid)
    )


@pytest.mark.parametrize("name", ["xterm", "xterm-256color", "tmux-256color", "screen"])
def test_the_static_file_draws_in_an_empty_root(in_empty_root, name):
    program = "import time\ndef 眠る(): time.sleep(99)\n眠る()"
    settings = {"TERM": name, "LC_ALL": "de_DE.UTF-8"}
    with (
        family(python(), "-c", program) as target,
        Terminal([*in_empty_root, target.pid], env=settings) as terminal,
    ):
        terminal.wait_for("Threads")
        terminal.press("3")
        terminal.wait_for("MainThread", "──", "眠る")
        assert terminal.quit() == 0


def test_the_aarch64_file_converts_a_recording_as_ours_does():
    words = ["replay", "--collapsed", "-o-", TESTS / "data" / "format1.ttop"]
    assert run(need("qemu-aarch64"), only("*-aarch64"), *words) == top(*words).stdout


def test_pip_and_uv_put_it_on_the_path(room, tmp_path):
    found = ["--no-index", "--find-links", DIST, "tachyon-top"]
    run(python(), "-m", "venv", "--without-pip", tmp_path / "venv")
    run(python(), "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", *found)
    assert_it_works(room, tmp_path / "venv/bin/tachyon-top")
    folders = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    options = ["--offline", "--no-cache", "--python", python()]
    run(tool("uv", "uv"), "tool", "install", *options, *found, env={**os.environ, **folders})
    assert_it_works(room, tmp_path / "bin/tachyon-top")
    for cpu in ("x86_64", "aarch64"):
        platform = ["--platform", f"musllinux_1_1_{cpu}", "--only-binary", ":all:"]
        run(python(), "-m", "pip", "install", *platform, "--target", tmp_path / cpu, *found)
        assert (tmp_path / cpu / "bin/tachyon-top").read_bytes() == only(f"*-{cpu}").read_bytes()


def test_pip_builds_it_from_a_git_url(room, tmp_path):
    """This takes the last commit, without changes that are not committed."""
    run(python(), "-m", "venv", "--without-pip", tmp_path)
    pip = [python(), "-m", "pip", "--python", tmp_path / "bin/python", "install", "--no-cache-dir"]
    run(*pip, "--no-index", f"git+{ROOT.as_uri()}", env={**os.environ, "CFLAGS": "-O0"})
    assert_it_works(room, tmp_path / "bin/tachyon-top")
    assert (tmp_path / "share/man/man1/tachyon-top.1").exists()


def test_the_debian_package_is_clean_and_installs(room, tmp_path):
    package = only("*.deb")
    assert run(need("lintian"), "--suppress-tags", "no-copyright-file", package) == ""
    assert "Inst tachyon-top" in run("apt-get", "install", "--simulate", package)
    run("dpkg", "--root", tmp_path, "--log=/dev/null", "--force-depends", "--install", package)
    assert_it_works(room, tmp_path / "usr/bin/tachyon-top")
    unit = tmp_path / "lib/systemd/system/tachyon-top@.service"
    assert '"/usr/bin/tachyon-top"' in unit.read_text()
    for path in ("man/man1/tachyon-top.1.gz", "bash-completion/completions/tachyon-top"):
        assert (tmp_path / "usr/share" / path).exists()


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    runtime = Runtime(tmp_path_factory.mktemp("runtime"), only("*-x86_64.oci.tar"), VERSION)
    yield runtime
    runtime.delete_all()


@pytest.fixture(scope="module")
def shop(runtime):
    """The waiting room, as an ordinary user in a container."""
    program = [python(), "-c", WAITING_ROOM.read_text()]
    command = runtime.command(*program, user=1000, folders=["/usr", "/lib", "/lib64"])
    with family(*command, patience_seconds=900) as outer:
        known, pid = facts(outer), runtime.pid_of(command)
        assert known["pid"] == 1
        assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
        yield SimpleNamespace(pid=pid, facts=known)


def test_a_container_is_read_from_the_host(shop):
    assert_it_works(shop, STATIC)


def test_the_image_reads_a_container_with_one_capability(runtime, shop):
    """As `docker run --pid container:NAME --cap-drop ALL --cap-add SYS_PTRACE`."""
    options = {"beside": shop.pid, "capabilities": ["SYS_PTRACE"]}
    dumped = run(*runtime.command("tachyon-top", "dump", "--json", 1, **options))
    assert_is_waiting_room(json.loads(dumped), shop.facts)
    words = ["attach", "-d", 1, "--collapsed", "-o-", 1]
    assert "wait_in_main" in run(*runtime.command("tachyon-top", *words, **options))


def test_the_image_names_the_capability_that_it_lacks(runtime, shop):
    command = runtime.command("tachyon-top", "dump", 1, beside=shop.pid)
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 1
    assert "SYS_PTRACE" in done.stderr


def test_the_image_lists_the_processes_of_a_pod(runtime, shop):
    """As `kubectl debug -it --target CONTAINER --profile general`."""
    capabilities = [*DEFAULT_CAPABILITIES, "SYS_PTRACE"]
    with Terminal(
        runtime.command(beside=shop.pid, capabilities=capabilities, tty=True)
    ) as terminal:
        terminal.wait_for("python3")
        terminal.press("Enter")
        terminal.wait_for("Threads")
        terminal.press("3")
        terminal.wait_for("MainThread", "usher")
        assert terminal.quit() == 0
