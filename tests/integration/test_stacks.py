"""Stacks, names and states equal what the target says of itself."""

import json
import random
import re
import signal
import subprocess
import time
from collections import Counter

import pytest
from harness import MUSL, PROGRAM, VERSIONS, WORKLOADS, collapsed, minor, parse_collapsed, top
from terminal import eventually

STACK_LIMIT = 8192
NAME_LIMIT = 1024


def dump(pid, *options):
    return json.loads(top("dump", "--json", *options, pid).stdout)["threads"]


def frames_of(thread):
    return [[frame["function"], frame["file"], frame["line"]] for frame in thread["frames"]]


def functions_of(stack):
    return [part.split(":")[1] if ":" in part else part for part in stack[1:]]


def samples_by_thread(stacks):
    counts = Counter()
    for stack, count in stacks.items():
        counts[int(stack[0].removeprefix("tid:"))] += count
    return counts


@pytest.mark.parametrize("version", [*VERSIONS, MUSL])
def test_frames_and_names_equal_the_targets_own(start, version):
    target = start("parked.py", 3000, version=version)
    expected = json.loads(target.ready)
    for capture in ("auto", "passive"):
        threads = {str(it["tid"]): it for it in dump(target.pid, "--capture", capture)}
        assert len(threads) == len(expected) + 2
        assert [it["frames"] for it in threads.values()].count([]) == 1
        for tid, thread in expected.items():
            assert frames_of(threads[tid]) == thread["frames"]
            assert (threads[tid]["name"] or None) == thread["name"]
            assert threads[tid]["states"]["exception"] == (thread["name"] or "").startswith(
                "handling"
            )
            assert not threads[tid]["states"]["degraded"]


