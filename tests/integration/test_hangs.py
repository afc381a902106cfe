"""Each finding about waits fires on its fault and spares the healthy twin, and waits reach every
view and format."""

import json
import re
import socket
import subprocess
import time
from collections import Counter

import pytest
from harness import MUSL, PLAIN_PROGRAM, PROGRAM, TARGETS, VERSIONS, python, top
from perfetto_reader import Trace
from privileges import quota
from processes import dump, family
from terminal import Terminal, eventually
from test_findings import about_the_target, sentences
from test_gecko import loaded
from test_pprof import labels

HUNG = [
    r"Deadlock in transfer \(hung.py:19\): (Thread-\d holds accounts\['\w+'\] \(line 17\) "
    r"and wants accounts\['\w+'\][;.] ?){2}",
    r"All 4 workers of pool jobs wait in parent \(hung.py:30\) for work queued behind them",
    r"Thread-3 is stuck in fetch \(hung.py:25\) for [^:]+: recv from 127.0.0.1:\d+, not accepted",
]
SENTENCES = {
    "ring": r"^Deadlock of 5 threads in dine \(hangs.py:{at}\): "
    r"(diner\d holds forks\[\d\] \(line {holds}\) and wants forks\[\d\][;.] ?){{5}}$",
    "again": r"^Deadlock in \S*reenter \(hangs.py:{at}\): careless holds lock \(line {holds}\) "
    r"and wants it again",
    "timed": r"^Deadlock in \S*take \(hangs.py:{at}\)",
    "task_locks": r"^Deadlock in \S*move \(hangs.py:{at}\): Task-\d holds locks\['.'\] \(line {holds}\)",
    "starved": r"^All 2 workers of pool outer wait in \S*parent \(hangs.py:{at}\) for work queued",
    "contended": r"^[\d.]+ threads wait for lock cache_lock on average, and refresh \(hangs.py:{at}\)",
    "stuck": r"^reader is stuck in \S*read \(hangs.py:{at}\) for .*: recv from 127.0.0.1:\d+, no timeout",
    "kept_alive": r"is stuck in \S*do_GET \(hangs.py:{at}\) for .*: lock release, holder unknown",
}


def line_of(mark):
    lines = (TARGETS / "hangs.py").read_text().splitlines()
    return next((at for at, line in enumerate(lines, 1) if line.endswith(f"# {mark}")), None)


def about_waits(found):
    """On a loaded machine, a loop that mostly sleeps can pass for a hot line."""
    return [sentence for sentence in about_the_target(found) if not sentence.startswith("One line")]


def names_all_three(text):
    return all(re.search(pattern, " ".join(text.split())) for pattern in HUNG)


@pytest.mark.parametrize("version", [*VERSIONS, MUSL])
def test_a_dump_names_three_hangs_and_no_idle_worker(start, version):
    target = start("hung.py", version=version)
    text = eventually(lambda: names_all_three(text := top("dump", target.pid).stdout) and text)
    assert text.index('"jobs_0"' if '"jobs_0"' in text else "jobs_") < text.index("idle_")
    dumped = dump(target.pid)
    assert len(dumped["findings"]) == 3
    assert "idle" not in json.dumps(dumped["findings"])
    idle = [thread["name"] for thread in dumped["threads"] if thread["wait"]["idle"]]
    assert sorted(name[:4] for name in idle) == ["Main"] + ["idle"] * (len(idle) - 1)
    assert len(dumped["threads"]) - len(idle) == 7


def test_a_dump_that_is_short_of_cpu_names_them_too(start):
    target = start("hung.py")
    eventually(lambda: names_all_three(top("dump", target.pid).stdout))
    with quota(5) as limited:
        command = [*limited, PLAIN_PROGRAM, "dump", str(target.pid)]
        for _ in range(3):
            text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            assert names_all_three(text), text


def test_the_first_screen_names_them_too(start):
    with Terminal([PROGRAM, start("hung.py").pid]) as terminal:
        eventually(lambda: names_all_three(terminal.screen()), terminal.screen)
        assert "idle_" not in terminal.screen()
        terminal.press("3")
        assert "idle_" not in terminal.wait_for(r"WAITS FOR(.*\n)+.*accounts\[")
        terminal.press("8")
        terminal.wait_for(r"\d%.* 4 +work queued in pool jobs +parent hung.py:30(.*\n)+.*for work")


