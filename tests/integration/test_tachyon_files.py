"""Tachyon's recordings, read by us and by Tachyon itself."""

import gzip
import json
import marshal
import os
import re
import subprocess

import pytest
from harness import TARGETS, python, top
from recordings import FORMATS, TachyonFile, flags, jsonl_records, replayed, tachyon

MAIN = ("/app/main.py", "<module>", 1)
WORK = ("/app/main.py", "work", 7)


@pytest.fixture(
    scope="module",
    params=[
        "--mode wall --native --opcodes",
        "--mode cpu --compression none",
        "--mode gil",
        "--mode exception",
    ],
)
def recorded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tachyon") / "recording"
    options = request.param.split()
    tachyon("run", "-a", "--binary", "-o", path, *options, TARGETS / "all_states.py", 0.1)
    return path


def converted(path, *format_names):
    """For each format, Tachyon's file and ours. One interpreter writes all of Tachyon's."""
    code = """if True:
        import sys
        from profiling.sampling.cli import main
        _, path, *names = sys.argv
        for name in names:
            sys.argv[1:] = ["replay", f"--{name}", "-o", f"{path}.{name}", path]
            main()"""
    subprocess.run([python("3.15"), "-c", code, path, *format_names], check=True, timeout=60)
    for name in format_names:
        top("replay", f"--{name}", "-o", path.with_name(name), path)
        yield path.with_suffix(f".{name}").read_bytes(), path.with_name(name).read_bytes()


def assert_same_as_tachyon(path):
    collapsed, jsonl, pstats = converted(path, "collapsed", "jsonl", "pstats")
    assert collapsed[0]
    assert collapsed[1] == collapsed[0]
    assert jsonl_records(jsonl[1]) == jsonl_records(jsonl[0])
    theirs, ours = map(marshal.loads, pstats)
    assert ours.pop(("__sampled__",)) is theirs.pop(("__sampled__",)) is True
    assert ours.keys() == theirs.keys()
    for key, (*figures, callers) in theirs.items():
        assert ours[key][:4] == pytest.approx(figures)
        assert ours[key][4] == callers


def test_our_reports_equal_tachyons(recorded):
    assert_same_as_tachyon(recorded)


def test_a_conversion_to_ttop_loses_nothing(recorded, tmp_path):
    top("replay", "--binary", "-o", tmp_path / "ours.ttop", recorded)
    for name in "collapsed", "jsonl":
        direct = top("replay", f"--{name}", "-o-", recorded).stdout
        assert top("replay", f"--{name}", "-o-", tmp_path / "ours.ttop").stdout == direct


def every_kind_of_record(order="<"):
    file = TachyonFile(order)
    file.sample(10, [MAIN, WORK, WORK, ("~", "<GC>", -1)])
    file.sample(9, [("/lib/_sync_coordinator.py", "main", 3), ("/other/main.py", "work", 7)])
    file.sample(100, [])
    file.pop_push(10, 2, [("/app/é.py", "no line", -1)])
    file.push(10, 3, [("~", "<native>", -1), WORK])
    file.pop_push(10, 1, [])
    for line in range(300):  # more than a JSON record holds, and equal counts to be ordered
        file.sample(10, [MAIN, ("/app/main.py", "work", line), *[WORK] * (line % 3)])
    file.sample(10, [WORK] * 256)
    file.repeat(9, 2500)  # as Tachyon writes a parked thread: long after the others' samples
    file.sample(9, [WORK])
    return file


@pytest.mark.parametrize("order", "<>")
def test_every_kind_of_record_in_either_byte_order(order, tmp_path):
    assert_same_as_tachyon(every_kind_of_record(order).write(tmp_path / "made"))


def test_the_table_has_tachyons_rows(tmp_path):
    path = every_kind_of_record().write(tmp_path / "made")

    def rows(text):
        return sorted(re.findall(r"^ +(?:\d+/\d+|nsamples ) .*", text, re.MULTILINE))

    ours = rows(top("replay", "--limit", 1000, path).stdout)
    assert len(ours) > 300
    assert ours == rows(
        tachyon("replay", "--limit", 1000, path, env={**os.environ, "NO_COLOR": "1"})
    )