@pytest.mark.parametrize("excess", [0, 1, 5000])
def test_a_stack_over_the_limit_keeps_both_ends(start, excess):
    around = 5  # three frames of threading, the last deep() and park()
    target = start("parked.py", STACK_LIMIT - around + excess)
    (expected,) = (it["frames"] for it in json.loads(target.ready).values() if it["name"] == "deep")
    (found,) = (frames_of(it) for it in dump(target.pid) if it["name"] == "deep")
    assert len(expected) == STACK_LIMIT + excess
    if excess:
        assert found.pop(STACK_LIMIT // 2)[0] == f"<{excess} frames omitted>"
    assert found == expected[: STACK_LIMIT // 2] + expected[-STACK_LIMIT // 2 :]


@pytest.mark.parametrize("version", ["3.9", "3.15"])
def test_oversized_code_keeps_its_line_and_the_start_of_its_name(start, version):
    target = start(WORKLOADS / "oversized.py", version=version)
    leaves = {stack[-1] for stack in collapsed(target.pid, seconds=0.1)}
    name = ("generated_" + "x" * 4990)[:NAME_LIMIT] + "(len=5000)"
    lines = {int(re.fullmatch(f".*:{re.escape(name)}:(\\d+)", leaf)[1]) for leaf in leaves}
    assert len(lines) > 1 and lines <= set(range(3, 20_004))


def test_a_reused_address_is_not_mistaken_for_the_freed_code(start, version):
    target = start("generated.py", version=version)
    stacks = [it for it in collapsed(target.pid) if it[-1].startswith("m") and len(it) == 4]
    assert len(stacks) >= 5
    for stack in stacks:
        number = re.search(r"step_(\d+)", stack[2])[1]
        assert re.fullmatch(f"m{number}.py:f{number}:[13]", stack[3])


@pytest.mark.parametrize("version", ["3.12", "3.15"])
def test_code_that_is_freed_while_we_are_held_up_is_not_misnamed(start, version, tmp_path):
    """A few of the stops fall between copying a frame and loading its code."""
    target = start("generated.py", version=version)
    options = ["--collapsed", "-o", tmp_path / "stacks", "--nonblocking", "-r100k", "-d1.5"]
    with subprocess.Popen([PROGRAM, "attach", *options, str(target.pid)]) as profiler:
        while profiler.poll() is None:
            profiler.send_signal(signal.SIGSTOP)
            time.sleep(0.004)
            profiler.send_signal(signal.SIGCONT)
            time.sleep(0.0001)
    calls = set(re.findall(r":step_(\d+):1;([^<].*):\d+ ", (tmp_path / "stacks").read_text()))
    assert len(calls) >= 5
    assert len([name for number, name in calls if name != f"m{number}.py:f{number}"]) == 0


def test_states(start, version, tmp_path):
    target = start("states.py", "spin1", "spin2", "digest", "sleep", "handle", version=version)
    tids = json.loads(target.ready)
    top("attach", "--binary", "-o", tmp_path / "run.ttop", "-d", 0.25, target.pid)
    states = {it["name"]: it["states"] for it in dump(target.pid)}
    target.kill()

    def shares(mode):
        text = top("replay", "--collapsed", "-o-", "--mode", mode, tmp_path / "run.ttop").stdout
        counts = samples_by_thread(parse_collapsed(text))
        return {name: counts[tid] for name, tid in tids.items()}

    wall, cpu, gil, exception = map(shares, ["wall", "cpu", "gil", "exception"])
    (ticks,) = set(wall.values())
    assert exception == {**dict.fromkeys(tids, 0), "handle": ticks}
    assert 0 < cpu["digest"] <= ticks and cpu["sleep"] == cpu["handle"] == 0
    assert states["digest"]["on_cpu"] != states["digest"]["waits_cpu"]
    assert gil["digest"] == gil["sleep"] == gil["handle"] == 0
    assert not any(states[name]["wants_gil"] for name in ("digest", "sleep", "handle"))
    if version.endswith("t"):
        assert gil["spin1"] == gil["spin2"] == ticks
    else:
        assert ticks / 4 < gil["spin1"] + gil["spin2"] <= ticks


@pytest.mark.alone
@pytest.mark.parametrize("version", ["3.9", "system", "3.13", "3.15"])
def test_a_thread_that_waits_for_the_gil_is_not_on_a_cpu(start, version):
    target = start("states.py", "spin1", "spin2", version=version)
    fights = [[it["states"] for it in dump(target.pid) if not it["is_main"]] for _ in range(5)]
    found = Counter(
        tuple(
            sorted(
                (it["holds_gil"], it["wants_gil"], it["on_cpu"] or it["waits_cpu"]) for it in states
            )
        )
        for states in fights
    )
    assert found[(False, True, False), (True, False, True)] >= 3


def test_gc_belongs_to_the_collector_and_not_to_the_holder_of_the_gil(start, version):
    target = start("finalizer.py", version=version)
    stacks = collapsed(target.pid, seconds=0.1)
    finalizer = "Cycle.__del__" if minor(version) >= 11 else "__del__"
    assert {(it[0], *functions_of(it)) for it in stacks if "<GC>" in it} == {
        (f"tid:{target.pid}", "<module>", "collect", "<GC>", finalizer)
    }
    assert int(target.ready) in samples_by_thread(stacks)
    assert not any("<GC>" in it for it in collapsed(target.pid, "--no-gc", seconds=0.02))


@pytest.mark.parametrize("version", ["3.9", "system", "3.14t", "3.15"])
def test_threads_that_come_and_go_spoil_no_sample(start, script, version, tmp_path):
    program = script("""
        import threading, time
        def resident():
            time.sleep(999)
        def visitor():
            time.sleep(0.003)
        for _ in range(20):
            threading.Thread(target=resident, daemon=True).start()
        time.sleep(0.05)
        print("ready", flush=True)
        while True:
            thread = threading.Thread(target=visitor)
            thread.start()
            thread.join()
    """)
    target = start(program, version=version)
    visitors = set()

    def sample_more():
        stacks = collapsed(target.pid, "--stats", tmp_path / "stats.json")
        ticks = json.loads((tmp_path / "stats.json").read_text())["counters"]["ticks"]
        assert [n for it, n in stacks.items() if "resident" in functions_of(it)] == [ticks] * 20
        assert samples_by_thread(stacks)[target.pid] == ticks
        visits = {it: n for it, n in stacks.items() if "visitor" in functions_of(it)}
        assert sum(visits.values()) <= ticks
        visitors.update(visits)
        return len(visitors) > 3

    eventually(sample_more)


@pytest.mark.parametrize("version", ["3.9", "system", "3.13t", "3.15"])
def test_one_of_many_parked_threads_is_seen_to_move(start, script, version):
    program = script("""
        import threading, time
        def nap():
            time.sleep(0.002)
        def early():
            nap()
        def later():
            nap()
        def move(ready):
            while time.monotonic() < ready:
                early()
            while True:
                later()
        for _ in range(20):
            threading.Thread(target=time.sleep, args=[999], daemon=True).start()
        for _ in range(4):
            threading.Thread(target=move, args=[time.monotonic() + 0.3], daemon=True).start()
        print("ready", flush=True)
        time.sleep(999)
    """)
    stacks = collapsed(start(program, version=version).pid, "-r", 50, seconds=0.6)
    assert len({it[0] for it in stacks if "later" in functions_of(it)}) == 4


def test_opcodes_and_their_columns_equal_the_targets_own(start, script, version):
    program = script("""
        import dis, json, sys, threading, time
        class Slow:
            def __getitem__(self, seconds):
                time.sleep(seconds)
        def index(slow):
            return 1 + slow[999]
        thread = threading.Thread(target=index, args=[Slow()], daemon=True)
        thread.start()
        time.sleep(0.05)
        frame, found = sys._current_frames()[thread.ident], []
        for frame in (frame.f_back, frame):
            options = {"adaptive": True} if sys.version_info >= (3, 11) else {}
            listed = dis.get_instructions(frame.f_code, **options)
            at = [it for it in listed if it.offset <= frame.f_lasti][-1]
            found.append([at.opname, *getattr(at, "positions", [0, 0, None, None])[2:]])
        print(json.dumps(found), flush=True)
        sys.stdin.read()
    """)
    target = start(program, version=version)
    (thread,) = (it for it in dump(target.pid, "--opcodes") if not it["is_main"])
    found = [[it["opcode"], it.get("column"), it.get("end_column")] for it in thread["frames"][-2:]]
    assert found == json.loads(target.ready)


@pytest.mark.parametrize("version", ["3.9", "system", "3.14t", "3.15"])
def test_garbage_in_frames_and_code_is_marked(start, script, version):
    program = script("""
        import sys
        def descend(left):
            yield from descend(left - 1) if left else [print(*map(id, kept), flush=True), input()]
        kept = [descend(30), descend.__code__]
        next(kept[0])
    """)
    target = start(program, version=version)
    addresses = list(map(int, target.ready.split()))
    target.send_signal(signal.SIGSTOP)
    chance, seen = random.Random(1), set()
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        for _ in range(12):
            for _ in range(20):
                memory.seek(chance.choice(addresses) + chance.randrange(30) * 8)
                memory.write(
                    chance.choice([chance.randbytes(8), addresses[0].to_bytes(8, "little")])
                )
            seen |= {it[-1] for it in collapsed(target.pid, "--opcodes", seconds=0.005)}
    assert "<unreadable frame>" in seen


@pytest.mark.parametrize("version", ["3.9", "system", "3.14t"])
def test_many_parked_threads_whose_frames_lie_in_any_order(start, script, version):
    program = script("""
        import itertools, threading, time
        def link(rest):
            yield from rest.pop() if rest else park()
        def park():
            yield parked.append(1) or time.sleep(999)
        parked = []
        for order in itertools.permutations(range(4)):
            rest = []
            links = [link(rest) for _ in order]
            rest += [links[at] for at in order]
            threading.Thread(target=next, args=[rest.pop()], daemon=True).start()
        while len(parked) < 24:
            time.sleep(0.001)
        threading.Thread(target=lambda: [time.sleep(0.001) for _ in range(99999)]).start()
        print("ready", flush=True)
        while True:
            time.sleep(0.001)
    """)
    stacks = collapsed(start(program, version=version).pid, "-r", 100, seconds=0.1)
    parked = [functions_of(it)[3:] for it in stacks if "park" in functions_of(it)]
    assert parked == [["link"] * 4 + ["park"]] * 24


@pytest.mark.parametrize("version", ["3.9", "system"])
def test_a_spare_thread_state_does_not_double_its_makers_samples(start, script, version, tmp_path):
    program = script("""
        from ctypes import c_void_p, pythonapi
        pythonapi.PyInterpreterState_Main.restype = c_void_p
        pythonapi.PyThreadState_New(c_void_p(pythonapi.PyInterpreterState_Main()))
        input("ready\\n")
    """)
    target = start(program, version=version)
    options = ["-d", 0.15, "--binary", "-o", tmp_path / "run.ttop", "--stats", "-"]
    counters = json.loads(top("attach", *options, target.pid).stdout)["counters"]
    stacks = parse_collapsed(top("replay", "--collapsed", "-o-", tmp_path / "run.ttop").stdout)
    assert stacks.total() == counters["samples"] == counters["ticks"] > 0
