"""Exports of more code than their symbol tables hold, and of processes that share a PID."""

import json
from collections import Counter

import pytest
from composer import IDLE, Composer, Frame, Run, convert, endless_code, replay_collapsed
from harness import top
from perfetto_reader import Trace
from test_gecko import document
from test_pprof import export, labels, table

SECONDS, NEW_EACH = 100, 100
NEW = SECONDS * NEW_EACH


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return endless_code(tmp_path_factory.mktemp("endless") / "x.ttop", SECONDS, NEW_EACH, 4000)


def test_sums_keep_all_time_and_the_heavy_stacks(recording):
    by_path = Counter()
    for parts, count in replay_collapsed(recording).items():
        by_path[tuple(part.rstrip("_") for part in parts[1:])] += count
    assert by_path["app.py:main:9", "app.py:steady:3"] == 50 * SECONDS
    assert by_path["app.py:main:9", "app.py:nap:5"] == (50 + NEW_EACH) * SECONDS
    assert by_path.total() == (100 + 2 * NEW_EACH) * SECONDS
    rare = sum(count for path, count in by_path.items() if "<rare frames>" in "".join(path))
    assert 0 < rare < NEW / 2
    assert all(path[0] == "app.py:main:9" for path in by_path)
    assert any(f"new_{NEW - 1}_" in path[-1] for path in by_path), "the newest is whole"


def test_pprof_keeps_all_time(recording):
    rows = table(export(recording), "samples", "-cum", "-nodecount=5")
    assert rows["main"] == (0, (100 + 2 * NEW_EACH) * SECONDS)
    assert rows["steady"][0] == 50 * SECONDS
    assert 0 < rows["<rare frames>"][0] < NEW / 2


def assert_whole(leaves):
    """Each new function has its one sample, in order."""
    assert [name.rstrip("_") for name in leaves if name.startswith("new_")] == [
        f"new_{number}" for number in range(NEW)
    ]
    assert leaves.count("steady") == 50 * SECONDS


def test_gecko_loses_nothing_and_splits_no_function(recording):
    profile = document(recording)
    shared = profile["shared"]
    names = [shared["stringArray"][at] for at in shared["funcTable"]["name"]]
    assert names.count("main") == names.count("steady") == 1
    stacks = shared["stackTable"]
    name_of = [names[shared["frameTable"]["func"][frame]] for frame in stacks["frame"]]
    assert name_of.count("main") > 1, "the symbols were replaced"
    busy, asleep = profile["threads"]
    assert_whole([name_of[row] for row in busy["samples"]["stack"]])
    callers = {name_of[row - stacks["prefixOffset"][row]] for row in busy["samples"]["stack"]}
    assert callers == {"main"}
    assert [data["wait"] for data in asleep["markers"]["data"]] == ["recv from db:5432"]


def test_perfetto_loses_nothing(recording):
    trace = Trace(convert(recording, "--perfetto", recording.with_suffix(".pftrace")))
    assert len(trace.sequences[1].tables["callstacks"]) < NEW / 2, "the symbols were replaced"
    assert_whole([sample.frames[-1].name for sample in trace.samples if sample.tid == 100])
    assert [wait.name for wait in trace.slices[101, "Waits"]] == ["recv from db:5432"]


def test_formats_keep_apart_two_processes_with_one_pid(tmp_path):
    work = [Frame("work", "/srv/app.py", 3)]
    composer = Composer()
    composer.segment({(100, "MainThread"): [Run(30, work, IDLE)]}, started_s=1)
    composer.segment({(100, "MainThread"): [Run(20, work, IDLE)]}, started_s=2)
    path = composer.save(tmp_path / "x.ttop")
    assert replay_collapsed(path) == {
        ("pid:100", "tid:100", "app.py:work:3"): 30,
        ("pid:100.2", "tid:100", "app.py:work:3"): 20,
    }
    assert labels(export(path))["pid"] == {"100": 30, "100.2": 20}
    threads = document(path)["threads"]
    assert [thread["pid"] for thread in threads] == ["100", "100.2"]
    assert threads[0]["tid"] != threads[1]["tid"]
    assert json.dumps("100.2") in top("replay", "--flamegraph", "-o-", path).stdout
