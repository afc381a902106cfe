"""No secret in a file that we write, no file lost to one, and no cause misnamed."""

import gzip
import subprocess

import pytest
from composer import Composer, Frame, Run, service
from harness import PLAIN_PROGRAM, PROGRAM, top
from processes import WAITING_ROOM, need


def test_no_file_holds_a_secret_of_the_command_line(start, tmp_path):
    secrets = ["--broker", "redis://app:hunter2@db/0", "--password", "hunter2", "TOKEN=hunter2"]
    target = start(WAITING_ROOM, *secrets)
    recording, stats = tmp_path / "run.ttop", tmp_path / "stats"
    options = ["--compression", "none", "--stats", stats, "-d", 0.05]
    top("attach", "--binary", "-o", recording, *options, target.pid)
    written = [recording.read_bytes(), stats.read_bytes(), top("dump", target.pid).stdout.encode()]
    for flag in ("--gecko", "--perfetto", "--flamegraph", "--pprof"):
        output = top("replay", flag, "-o-", recording, text=False).stdout
        written.append(gzip.decompress(output) if output.startswith(b"\x1f\x8b") else output)
    for content in written:
        assert b"hunter2" not in content
        assert b"redis://app:***@db/0 --password *** TOKEN=***" in content


def test_a_recording_of_format_1_is_masked_when_it_is_read(tmp_path):
    threads = {(100, ""): [Run(1, [Frame("work", "/srv/app.py", 3)])]}
    path = Composer().segment(threads, command="app --password hunter2").save(tmp_path / "old")
    content = path.read_bytes()
    path.write_bytes(content[:8] + (1).to_bytes(4, "little") + content[12:])
    profile = top("replay", "--gecko", "-o-", path).stdout
    assert "app --password ***" in profile and "hunter2" not in profile


@pytest.mark.parametrize(
    "words",
    [
        "--binary -o service.ttop service.ttop",
        "--collapsed -o link service.ttop",
        "--stats service.ttop link",
        "--diff-flamegraph other.ttop -o other.ttop service.ttop",
        "--collapsed -o dangling --stats absent service.ttop",
        "--collapsed --stats collapsed_100.txt service.ttop",
        "--heatmap -o . --stats index.html service.ttop",
        "--stats printed service.ttop",
    ],
)
def test_an_output_replaces_no_input_and_no_other_output(tmp_path, words):
    (tmp_path / "other.ttop").write_bytes(service(tmp_path).read_bytes())
    (tmp_path / "link").symlink_to("service.ttop")
    (tmp_path / "dangling").symlink_to("absent")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.exists()}

    with open(tmp_path / "printed", "w") as printed:
        before = contents()
        command = [PROGRAM, "replay", *words.split()]
        done = subprocess.run(command, cwd=tmp_path, stdout=printed, stderr=subprocess.PIPE)
    assert (done.returncode, contents()) == (1, before)
    assert b"another name" in done.stderr


@pytest.mark.parametrize("path", ["-", "/dev/null"])
def test_outputs_may_share_a_stream(tmp_path, path):
    top("replay", "--collapsed", "-o", path, "--stats", path, service(tmp_path))


def test_a_system_without_process_vm_readv_is_named(start, tmp_path):
    absent = ["-e", "trace=process_vm_readv", "-e", "inject=process_vm_readv:error=ENOSYS"]
    command = [need("strace"), "-o", tmp_path / "calls", *absent, PLAIN_PROGRAM, "dump"]
    done = subprocess.run([*command, str(start(WAITING_ROOM).pid)], capture_output=True, text=True)
    assert done.returncode == 1
    assert "there is no process_vm_readv here" in done.stderr