def test_each_fault_is_found_and_its_twin_is_spared(start):
    """They mostly sleep, so all are watched at once."""
    profilers = {}
    cases = [(fault, health) for fault in SENTENCES for health in ("faulty", "healthy")]
    for case, target in {case: start("hangs.py", *case) for case in cases}.items():
        command = [PROGRAM, "attach", "--collapsed", "-o/dev/null", "-r100", "-d4", str(target.pid)]
        profilers[case] = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    found = {case: sentences(profiler.communicate()[1]) for case, profiler in profilers.items()}
    for fault, sentence in SENTENCES.items():
        pattern = sentence.format(at=line_of(fault), holds=line_of(f"{fault} holds"))
        faulty = about_waits(found[fault, "faulty"])
        assert len(faulty) == 1 and re.search(pattern, faulty[0]), (fault, faulty)
        healthy = about_waits(found[fault, "healthy"])
        if fault == "timed":  # it is stuck in the end, but never deadlocked
            healthy = [sentence for sentence in healthy if "with a timeout" not in sentence]
        assert healthy == [], fault


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("hung") / "hung.ttop"
    with family(python(), TARGETS / "hung.py") as target:
        target.stdout.readline()
        eventually(lambda: names_all_three(top("dump", target.pid).stdout))
        top("attach", "--binary", "-o", path, "-r100", "-d0.5", target.pid)
    return path


def test_a_replay_finds_them(recording):
    assert names_all_three(top("replay", "--collapsed", "-o/dev/null", recording).stderr)


def test_waits_are_labels_in_pprof(recording):
    top("replay", "--pprof", "-o", recording.with_suffix(".pprof"), recording)
    found = labels(recording.with_suffix(".pprof"))
    each = found["wait"]["lock accounts['savings']"]
    assert found["wait"]["work queued in pool jobs"] == pytest.approx(4 * each, rel=0.2)
    assert found["wait_kind"].keys() == {"idle", "lock", "future", "socket"}


def test_waits_are_slices_in_perfetto(recording):
    top("replay", "--perfetto", "-o", recording.with_suffix(".pftrace"), recording)
    slices = Trace(recording.with_suffix(".pftrace")).slices
    names = Counter(one.name for (_, track), of in slices.items() if track == "Waits" for one in of)
    assert (names["lock accounts['current']"], names["work queued in pool jobs"]) == (1, 4)


def test_waits_are_markers_in_firefox_profiler(recording):
    with loaded(recording) as profiler:
        markers = profiler.ask("profile", "markers", "--limit", "1000")["markers"]
    names = Counter((marker["name"], marker["label"]) for marker in markers)
    assert names["Wait", "lock accounts['current']"] == 1
    assert names["Waiting for work", "get from work_queue"] >= 1


NEXT_PEER = """
    import socket, sys, threading, time
    connections = [socket.create_connection(("127.0.0.1", int(port))) for port in sys.argv[1:3]]
    def read():
        for connection in connections:
            connection.recv(1)
    if "beside" in sys.argv:
        threading.Thread(target=read).start()
        time.sleep(0.1)
    print("ready", flush=True)
    time.sleep(900) if "beside" in sys.argv else read()
"""


@pytest.mark.alone
@pytest.mark.parametrize("version", ["3.12", "3.14t"])
@pytest.mark.parametrize("place", ["alone", "beside"])
def test_a_long_sleeper_that_turns_to_another_peer_on_one_line(
    start, script, tmp_path, version, place
):
    address = ("127.0.0.1", 0)
    with socket.create_server(address) as first, socket.create_server(address) as second:
        ports = [server.getsockname()[1] for server in (first, second)]
        target = start(script(NEXT_PEER), *ports, place, version=version)
        command = [PROGRAM, "attach", "--binary", "-d20", "-o", tmp_path / "run", str(target.pid)]
        with first.accept()[0] as connection, subprocess.Popen(command) as profiler:
            eventually((tmp_path / "run").exists)
            time.sleep(1.1)
            connection.send(b".")
            time.sleep(0.7)
            profiler.terminate()
    top("replay", "--pprof", "-o", tmp_path / "out", tmp_path / "run")
    samples = labels(tmp_path / "out")["wait"]
    before, after = (
        sum(count for wait, count in samples.items() if f":{port}" in wait) for port in ports
    )
    assert after > 0.25 * before > 0


@pytest.mark.alone
@pytest.mark.parametrize("how", ["blocking", "timeout"])
def test_short_waits_on_one_line_go_to_their_own_peers(tmp_path, how):
    with family(python(), TARGETS / "queries.py", how) as target:
        target.stdout.readline()
        top("attach", "--binary", "-o", tmp_path / "run", "-d3", target.pid)
        target.stdin.close()
        shares = json.loads(target.stdout.readline())
    # A descriptor explains only the waits after its first sight.
    top("replay", "--pprof", "--from", 1, "-o", tmp_path / "out", tmp_path / "run")
    samples = labels(tmp_path / "out")["wait"]
    known = {peer: samples[f"recv from {peer}"] for peer in shares}
    unknown = sum(count for wait, count in samples.items() if "unknown" in wait)
    assert unknown < 0.15 * sum(known.values())
    assert {peer: count / sum(known.values()) for peer, count in known.items()} == pytest.approx(
        shares, abs=0.08
    )
