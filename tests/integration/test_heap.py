"""The census of the heap, against what the target says of itself."""

import json
from pathlib import Path

import pytest
from harness import top


def census(pid, *options):
    return json.loads(top("dump", "--heap", "--json", *options, pid).stdout)["heap"]


def by(key, rows):
    return {row[key]: row for row in rows}


def status_kib(pid, field):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))


def test_a_quiet_heap_has_the_targets_own_counts_sizes_and_paths(start, version):
    target = start("heap_zoo.py", version=version)
    own = json.loads(target.ready)
    heap = census(target.pid)
    assert heap["coverage"] > 0.9999
    assert "s3cr3t" not in json.dumps(heap)

    types = by("type", heap["types"])
    for name in ("heap_zoo.Plain", "heap_zoo.Slotted", "heap_zoo.Text", "list", "float"):
        assert types[name]["count"] == pytest.approx(own["types"][name][0], rel=0.01), name
    if version != "3.13t":  # whose collector does not list functions
        assert types["function"]["count"] == pytest.approx(own["types"]["function"][0], rel=0.01)
    for name in ("heap_zoo.Slotted", "list", "float", "set"):
        assert types[name]["bytes"] == pytest.approx(own["types"][name][1], rel=0.01), name

    holders = by("path", heap["holders"])
    for path, size in own["paths"].items():
        slack = 2_500_000 if path == "(no path)" else 60_000  # the interpreter's own objects
        assert size <= holders[path]["bytes"] < size + slack, path
    assert not [path for path in holders if "<field>" in path and holders[path]["bytes"] > 200_000]
    assert holders["heap_zoo.MANY"]["entries"] == 40_000
    assert holders["heap_zoo.lookup"]["entries"] == 300
    assert holders["heap_zoo.DEQUE"]["type"] == "collections.deque"
    assert by("type", holders["heap_zoo.BY_KEY"]["contents"])["str"]["count"] == 300


@pytest.mark.alone  # the error grows with how much is replaced while the census lasts
def test_a_busy_heap_is_counted_within_five_percent(start, version):
    target = start("heap_zoo.py", "busy", version=version)
    own = json.loads(target.ready)
    heap = census(target.pid)
    types = by("type", heap["types"])
    for name in ("heap_zoo.Plain", "list", "float"):
        assert types[name]["count"] == pytest.approx(own["types"][name][0], rel=0.05), name
    mine = {holder["path"] for holder in heap["holders"] if holder["path"].startswith("heap_zoo.")}
    assert set(own["paths"]) - mine == {"(no path)"}
    assert not [path for path in mine if path.startswith("heap_zoo.MANY[")]


def test_memory_of_c_is_told_apart_and_untouched_pages_stay_so(start, script):
    target = start(
        script("""
        import ctypes, time
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        ctypes.memset(libc.malloc(40 << 20), 1, 40 << 20)
        UNTOUCHED = bytes(300 << 20)
        TOUCHED = b"x" * (30 << 20)
        print("ready", flush=True)
        time.sleep(600)
        """)
    )
    top("dump", target.pid)  # whatever sampling touches
    before = status_kib(target.pid, "Rss")
    heap = census(target.pid)
    assert status_kib(target.pid, "Rss") == before
    assert heap["anonymous_bytes"] == pytest.approx(status_kib(target.pid, "Anonymous") << 10, 0.01)
    assert 40 << 20 < heap["unexplained_bytes"] < 46 << 20
    assert heap["holders"][0]["path"] == "program.UNTOUCHED"

    text = top("dump", "--heap", target.pid).stdout
    assert "30 MB            1  program.TOUCHED (bytes)" in text
    assert "Outside objects (C code, free space): 4" in text


def test_a_forked_worker_keeps_sharing_its_pages(start, script):
    target = start(
        script("""
        import os, sys
        ROWS = [str(number) for number in range(500_000)]
        if os.fork() == 0:
            print(os.getpid(), flush=True)
        sys.stdin.read()
        """)
    )
    worker = int(target.ready)
    top("dump", worker)
    private, resident = status_kib(worker, "Private_Dirty"), status_kib(worker, "Rss")
    dump = json.loads(top("dump", "--heap", "--json", "--subprocesses", target.pid).stdout)
    assert status_kib(worker, "Private_Dirty") < private + 1000
    assert status_kib(worker, "Rss") == resident
    assert len(dump["processes"]) == 2
    for process in dump["processes"]:
        assert process["heap"]["holders"][0]["path"] == "program.ROWS"
        assert process["heap"]["holders"][0]["count"] == pytest.approx(500_000, abs=20)


def test_numpy_buffers_count_once(start, script):
    program = script("""
        import numpy, time
        GRID = numpy.ones((1000, 500)).T.copy(order="K")
        VIEWS = [GRID[1:], GRID[:, ::2]]
        BOXED = numpy.array([str(number).ljust(5000) for number in range(400)], dtype=object)
        print(GRID.nbytes, flush=True)
        time.sleep(600)
        """)
    target = start(program, version="native")
    holders = by("path", census(target.pid)["holders"])
    assert holders["program.GRID"]["bytes"] == pytest.approx(int(target.ready), abs=500)
    assert by("type", holders["program.BOXED"]["contents"])["str"]["count"] == 400
    assert "program.VIEWS" not in holders
