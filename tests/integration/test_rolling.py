"""A profiler that is left on: --keep, replay of folders and ranges, and the systemd unit."""

import gzip
import json
import os
import re
import shlex
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest
from composer import replay_collapsed
from harness import BUILD, PROGRAM, ROOT, parse_collapsed, top
from processes import need
from terminal import Terminal, eventually

UTC = {**os.environ, "TZ": "UTC"}
BURST_S = (3 * 60 + 12) * 60  # see tests/synthesise.c
SAMPLES_A_SECOND = 8 * 100

# Random names do not compress, so that a second takes several kilobytes.
SERVICE = """
    import os, sys, threading, time
    def last_words():
        print("dying", flush=True)
        time.sleep(600)
    def park():
        time.sleep(600)
    for _ in range(40):
        code = park.__code__.replace(co_filename=os.urandom(200).hex())
        threading.Thread(target=type(park)(code, globals()), daemon=True).start()
    print("ready", flush=True)
    sys.stdin.readline()
    last_words()
"""


def synthesise(path, from_s, to_s):
    with open(path, "wb") as file:
        command = [BUILD / "tests" / "synthesise", str(from_s), str(to_s)]
        subprocess.run(command, stdout=file, check=True)
    return path


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """From 03:11:00 to 03:13:00, as one file and as a folder of three."""
    base = tmp_path_factory.mktemp("night")
    folder = base / "folder"
    folder.mkdir()
    for name, start in ("c.ttop", -60), ("a.ttop", -20), ("b.ttop", 20):
        synthesise(folder / name, BURST_S + start, BURST_S + start + 40)
    (folder / "b.ttop.gz").write_bytes(gzip.compress((folder / "b.ttop").read_bytes()))
    (folder / "b.ttop").unlink()
    (folder / "notes.txt").write_text("no recording")
    return synthesise(base / "whole.ttop", BURST_S - 60, BURST_S + 60), folder


def counts(*arguments):
    """Samples in all, and in the burst."""
    lines = top("replay", "--collapsed", "-o-", *arguments, env=UTC).stdout.splitlines()
    pairs = [(int(line.rsplit(" ", 1)[1]), "rebuild_cache" in line) for line in lines]
    return sum(count for count, _ in pairs), sum(count for count, burst in pairs if burst)


def test_a_folder_or_several_files_are_one_run(night):
    whole, folder = night
    expected = replay_collapsed(whole)
    assert sum(expected.values()) == 120 * SAMPLES_A_SECOND
    assert replay_collapsed(folder) == expected
    first, second, third = (folder / name for name in ("a.ttop", "b.ttop.gz", "c.ttop"))
    assert replay_collapsed(first, second, "--mode", "wall", third) == expected
    twice = top("replay", "--collapsed", "-o", os.devnull, whole, folder, "--stats", "-")
    assert json.loads(twice.stdout)["counters"]["samples"] == 120 * SAMPLES_A_SECOND
    assert "the files overlap: 960 chunks" in twice.stderr


@pytest.mark.parametrize(
    ("start", "end", "seconds", "burst_seconds"),
    [
        ("03:12", "03:12:02", 2, 2),
        ("1m", " 61.5 ", 1.5, 1.5),
        ("-1m30s", "-30s", 60, 2),
        ("2027-01-15 3:12:01", "2027-01-15T04:12:30+01:00", 29, 1),
        ("03:00", "03:11:10Z", 10, 0),
    ],
)
def test_a_range_holds_just_its_samples(night, start, end, seconds, burst_seconds):
    for recording in night:
        total, burst = counts("--from", start, "--to", end, recording)
        assert (total, burst) == (seconds * SAMPLES_A_SECOND, burst_seconds * SAMPLES_A_SECOND)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--from", "04:00"], 1, r"after the recording, which holds 2027-01-15 03:11:00 to 03:13"),
        (["--to", "2026-01-01"], 1, "is before the recording"),
        (["--from", "03:12:30", "--to", "03:12"], 1, "--to 03:12 is not after --from 03:12:30"),
        (["--from", "2027-02-30 03:00"], 2, "give a time from the start"),
        (["--from", "3pm"], 2, "give a time from the start"),
    ],
)
def test_a_wrong_range_is_refused(night, options, status, message):
    assert re.search(message, top("replay", *options, night[1], status=status, env=UTC).stderr)


