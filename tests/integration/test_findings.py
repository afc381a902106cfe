"""Each finding fires on a program with its fault, names the line, and spares the healthy twin."""

import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from harness import PROGRAM, TARGETS, top
from terminal import Terminal

BLOCKED = r"^\S+ \({place}\) blocked the event loop (once|\d+ times), for "
SENTENCES = {
    "sleeps": BLOCKED,
    "computes": BLOCKED,
    "callback": BLOCKED,
    "shells_out": BLOCKED,
    "saturated": r"^The event loop is saturated: .* and \S+ \({place}\) takes \d+% of that",
    "gil": r"^[\d.]+ threads wait for the GIL on average, and \S+ \({place}\) holds it \d+%",
    "collects": r"^Garbage collection takes \d+% of the time, and \S+ \({place}\) sets off",
    "long_collection": r"^Garbage collection takes \d+% of the time, and \S+ \({place}\) sets off",
    "hot_line": r"^One line, in \S+ \({place}\), takes \d+% of the CPU time",
    "deadlock": r"^Deadlock: 2 tasks await each other; (left|right), in \S+ \({place}\), waits",
    "task_leak": r"^The \S*handle tasks only grow, from \d+ to \d+ in .* wait in \S+ \({place}\)",
    "thread_leak": r"^The threads only grow, from \d+ to \d+ .* \(handle\) gather in \S+ \({place}\)",
}
# On a loaded machine these are true of any program.
ABOUT_THE_MACHINE = ("The sampler was held up", "Only ", "Waiting for a CPU")


def line_of(fault):
    lines = (TARGETS / "faults.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {fault}"))


def sentences(summary):
    return re.findall(r"^tachyon-top: finding: (.*)", summary, re.MULTILINE)


def about_the_target(found):
    return [sentence for sentence in found if not sentence.startswith(ABOUT_THE_MACHINE)]


def findings(target, *options, seconds=0.6):
    """Ends the target afterwards, so that it loads the machine no longer than it must."""
    done = top("attach", "--collapsed", "-o-", "-r500", "-d", seconds, *options, target.pid)
    target.kill()
    return sentences(done.stderr)


def assert_names_the_line(fault, found):
    pattern = SENTENCES[fault].format(place=f"faults.py:{line_of(fault)}")
    assert any(re.search(pattern, sentence) for sentence in found), found


@pytest.mark.parametrize("fault", [name for name in SENTENCES if not name.endswith("_leak")])
def test_a_fault_is_found_and_its_twin_is_spared(start, fault):
    seconds = 1.2 if fault == "saturated" else 0.6
    assert_names_the_line(fault, findings(start("faults.py", fault, "faulty"), seconds=seconds))
    found = about_the_target(findings(start("faults.py", fault, "healthy"), seconds=seconds))
    if fault == "computes":  # its twin never stalls, but does keep the loop busy
        found = [text for text in found if "is saturated" not in text]
    # A twin may do its work on one line, and waiting for a loaded CPU counts as being on it.
    assert [text for text in found if fault == "hot_line" or not text.startswith("One line")] == []


def test_growth_is_found_and_turnover_and_idleness_are_spared(start):
    """Growth takes seconds to show, so these run side by side."""
    leaks = ["task_leak", "thread_leak"]
    cases = [(name, "faulty") for name in leaks] + [(name, "healthy") for name in [*leaks, "idle"]]
    targets = [start("faults.py", *case) for case in cases]
    with ThreadPoolExecutor(len(cases)) as pool:
        results = pool.map(lambda target: findings(target, "-r100", seconds=3), targets)
    for (name, health), found in zip(cases, results, strict=True):
        if health == "faulty":
            assert_names_the_line(name, found)
        else:
            assert about_the_target(found) == []


@pytest.mark.parametrize(
    ("fault", "version", "loop"),
    [
        ("sleeps", "3.9", "asyncio"),
        ("sleeps", "3.14t", "asyncio"),
        ("sleeps", "web", "uvloop"),
        ("callback", "web", "uvloop"),
        ("deadlock", "3.15", "asyncio"),
        ("gil", "3.15", "asyncio"),
    ],
)
def test_findings_hold_on_other_interpreters_and_loops(start, fault, version, loop):
    assert_names_the_line(
        fault, findings(start("faults.py", fault, "faulty", loop, version=version))
    )


def test_the_stall_threshold_has_a_flag(start):
    target = start("faults.py", "sleeps", "faulty")
    assert not any("blocked" in text for text in findings(target, "--stall-threshold", 500))


def test_degraded_sampling_is_reported(start):
    found = findings(start("faults.py", "too_deep", "faulty"))
    assert about_the_target(found) == [
        "100% of the samples could be read only in part, so the shares may mislead."
    ]
    assert about_the_target(findings(start("faults.py", "too_deep", "healthy"), seconds=0.3)) == []


def test_sparse_sampling_is_reported(start):
    [sentence] = findings(start("faults.py", "idle", "healthy"), "-r10", seconds=1.4)
    assert re.match(r"Only 1\d ticks in 1\.\d s are too few to trust", sentence)


def test_run_prints_findings_too(script):
    program = script("""
        import asyncio, time
        async def main():
            time.sleep(0.4)
        asyncio.run(main())
    """)
    found = sentences(top("run", "--collapsed", "-o-", program).stderr)
    assert any(sentence.startswith("main (program.py:3) blocked the event") for sentence in found)


@pytest.mark.parametrize(
    ("fault", "kind"), [("sleeps", "stall"), ("callback", "stall"), ("long_collection", "GC pause")]
)
def test_an_event_has_its_kind_and_length(start, fault, kind):
    target = start("faults.py", fault, "faulty")
    with Terminal([PROGRAM, target.pid], columns=120) as terminal:
        terminal.wait_for("Functions")
        terminal.press("5")
        terminal.wait_for(rf"(?i)^(?=.*{kind})(?=.*\b(19|20|21)\d ms)(?=.*faults\.py:\d+)")
        assert terminal.quit() == 0


def load(port, is_done, most_requests=100_000):
    """Keeps eight connections busy, and returns how many requests were answered."""
    answered = 0
    with ExitStack() as stack:
        address = ("127.0.0.1", port)
        connections = [stack.enter_context(socket.create_connection(address)) for _ in range(8)]
        while not is_done() and answered < most_requests:
            for connection in connections:
                connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            for connection in connections:
                while not (data := connection.recv(65536)).endswith(b"]"):
                    assert data, "the server hung up"
                answered += 1
            time.sleep(0.002)  # a server with no time to spare is not healthy
    return answered


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_healthy_server_under_load_raises_no_alarm(start, loop):
    server = start("healthy_server.py", loop, version="web")
    command = [PROGRAM, "attach", "--collapsed", "-o/dev/null", "-r500", "-d2.3", str(server.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as profiler:
        assert load(int(server.ready), lambda: profiler.poll() is not None) > 100
        summary = profiler.stderr.read()
    assert profiler.returncode == 0, summary
    assert about_the_target(sentences(summary)) == []
