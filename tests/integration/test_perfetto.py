"""--perfetto. Reading a Trace checks every rule for a clean import: see perfetto_reader.py."""

from collections import Counter
from pathlib import Path

import pytest
from composer import (
    BUSY,
    HOLDS_GIL,
    HOSTILE,
    IDLE,
    MS,
    ON_CPU,
    WAITS_CPU,
    WANTS_GIL,
    Composer,
    Frame,
    Run,
    busy_tasks,
    convert,
    passing_threads,
    replay_collapsed,
    service,
)
from perfetto_reader import Trace, on_the_wire

WORK = [Frame("work", "/srv/app.py", 3)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return service(tmp_path_factory.mktemp("perfetto"))


def trace_of(recording, *options):
    return Trace(convert(recording, "--perfetto", recording.with_suffix(".pftrace"), *options))


@pytest.fixture(scope="module")
def trace(recording):
    return trace_of(recording)


def spans(trace, tid, track):
    return [(item.name, item.start / MS, item.end / MS) for item in trace.slices[tid, track]]


def as_collapsed(trace):
    def part(frame):
        return (
            f"{Path(frame.path).name}:{frame.name}:{frame.line or 0}" if frame.path else frame.name
        )

    def ids(sample):
        return [f"pid:{sample.pid}"] * (len(pids) > 1) + [f"tid:{sample.tid}"]

    pids = {sample.pid for sample in trace.samples}
    return Counter((*ids(sample), *map(part, sample.frames)) for sample in trace.samples)


@pytest.mark.parametrize("mode", ["wall", "cpu", "gil", "exception"])
def test_samples_are_those_of_collapsed(recording, mode):
    trace = trace_of(recording, "--mode", mode)
    assert as_collapsed(trace) == replay_collapsed(recording, "--mode", mode)
    assert {(sample.source, sample.weight) for sample in trace.samples} == {(f"python.{mode}", MS)}


def test_each_sample_has_its_time(trace):
    assert [sample.time / MS for sample in trace.samples if sample.tid == 102] == [*range(21, 71)]


def test_processes_and_threads_have_their_names(trace):
    assert trace.processes == {100: "app", 200: "child"}
    assert trace.threads == {
        (100, 100): "MainThread",
        (100, 101): "worker",
        (100, 102): HOSTILE,
        (200, 200): "MainThread",
    }


def test_frames_have_kinds_and_places(trace):
    frames = {frame for sample in trace.samples if sample.tid == 101 for frame in sample.frames}
    assert frames == {
        ("work", "/srv/one/util.py", 5, "INTERPRETED", "/srv/one/util.py", 5),
        ("work", "/srv/two/util.py", None, "INTERPRETED", "/srv/two/util.py", 0),
        ("<GC>", None, None, "GC", None, 0),
        ("<native>", None, None, "NATIVE", None, 0),
        ("<unreadable frame>", None, None, "unread", None, 0),
    }


def test_frame_ids_are_not_packed(trace):
    frame_ids = list(on_the_wire(trace.data, 1, 12, 7, 2))
    assert len(frame_ids) > 10
    assert all(isinstance(frame_id, int) for frame_id in frame_ids)


def test_states_are_slices(trace):
    assert spans(trace, 101, "Code") == [("Native code", 60, 100), ("Python code", 100, 300)]
    assert spans(trace, 101, "GIL") == [("GIL wanted", 0, 60), ("GIL held", 100, 300)]
    assert spans(trace, 101, "Exception") == [("Exception", 100, 115)]
    assert spans(trace, 101, "GC") == [("GC", 115, 235)]


def test_opcodes_are_slices(trace):
    name = "BINARY_OP_ADD_INT"
    assert spans(trace, 100, "Opcode") == [(name, 0, 30), (name, 40, 60)]
    place = {"function": "parse", "line": 21, "column": 10, "end_line": 21, "end_column": 16}
    assert trace.slices[100, "Opcode"][0].notes == place


def test_stalls_and_pauses_are_slices_with_stacks(trace):
    assert spans(trace, 100, "Loop stalls") == [("Loop stall", 60, 170)]
    assert spans(trace, 101, "GC pauses") == [("GC pause", 115, 235)]
    (stall,) = trace.slices[100, "Loop stalls"]
    assert (stall.notes, stall.frames[-1].name) == ({"task": "Task-4"}, "flush")


def test_counters(trace):
    assert trace.counters[100, "Tasks"] == [(100 * MS, 4), (300 * MS, 3)]
    assert trace.counters[100, "Degraded samples"] == [(0, 0), (100 * MS, 0), (300 * MS, 7)]


@pytest.mark.parametrize("options", [[], ["--async-aware"]])
def test_tasks_are_contexts_and_tracks(recording, options):
    trace = trace_of(recording, *options)
    tasks = Counter(sample.task for sample in trace.samples if sample.task)
    assert sorted((task.name, task.parent.name, count) for task, count in tasks.items()) == [
        ("Task-4", "Task-1", 110),
        ("handler-1", "Task-1", 30),
        ("handler-2", "Task-1", 20),
    ]
    assert spans(trace, 100, "Tasks: handler") == [("handler-1", 0, 30), ("handler-2", 40, 60)]
    assert spans(trace, 100, "Tasks: flush") == [("Task-4", 60, 170)]
    first = [frame.name for frame in trace.samples[0].frames]
    roots = ["<task> Task", "main", "<task> handler"] if options else ["<module>", "run_forever"]
    assert first == [*roots, "handle", "parse"]


def test_waiting_is_a_source_of_its_own(recording):
    trace = trace_of(recording, "--async-aware", "--async-mode", "all")
    waited = Counter()
    for sample in trace.samples:
        if sample.source == "python.await":
            waited[sample.tid, sample.task.name] += sample.weight / MS
    assert waited == {(0, "handler-1"): 300, (0, "handler-2"): 300, (0, "Task-4"): 100}
    assert sum(sample.tid == 100 for sample in trace.samples) == 300


def test_a_waiter_that_is_found_later_becomes_the_parent(tmp_path):
    threads = {(100, ""): [Run(5, WORK, BUSY, (2, "child", 0))]}
    census = [(1, "parent", WORK, -1), (2, "child", WORK, 0)]
    composer = Composer().segment(threads).segment(threads, census=census)
    samples = trace_of(composer.save(tmp_path / "x.ttop")).samples
    parents = [sample.task.parent and sample.task.parent.name for sample in samples]
    assert parents == [None] * 5 + ["parent"] * 5


def test_slices_end_with_their_thread_and_skip_its_absence(tmp_path):
    threads = {
        (100, ""): [Run(90, WORK, IDLE)],
        (101, ""): [Run(10, WORK), Run(5, None), Run(9, WORK)],
    }
    trace = trace_of(Composer().segment(threads).save(tmp_path / "x.ttop"))
    assert spans(trace, 101, "GIL") == [("GIL held", 0, 10), ("GIL held", 15, 24)]


def test_unknown_states_make_no_slices(tmp_path):
    threads = {(100, ""): [Run(5, WORK, HOLDS_GIL), Run(5, WORK, ON_CPU), Run(5, WORK, WANTS_GIL)]}
    trace = trace_of(Composer().segment(threads, known=HOLDS_GIL).save(tmp_path / "x.ttop"))
    assert spans(trace, 100, "Code") == [("Python code", 0, 5)]
    assert spans(trace, 100, "GIL") == [("GIL held", 0, 5)]


def test_a_thread_in_two_interpreters_is_one_thread(tmp_path):
    threads = {(100, "a", 0): [Run(9, WORK, IDLE)], (100, "b", 1): [Run(9, WORK)]}
    trace = trace_of(Composer().segment(threads).save(tmp_path / "x.ttop"))
    assert trace.threads == {(100, 100): "a"}
    assert spans(trace, 100, "GIL (interpreter 1)") == [("GIL held", 0, 9)]


def test_a_deep_stack(tmp_path):
    stack = [Frame("down", "/srv/app.py", 1 + depth % 200) for depth in range(3000)]
    trace = trace_of(Composer().segment({(100, ""): [Run(2, stack)]}).save(tmp_path / "x.ttop"))
    assert [frame.line for frame in trace.samples[1].frames] == [frame.line for frame in stack]


def test_no_samples(tmp_path):
    composer = Composer().segment({(100, ""): [Run(5, WORK, IDLE)]})
    assert trace_of(composer.save(tmp_path / "x.ttop"), "--mode", "cpu").samples == []


def test_a_real_run(tmp_path):
    recording = busy_tasks(tmp_path)
    trace = trace_of(recording)
    assert as_collapsed(trace) == replay_collapsed(recording)
    assert set(trace.threads.values()) == {"MainThread", "parked"}
    (pid,) = trace.processes
    assert {item.name for item in trace.slices[pid, "Tasks: red"]} == {"red"}
    assert "conduct" in {item.frames[-1].name for item in trace.slices[pid, "Loop stalls"]}
    assert trace.slices[pid, "Opcode"]


def test_waiting_for_a_cpu_is_a_slice(tmp_path):
    runs = [Run(10, WORK), Run(30, WORK, HOLDS_GIL | WAITS_CPU)]
    recording = Composer().segment({(100, ""): runs}).save(tmp_path / "x.ttop")
    trace = Trace(convert(recording, "--perfetto", tmp_path / "out"))
    assert spans(trace, 100, "CPU") == [("Waiting for a CPU", 10, 40)]
    assert spans(trace, 100, "Code") == [("Python code", 0, 10)]
    assert spans(trace, 100, "GIL") == [("GIL held", 0, 40)]


def test_a_process_is_named_by_its_program(tmp_path):
    names = {
        "/venv/bin/python3 -u /venv/bin/gunicorn -b unix:/run/app.sock": "python3 gunicorn",
        "python -m celery --broker redis://db/0": "python celery",
        "gunicorn: worker [shop]": "gunicorn: worker [shop]",
    }
    composer = Composer()
    for pid, command in enumerate(names, 100):
        composer.segment({(pid, ""): [Run(1, WORK)]}, pid=pid, command=command)
    trace = Trace(convert(composer.save(tmp_path / "x.ttop"), "--perfetto", tmp_path / "out"))
    assert list(trace.processes.values()) == list(names.values())


def test_threads_that_ended_early_are_whole(tmp_path):
    trace = Trace(convert(passing_threads(tmp_path / "x.ttop", 600), "--perfetto", tmp_path / "o"))
    assert len(trace.samples) == 1200
    assert spans(trace, 100, "GIL") == [("GIL held", 0, 600)]
    assert spans(trace, 1007, "GIL") == [("GIL held", 7, 8), ("GIL held", 407, 408)]