def test_a_cut_reads_nothing_far_from_it(night, tmp_path):
    data = bytearray(night[0].read_bytes())
    for at in len(data) // 10, len(data) * 9 // 10:
        data[at] ^= 1
    (tmp_path / "harmed.ttop").write_bytes(data)
    command = ["replay", "--binary", "-o", tmp_path / "cut.ttop", tmp_path / "harmed.ttop"]
    assert "damaged" not in top(*command, "--from", "50s", "--to", "70s").stderr
    assert counts(tmp_path / "cut.ttop") == (20 * SAMPLES_A_SECOND, 2 * SAMPLES_A_SECOND)
    assert "damaged" in top(*command, "--from", "5s", "--to", "20s").stderr


def test_the_live_view_opens_a_range_of_a_folder(night):
    command = [PROGRAM, "replay", "--live", night[1], "--from", "60s", "--to", "62s"]
    with Terminal(command, 80, 24) as terminal:
        terminal.wait_for("rebuild_cache")
        assert "handler_" not in terminal.screen()
        assert terminal.quit() == 0


def test_a_large_recording_is_read_once_for_its_file_and_its_episodes(tmp_path):
    path = synthesise(tmp_path / "large.ttop", BURST_S - 200, BURST_S + 50)
    assert path.stat().st_size > 2 << 20
    done = top("replay", "--collapsed", "-o-", path, env=UTC)
    assert sum(parse_collapsed(done.stdout).values()) == 250 * SAMPLES_A_SECOND
    assert re.search("episode: At 03:(11:59|12:00) for 2.*rebuild_cache", done.stderr)