@pytest.mark.parametrize("format_name", FORMATS)
def test_it_converts_to_every_format(format_name, tmp_path):
    path = every_kind_of_record().write(tmp_path / "made")
    done = top("replay", *flags(format_name, path), "-o", tmp_path / "out", path)
    assert "No samples" not in done.stderr
    assert (tmp_path / "out").stat().st_size > 0


def test_threads_sampled_together_share_a_tick(tmp_path):
    file = TachyonFile()
    for tid, gap_us in (1, 1000), (2, 1000), (3, 2000):
        file.sample(tid, [MAIN], gap_us, TachyonFile.HOLDS_GIL if tid == 3 else 0)
        file.repeat(tid, 3_000_000 // gap_us - 1, gap_us)
    path = file.write(tmp_path / "made")
    stacks, _ = replayed(path, "--stats", tmp_path / "stats", "--mode", "gil")
    assert stacks == {("tid:3", "main.py:<module>:1"): 1}
    counters = json.loads((tmp_path / "stats").read_text())["counters"]
    assert (counters["ticks"], counters["samples"]) == (3000, 7500)


def test_a_long_recording_goes_through_a_temporary_file(tmp_path):
    file = TachyonFile()
    for tid in 1, 2:
        file.sample(tid, [MAIN])
        file.repeat(tid, 1_199_999)
    path = file.write(tmp_path / "made")
    assert replayed(path)[0] == {(f"tid:{n}", "main.py:<module>:1"): 1_200_000 for n in (1, 2)}
    done = top("replay", path, env={**os.environ, "TMPDIR": str(tmp_path / "absent")})
    assert re.search("of its 2,400,000 samples: cannot write a temporary file", done.stderr)


def test_it_is_known_by_its_content(tmp_path):
    path = every_kind_of_record().write(tmp_path / "made")
    (tmp_path / "misnamed.ttop").write_bytes(gzip.compress(path.read_bytes()))
    assert replayed(tmp_path / "misnamed.ttop")[0] == replayed(path)[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.sample(1, [WORK] * 257),
        lambda file: file.pop_push(1, 2, []),
        lambda file: file.push(1, 2, [WORK]),
        lambda file: file.sample(1, [WORK], gap_us=1 << 62),
        lambda file: setattr(file, "count", 6),
    ],
    ids=["too deep", "pops too many", "keeps too many", "too late", "fewer than declared"],
)
def test_damaged_samples_keep_those_before_them(damage, tmp_path):
    file = TachyonFile()
    file.sample(1, [MAIN])
    file.repeat(1, 4)
    damage(file)
    stacks, said = replayed(file.write(tmp_path / "made"))
    assert stacks == {("tid:1", "main.py:<module>:1"): 5}
    assert "was read for 5 of its 6 samples" in said


def test_what_cannot_be_read_is_named(tmp_path):
    file, path = every_kind_of_record(), tmp_path / "made"

    def refusal():
        return top("replay", path, status=1).stderr

    whole = file.write(path, count=1 << 34).read_bytes()
    assert "of its 17,179,869,184 samples" in replayed(path)[1]
    file.write(path, count=(1 << 34) + 1)
    assert "more samples than the limit" in refusal()
    file.write(path, version=2)
    assert "Tachyon recording of format 2" in refusal()
    for size in 10, 64, len(whole) // 2:
        path.write_bytes(whole[:size])
        assert "cut short" in refusal()
    path.write_bytes(bytes(64) + whole[64:])
    assert "Tachyon did not finish" in refusal()
    path.write_bytes(whole)
    os.truncate(path, 64 + len(file.records) + (256 << 20) + 1)
    assert "over the limit of 256 MiB" in refusal()


def test_the_longest_interval(tmp_path):
    file, hour_us = TachyonFile(), 3_600_000_000
    file.sample(1, [MAIN])
    assert "3600.000" in top("replay", file.write(tmp_path / "made", interval_us=hour_us)).stdout
    file.write(tmp_path / "made", interval_us=hour_us + 1)
    assert "its header is damaged" in top("replay", tmp_path / "made", status=1).stderr


def test_the_most_threads(tmp_path):
    file = TachyonFile()
    for tid in range((1 << 18) + 1):
        file.repeat(tid, 1)
    said = replayed(file.write(tmp_path / "made"))[1]
    assert "262,144 of its 262,145 samples: it has more threads than the limit" in said
