"""--pprof, read with `go tool pprof`."""

import gzip
import os
import re
import shutil
import subprocess

import pytest
from composer import (
    BUSY,
    HOSTILE,
    IDLE,
    Composer,
    Frame,
    Run,
    convert,
    function_totals,
    replay_collapsed,
    service,
)
from harness import missing

WORK = [Frame("work", "/srv/app.py", 3)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return service(tmp_path_factory.mktemp("pprof"))


def export(recording, *options):
    return convert(recording, "--pprof", recording.with_suffix(".pprof"), *options)


def pprof(path, *options):
    go = shutil.which("go") or missing("go")
    environment = {**os.environ, "TZ": "UTC"}
    command = [go, "tool", "pprof", *options, path]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def table(path, measure, *options):
    """{name: (flat, cumulative)}, in samples or in milliseconds."""
    unit = [] if measure == "samples" else ["-unit=ms"]
    text = pprof(path, "-top", "-nodefraction=0", f"-sample_index={measure}", *unit, *options)
    rows = re.findall(r"(?m)^ *(\d+)(?:ms)? +\S+% +\S+% +(\d+)(?:ms)? +\S+%  (.*)$", text)
    return {name: (int(flat), int(total)) for flat, total, name in rows}


def labels(path):
    text = pprof(path, "-tags", "-sample_index=samples")
    return {
        block.split(":")[0].strip(): {
            value: float(count) for count, value in re.findall(r"([\d.]+) \( *\S+%\): (.*)", block)
        }
        for block in text.strip().split("\n\n")
    }


@pytest.mark.parametrize("mode", ["wall", "cpu", "gil", "exception"])
def test_totals_are_those_of_collapsed(recording, mode):
    path = export(recording, "--mode", mode)
    expected = function_totals(replay_collapsed(recording, "--mode", mode))
    for measure in "samples", mode:
        found = table(path, measure)
        works = [found.pop(name) for name in list(found) if name.startswith("work")]
        found["work"] = sum(flat for flat, _ in works), max(total for _, total in works)
        assert found == expected


def test_functions_of_one_name_stay_apart(tmp_path):
    places = [("/a/x/app.py", 1), ("/b/x/app.py", 1), ("/b/x/app.py", 9), ("/b/cli.py", 1)]
    runs = [Run(1 + at, [Frame("main", file, 20, line)]) for at, (file, line) in enumerate(places)]
    composer = Composer().segment({(100, ""): [*runs, Run(5, WORK)]})
    assert table(export(composer.save(tmp_path / "x.ttop")), "samples") == {
        "main (/a/x/app.py)": (1, 1),
        "main (/b/x/app.py:1)": (2, 2),
        "main (/b/x/app.py:9)": (3, 3),
        "main (b/cli.py)": (4, 4),
        "work": (5, 5),
    }


def test_it_is_gzipped_once_whatever_its_name(recording):
    assert b"nanoseconds" in gzip.decompress(export(recording).read_bytes())


def test_time_and_lines(recording):
    path = export(recording)
    header = pprof(path, "-top")
    assert "Type: wall\nTime: Jan 15, 2027 at 8:00am (UTC)\nDuration: 300ms" in header
    lines = table(path, "samples", "-lines")
    assert lines["work (one/util.py) /srv/one/util.py:5"] == (118, 300)
    assert lines["work (two/util.py) /srv/two/util.py"] == (15, 15)


def test_labels(recording):
    assert labels(export(recording)) == {
        "process": {"app": 650, "child": 25},
        "pid": {"100": 650, "200": 25},
        "thread": {"MainThread": 325, "worker": 300, HOSTILE: 50},
        "tid": {"100": 300, "101": 300, "102": 50, "200": 25},
        "task": {"Task-4": 110, "handler-1": 30, "handler-2": 20},
    }


def test_waiting_is_a_measure_of_its_own(recording):
    path = export(recording, "--async-aware", "--async-mode", "all")
    assert table(path, "wall")["<task> handler-1"] == (0, 30)
    assert table(path, "waiting")["<task> handler-1"] == (0, 300)
    assert sum(flat for flat, _ in table(path, "samples").values()) == 675


@pytest.mark.parametrize(("count", "names"), [(1000, 1000), (1001, 1)])
def test_like_tasks_merge_past_a_thousand(tmp_path, count, names):
    runs = [Run(1, WORK, BUSY, (1 + at, f"request-{at}", 0)) for at in range(count)]
    tasks = labels(export(Composer().segment({(100, ""): runs}).save(tmp_path / "x.ttop")))["task"]
    assert (len(tasks), sum(tasks.values())) == (names, count)


def test_no_samples_still_loads(tmp_path):
    composer = Composer().segment({(100, ""): [Run(5, WORK, IDLE)]})
    path = export(composer.save(tmp_path / "x.ttop"), "--mode", "cpu")
    assert "PeriodType: cpu nanoseconds" in pprof(path, "-raw")