@contextmanager
def recorder(pid, folder, *options, wrapper=()):
    command = [*wrapper, PROGRAM, "attach", "-r", "100", "-o", folder, *options, str(pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def sizes(folder):
    found = {}
    for path in folder.glob("rolling-0*.ttop"):
        try:
            found[int(path.name.split("-")[1])] = path.lstat().st_size
        except FileNotFoundError:
            pass
    return found


def test_a_rolling_recording_keeps_its_limit_through_a_kill_and_tells_of_a_death(
    start, script, tmp_path
):
    folder = tmp_path / "kept"
    folder.mkdir()
    strangers = {
        "mine.ttop.bak": b"\x89TTOP\r\n\x1a",
        "rolling-999999-20200101T000000Z.ttop": b"not a recording",
    }
    for name, data in strangers.items():
        (folder / name).write_bytes(data)

    def has_reached(number):
        found = sizes(folder)
        assert sum(found.values()) <= 64 << 10
        return max(found, default=0) >= number

    first = start(script(SERVICE))
    with recorder(first.pid, folder, "--keep", "64K"):
        eventually(lambda: has_reached(2), lambda: sizes(folder))
        second_start = top("attach", "--keep", "1M", "-o", folder, first.pid, status=1)
        assert "another tachyon-top is recording" in second_start.stderr
    second = start(script(SERVICE))
    with recorder(second.pid, folder, "--keep", "64K", "--binary") as process:
        eventually(lambda: has_reached(4) and 1 not in sizes(folder), lambda: sizes(folder))
        print(file=second.stdin, flush=True)
        second.stdout.readline()
        eventually(lambda: "last_words" in str(replay_collapsed(folder)), lambda: sizes(folder))
        second.kill()
        assert process.wait(30) == 0
    assert has_reached(4)
    assert all((folder / name).read_bytes() == data for name, data in strangers.items())
    said = top("replay", folder).stderr
    assert re.search(
        rf"Process {second.pid} was killed by signal 9 .*MainThread .*last_words \(program.py:4\)",
        said,
    )
    assert f"Process {first.pid}" not in said


def test_a_limit_on_time_deletes_what_is_older(start, script, tmp_path):
    old = synthesise(tmp_path / "rolling-000007-20200101T000000Z.ttop", 0, 1)
    other = synthesise(tmp_path / "saved.ttop", 0, 1)
    top("attach", "--keep", "1h", "-d", 0.1, "-o", tmp_path, start(script(SERVICE)).pid)
    assert list(sizes(tmp_path)) == [8]
    assert other.exists() and not old.exists()


def test_a_full_disk_costs_only_the_time_for_which_it_is_full(start, script, tmp_path):
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("no mount namespace can be made here")
    disk = tmp_path / "disk"
    disk.mkdir()
    fill = 'mount -t tmpfs -o size=256k none "$0"; cat /dev/zero >"$0/filler" 2>&-; exec "$@"'
    wrapper = ["unshare", "-m" if os.geteuid() == 0 else "-Urm", "sh", "-c", fill, disk]
    program = script(SERVICE)
    command = [*wrapper, PROGRAM, "run", "--keep", "1M", "-o", disk, program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            process.stdout.readline()
            inside = type(disk)(f"/proc/{process.pid}/root{disk}")
            changed_ns = inside.stat().st_mtime_ns
            eventually(lambda: inside.stat().st_mtime_ns > changed_ns, lambda: "no write is tried")
            eventually(lambda: not sizes(inside), lambda: sizes(inside))
            (inside / "filler").unlink()
            eventually(lambda: any(sizes(inside).values()), lambda: sizes(inside))
            assert "park" in str(replay_collapsed(inside))
        finally:
            process.send_signal(signal.SIGTERM)
        assert re.search("lacks [1-9].* chunks.*No space left", process.communicate()[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--keep", "10m", "-o", "x"], "write 10min for minutes, or 10M for megabytes"),
        (["--keep", "100", "-o", "x"], "give a size from 64K"),
        (["--keep", "1G"], "--keep needs a folder"),
        (["--keep", "1G", "--gecko", "-o", "x"], "goes with --binary"),
    ],
)
def test_a_wrong_limit_is_refused(options, message):
    assert message in top("attach", *options, os.getpid(), status=2).stderr


def test_the_unit_waits_for_its_service_and_records_it(start, script, tmp_path):
    text = (ROOT / "systemd" / "tachyon-top@.service.in").read_text()
    text = text.replace("@bindir@", str(BUILD))
    (tmp_path / "tachyon-top@shop.service").write_text(text)
    check = [need("systemd-analyze"), "verify", "--man=no", tmp_path / "tachyon-top@shop.service"]
    assert subprocess.run(check, capture_output=True, text=True, check=True).stderr == ""

    target = start(script(SERVICE))
    systemctl = script(
        f"""
        #!/bin/sh
        [ "$*" = "show --property=MainPID --value -- shop.service" ] || exit 1
        if [ -e "$0.asked" ]; then echo {target.pid}; else : >"$0.asked"; echo 0; fi
        """,
        "systemctl",
    )
    systemctl.chmod(0o755)
    setting = dict(re.findall(r"^(\w+)=(.*)", text.replace("%i", "shop").replace("$$", "$"), re.M))
    name, value = shlex.split(setting["Environment"])[0].split("=", 1)
    folder = tmp_path / "state"
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", "STATE_DIRECTORY": folder, name: value}
    with subprocess.Popen(shlex.split(setting["ExecStart"]), env=environment) as unit:
        try:
            eventually(lambda: any(sizes(folder).values()), lambda: "no file")
        finally:
            target.terminate()
        assert unit.wait(30) == 0
    findings = json.loads(top("replay", "-o", os.devnull, "--stats", "-", folder).stdout)[
        "findings"
    ]
    assert Counter("killed by signal 15" in str(finding) for finding in findings)[True] == 1
