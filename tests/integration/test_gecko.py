"""--gecko, loaded with Firefox Profiler's own reader."""

import json
import os
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import accumulate, product
from pathlib import Path
from string import ascii_lowercase

import pytest
from composer import (
    BUSY,
    HOLDS_GIL,
    HOSTILE,
    IDLE,
    START_WALL_S,
    WAITS_CPU,
    Composer,
    Frame,
    Run,
    busy_tasks,
    convert,
    function_totals,
    passing_threads,
    replay_collapsed,
    service,
)
from harness import CACHE, missing, tool, top

WORK = [Frame("work", "/srv/app.py", 3)]


class Profiler:
    def __init__(self, folder):
        self.program = CACHE / "npm" / "node_modules" / ".bin" / "profiler-cli"
        if not self.program.exists():
            missing("profiler-cli")
        self.environment = {
            **os.environ,
            "PATH": f"{Path(tool('tools', 'node')).parent}:{os.environ['PATH']}",
            "PROFILER_CLI_NO_SYMBOLICATE": "1",
            "PROFILER_CLI_SESSION_DIR": folder,
        }

    def attempt(self, *arguments):
        command = [self.program, *arguments, "--session", "test"]
        return subprocess.run(command, env=self.environment, capture_output=True, timeout=120)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def load(self, path):
        """`load` waits only half a second for its daemon, which a busy machine starts later."""
        done = self.attempt("load", path)
        late = b"did not become ready" in done.stdout + done.stderr
        deadline = time.monotonic() + 60
        while late and done.returncode and time.monotonic() < deadline:
            done = self.attempt("status")
        assert done.returncode == 0, done.stdout + done.stderr

    def ask(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def functions(self, thread):
        """{name: (self, total)}"""
        arguments = "--thread", thread["threadHandle"], "--include-idle", "--limit", "0"
        functions = self.ask("thread", "functions", *arguments)["functions"]
        return {row["name"]: (row["selfSamples"], row["totalSamples"]) for row in functions}


@contextmanager
def loaded(recording, *options):
    """A Profiler with `threads` by (pid, name). Its folder is short, as it holds a socket."""
    path = convert(recording, "--gecko", recording.with_suffix(".json.gz"), *options)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        profiler = Profiler(folder)
        try:
            profiler.load(path)
            profiler.info = profiler.ask("profile", "info", "--all")
            profiler.threads = {
                (int(process["pid"]), thread["name"]): thread
                for process in profiler.info["processes"]
                for thread in process["threads"]
            }
            yield profiler
        finally:
            profiler.attempt("stop")


def document(recording, *options):
    return json.loads(top("replay", "--gecko", "-o-", *options, recording).stdout)


def weights_by_category(profile, thread):
    shared, weights = profile["shared"], Counter()
    for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
        if stack is not None:
            category = shared["frameTable"]["category"][shared["stackTable"]["frame"][stack]]
            weights[profile["meta"]["categories"][category]["name"]] += weight
    return weights


def test_waiting_for_a_cpu_is_no_cpu_time(tmp_path):
    runs = [Run(10, WORK), Run(30, WORK, HOLDS_GIL | WAITS_CPU)]
    with loaded(Composer().segment({(100, ""): runs}).save(tmp_path / "x.ttop")) as profiler:
        assert profiler.threads[100, "MainThread"]["cpuMs"] == pytest.approx(10, abs=1)
    profile = document(tmp_path / "x.ttop")
    weights = weights_by_category(profile, profile["threads"][0])
    assert weights == {"Python": 10, "Waiting for a CPU": 30}


def test_threads_that_ended_early_are_whole(tmp_path):
    with loaded(passing_threads(tmp_path / "x.ttop", 600)) as profiler:
        assert profiler.info["threadCount"] == 601
        assert profiler.functions(profiler.threads[100, "MainThread"]) == {"work": (600, 600)}
        assert profiler.functions(profiler.threads[100, "request-7"]) == {"work": (1, 1)}
    profile = document(tmp_path / "x.ttop")
    assert len({thread["tid"] for thread in profile["threads"]}) == 601
    (selected,) = profile["meta"]["initialSelectedThreads"]
    assert profile["threads"][selected]["name"] == "MainThread"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return service(tmp_path_factory.mktemp("gecko"))


@pytest.fixture(scope="module")
def profiler(recording):
    with loaded(recording) as profiler:
        yield profiler


def test_threads_have_their_names_and_ids(profiler):
    assert {key: thread["tid"] for key, thread in profiler.threads.items()} == {
        (100, "MainThread"): 100,
        (100, "worker"): 101,
        (100, HOSTILE): 102,
        (100, "Tasks: handler"): "100-tasks-1",
        (100, "Tasks: flush"): "100-tasks-2",
        (200, "MainThread"): 200,
    }
    assert profiler.threads[100, "worker"]["cpuMs"] == 240


@pytest.mark.parametrize("key", [(100, "MainThread"), (100, HOSTILE), (200, "MainThread")])
def test_functions_are_those_of_collapsed(recording, profiler, key):
    thread = profiler.threads[key]
    expected = function_totals(replay_collapsed(recording), thread["tid"])
    assert profiler.functions(thread) == expected


def test_a_task_track_starts_at_the_coroutine(profiler):
    functions = profiler.functions(profiler.threads[100, "Tasks: handler"])
    assert functions == {"handle": (0, 50), "parse": (50, 50)}


def test_lines_and_source(profiler):
    thread = "--thread", profiler.threads[100, "MainThread"]["threadHandle"]
    functions = profiler.ask("thread", "functions", *thread)["functions"]
    handle = next(row["functionHandle"] for row in functions if row["name"] == "parse")
    profiler.run("thread", "select", thread[1])
    lines = profiler.ask("function", "annotate", handle)["srcAnnotation"]["lines"]
    sampled = [line for line in lines if line["selfSamples"]]
    assert [(line["lineNumber"], line["selfSamples"], line["sourceText"]) for line in sampled] == [
        (21, 50, "line_21 = é + 1")
    ]


def test_markers(profiler):
    markers = profiler.ask("profile", "markers", "--limit", "1000")["markers"]
    found = defaultdict(list)
    for marker in markers:
        found[marker["threadHandle"], marker["name"]].append((marker["label"], marker["duration"]))

    def lengths(thread, name):
        return found.pop((profiler.threads[100, thread]["threadHandle"], name))

    assert lengths("MainThread", "GIL held") == [("GIL held", 30), ("GIL held", 20)]
    assert lengths("MainThread", "Python code") == [("Python code", 30), ("Python code", 20)]
    assert lengths("MainThread", "Opcode") == [("BINARY_OP_ADD_INT", 30), ("BINARY_OP_ADD_INT", 20)]
    assert lengths("MainThread", "Loop stall") == [("Task-4", 110)]
    assert lengths("Tasks: handler", "Task") == [("handler-1", 30), ("handler-2", 20)]
    assert lengths("Tasks: flush", "Task") == [("Task-4", 110)]
    on_worker = {"GIL wanted": 60, "GIL held": 200, "Native code": 40, "Python code": 200}
    for name, length in {**on_worker, "Exception": 15, "GC": 120, "GC pause": 120}.items():
        assert [duration for _, duration in lengths("worker", name)] == [length]
    assert {handle for handle, _ in found} == {profiler.threads[200, "MainThread"]["threadHandle"]}
    assert {marker["name"] for marker in markers if marker["hasStack"]} == {
        "Loop stall",
        "GC pause",
    }


def test_counters(recording, profiler):
    seen = [counter for process in profiler.info["processes"] for counter in process["counters"]]
    assert {(counter["pid"], counter["name"]): counter["graph"][-1] for counter in seen} == {
        ("100", "Tasks"): 3,
        ("100", "Degraded samples"): 7,
        ("200", "Degraded samples"): 0,
    }
    tasks = document(recording)["counters"][0]["samples"]
    assert list(zip(tasks["time"], accumulate(tasks["count"]))) == [(99.999, 0), (100, 4), (300, 3)]


def test_categories_start_and_lifetimes(recording):
    profile = document(recording)
    threads = {thread["tid"]: thread for thread in profile["threads"]}
    assert profile["meta"]["startTime"] == START_WALL_S * 1000
    assert weights_by_category(profile, threads[100]) == {"Python": 50, "Idle": 250}
    worker = {"Waiting for the GIL": 60, "Native": 40, "Python": 80, "GC": 120}
    assert weights_by_category(profile, threads[101]) == worker
    assert (threads[102]["registerTime"], threads[102]["unregisterTime"]) == (20, 75)
    assert [tid for tid, thread in threads.items() if thread["isMainThread"]] == [100, 200]


def test_files_of_one_name_stay_distinct(recording):
    shared = document(recording)["shared"]
    strings, functions = shared["stringArray"], shared["funcTable"]
    assert {
        strings[shared["sources"]["filename"][source]]
        for name, source in zip(functions["name"], functions["source"])
        if strings[name] == "work"
    } == {"/srv/one/util.py", "/srv/two/util.py"}


def test_an_unknown_state_is_not_idle(tmp_path):
    threads = {(100, ""): [Run(5, WORK, HOLDS_GIL), Run(7, WORK, IDLE)]}
    profile = document(Composer().segment(threads, known=HOLDS_GIL).save(tmp_path / "x.ttop"))
    (thread,) = profile["threads"]
    assert weights_by_category(profile, thread) == {"Python": 5, "Native or idle": 7}
    assert "threadCPUDelta" not in thread["samples"]


def test_waiting_has_tracks_of_its_own(recording):
    with loaded(recording, "--async-aware", "--async-mode", "all") as profiler:
        waiting = profiler.functions(profiler.threads[100, "Waiting tasks: handler"])
        running = profiler.functions(profiler.threads[100, "MainThread"])
    lineage = dict.fromkeys(["<task> Task", "main", "<task> handler"], (0, 600))
    assert waiting == {**lineage, "handle": (600, 600)}
    assert sum(own for own, _ in running.values()) == 300
    assert running["<task> handler"] == (0, 50)


def test_task_tracks_are_bounded_and_the_busiest_show(tmp_path):
    names = ["".join(letters) for letters in product(ascii_lowercase[:10], repeat=2)]
    runs = [
        Run(1 + at, [Frame(f"run_{name}", "/srv/app.py", 1)], BUSY, (1 + at, name, 0))
        for at, name in enumerate(names)
    ]
    profile = document(Composer().segment({(100, ""): runs}).save(tmp_path / "x.ttop"))
    tracks = [thread["name"] for thread in profile["threads"]]
    groups = [*names[:48], *(f"run_{name}" for name in names[48:64]), "(others)"]
    assert tracks == ["MainThread", *(f"Tasks: {group}" for group in groups)]
    assert sum(sum(thread["samples"]["weight"]) for thread in profile["threads"][1:]) == 5050
    assert profile["meta"]["initialVisibleThreads"] == [0, *range(65, 54, -1)]


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    """Its columns take more than the 4 MB that stay in memory."""
    composer = Composer()
    for _ in range(3):
        composer.segment({(100 + at, ""): [Run(1000 - at, WORK)] for at in range(150)})
    return composer.save(tmp_path_factory.mktemp("long") / "long.ttop")


def test_columns_come_back_from_the_temporary_file(long_recording):
    threads = document(long_recording)["threads"]
    assert len(threads) == 150
    for at, thread in enumerate(threads):
        samples = thread["samples"]
        times = [at_ms for at_ms, weight in zip(samples["time"], samples["weight"]) if weight]
        assert times == [start + 1 + tick for start in (0, 1000, 2000) for tick in range(1000 - at)]
        assert samples["time"] == sorted(samples["time"])
        assert {len(samples[name]) for name in ("stack", "threadCPUDelta")} == {samples["length"]}


def test_an_unusable_temporary_folder_is_named(long_recording, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path / "absent")}
    arguments = "replay", "--gecko", "-o", tmp_path / "out.json", long_recording
    assert str(tmp_path / "absent") in top(*arguments, env=environment, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_no_samples_still_loads(tmp_path):
    composer = Composer().segment({(100, ""): [Run(5, WORK, IDLE)]})
    with loaded(composer.save(tmp_path / "x.ttop"), "--mode", "cpu") as profiler:
        assert list(profiler.threads) == [(100, "No samples")]


def test_a_real_run(tmp_path):
    recording = busy_tasks(tmp_path)
    stacks = replay_collapsed(recording)
    with loaded(recording) as profiler:
        threads = {name: thread for (_, name), thread in profiler.threads.items()}
        main, parked, red = (
            profiler.functions(threads[name]) for name in ("MainThread", "parked", "Tasks: red")
        )
    assert parked["Event.wait"] == function_totals(stacks, threads["parked"]["tid"])["Event.wait"]
    expected = function_totals(stacks, threads["MainThread"]["tid"])
    for name in ("compute", "take_turns", "conduct"):
        assert main[name] == expected[name]
    assert 0 < red["compute"][1] < main["compute"][1]
