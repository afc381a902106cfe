"""Every format in the registry, with every mode and with tasks; and the text formats in detail."""

import gzip
import json
import marshal
import pstats
import re
import subprocess
from itertools import product

import pytest
from composer import IDLE, Composer, Frame, Run, convert, function_totals, replay_collapsed
from harness import SYSTEM, parse_collapsed, python, top
from recordings import FORMAT_1, FORMATS, MODES, TachyonFile, flags, jsonl_records, replayed

TASK_OPTIONS = [[], ["--async-aware"], ["--async-aware", "--async-mode", "all"]]


def text_of(format_name, path):
    """What the export holds, as text in which to look for names. It must be well formed."""
    if format_name == "heatmap":
        return "".join(page.read_text() for page in sorted(path.iterdir()))
    if format_name == "binary":
        return top("replay", "--collapsed", "-o-", path).stdout
    if format_name == "pstats":
        return repr(marshal.loads(path.read_bytes()))
    if format_name == "pprof":
        return gzip.decompress(path.read_bytes()).decode("latin-1")
    if format_name == "perfetto":
        assert path.read_bytes()[:1] == b"\n"
        return path.read_bytes().decode("latin-1")
    check = {"gecko": json.loads, "jsonl": jsonl_records, "collapsed": parse_collapsed}
    check.get(format_name, re.compile("</html>\n$").search)(path.read_text())
    return path.read_text()


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    file = TachyonFile()
    file.sample(1, [("old.py", "old", 1)], status=0xFF)
    return file.write(tmp_path_factory.mktemp("baseline") / "old.bin")


def test_the_matrix_covers_the_registry():
    assert len(FORMATS) >= 10
    offered = top("--help").stdout
    assert all(f"--{name}" in offered for name in FORMATS)


@pytest.mark.parametrize("format_name", FORMATS)
def test_attach_in_every_mode_with_and_without_tasks(format_name, start, baseline, tmp_path):
    running = start("all_states.py")
    for number, (mode, tasks) in enumerate(product(MODES, TASK_OPTIONS[:2])):
        path = tmp_path / str(number)
        options = [*flags(format_name, baseline), "--mode", mode, *tasks, "-o", path]
        for seconds in 0.01, 0.1, 2:  # longer only on a machine too busy to give a sample
            top("attach", *options, "-d", seconds, running.pid)
            text = text_of(format_name, path)
            if "all_states.py" in text and "crunch_numbers" in text:
                break
        else:
            pytest.fail(f"no sample with {options}")


@pytest.mark.parametrize("format_name", FORMATS)
def test_replay_in_every_mode_with_and_without_tasks(format_name, baseline, tmp_path):
    for number, (mode, tasks) in enumerate(product(MODES, TASK_OPTIONS)):
        path = tmp_path / str(number)
        top("replay", *flags(format_name, baseline), "--mode", mode, *tasks, "-o", path, FORMAT_1)
        text = text_of(format_name, path)
        assert "crunch_numbers" in text
        assert ("parked_thread" in text) == (mode == "wall"), (mode, tasks)
        assert ("waiting_task" in text) == (mode == "wall" and "all" in tasks), (mode, tasks)


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_short_run_that_gathers_two_busy_tasks(format_name, script, baseline, tmp_path):
    program = script("""
        import asyncio, time
        async def busy():
            for _ in range(10):
                end = time.thread_time() + 0.006
                while time.thread_time() < end:
                    pass
                await asyncio.sleep(0)
        async def gather_both():
            await asyncio.gather(busy(), busy())
        asyncio.run(gather_both())
    """)
    path = tmp_path / "out"
    options = ["--python", python("3.14"), "--async-aware", "-o", path]
    top("run", *flags(format_name, baseline), *options, program)
    text = text_of(format_name, path)
    assert "busy" in text
    if format_name in ("collapsed", "binary"):
        assert set(re.findall(r"<task>:(Task-\d):0;program.py:busy", text)) == {"Task-2", "Task-3"}


def test_subprocesses_share_one_file_in_every_format(start, script, baseline, tmp_path):
    target = start(
        script("""
            import os, sys
            def in_parent(): sys.stdin.read()
            def in_child(): print(os.getpid(), flush=True); sys.stdin.read()
            in_parent() if os.fork() else in_child()
        """)
    )
    recording = tmp_path / "both.ttop"
    top("attach", "--subprocesses", "--binary", "-o", recording, "-d", 0.6, target.pid)
    assert {stack[:2] for stack in replayed(recording)[0]} == {
        (f"pid:{pid}", f"tid:{pid}") for pid in (target.pid, int(target.ready))
    }
    for format_name, (number, tasks) in product(FORMATS, enumerate(TASK_OPTIONS[:2])):
        path = tmp_path / f"{format_name}{number}"
        top("replay", *flags(format_name, baseline), *tasks, "-o", path, recording)
        text = text_of(format_name, path)
        assert "in_parent" in text, format_name
        assert "in_child" in text, format_name


def test_a_run_longer_than_the_history_is_written_whole(start, script, tmp_path):
    target = start(script("import sys; print(flush=True); sys.stdin.read()"))
    options = ["--history", "4K", "--stats", tmp_path / "stats"]
    done = top("attach", "--collapsed", "-o-", *options, "-d", 2.2, target.pid)
    samples = json.loads((tmp_path / "stats").read_text())["counters"]["samples"]
    assert parse_collapsed(done.stdout).total() == samples


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_run_with_no_samples_says_so(format_name, start, script, baseline, tmp_path):
    target = start(script("import sys; print(flush=True); sys.stdin.read()"))
    options = [*flags(format_name, baseline), "--mode", "exception", "-o", tmp_path / "out"]
    done = top("attach", *options, "-d", 0.02, target.pid)
    if format_name == "binary":  # it keeps every mode, so only its replay has none
        done = top("replay", tmp_path / "out")
    assert "no samples" in (done.stdout + done.stderr).lower()
    text_of(format_name, tmp_path / "out")


def test_odd_names_stay_text(start, script, tmp_path):
    program = script(r"""
        import sys
        def wait(): print(flush=True); sys.stdin.read()
        name = 'a;b\n\x1b[31m"\\ 5 \udc80\u2028é'
        wait.__code__ = wait.__code__.replace(co_name=name, co_qualname=name, co_filename="d/x;\r.py")
        wait()
    """)
    target, recording = start(program), tmp_path / "odd.ttop"
    top("attach", "--binary", "-o", recording, "-d", 0.1, target.pid)
    printable = r'a\x3bb\x0a\x1b[31m"\ 5 \udc80\u2028é'
    assert [stack[2:] for stack in replayed(recording)[0]] == [(rf"x\x3b\x0d.py:{printable}:2",)]
    assert printable.replace(r"\x3b", ";") in top("replay", recording).stdout

    name = 'a;b\n\x1b[31m"\\ 5 \\udc80\u2028é'
    lines = top("replay", "--jsonl", "-o-", recording, text=False).stdout
    assert ("d/x;\r.py", name) in {frame[:2] for frame, _ in jsonl_records(lines)[1]}
    top("replay", "--pstats", "-o", tmp_path / "out", recording)
    assert ("d/x;\r.py", 2, name) in marshal.loads((tmp_path / "out").read_bytes())


def test_bytes_that_are_not_text_are_spelled_out(tmp_path):
    file = TachyonFile()
    file.sample(1, [(b"\xff.py", b"a\0b", 1)])
    assert list(replayed(file.write(tmp_path / "made"))[0]) == [("tid:1", r"\xff.py:a\x00b:1")]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """A thousand samples, a millisecond each."""
    main, walk, leaf = [("/app/a.py", name, 5) for name in ("main", "walk", "leaf")]
    stacks = {(main,): 100, (main, walk, walk, leaf): 600, (main, walk): 280}
    stacks.update({(main, ("/app/b.py", "small", line)): 1 for line in range(1, 21)})
    file = TachyonFile()
    for stack, count in stacks.items():
        file.sample(1, stack)
        if count > 1:
            file.repeat(1, count - 1)
    return file.write(tmp_path_factory.mktemp("known") / "known.bin")


def table(path, *options):
    text = top("replay", *options, path).stdout
    return [line.split() for line in text.splitlines() if re.match(r" +\d+/\d+ ", line)]


def test_the_table_counts_recursion_once(known):
    assert table(known, "--limit", 3) == [
        ["600/600", "60.0", "600.000", "60.0", "0.600", "a.py:5(leaf)"],
        ["280/880", "28.0", "280.000", "88.0", "0.880", "a.py:5(walk)"],
        ["100/1000", "10.0", "100.000", "100.0", "1.000", "a.py:5(main)"],
    ]
    assert len(table(known)) == 15
    assert len(table(known, "-l", 100)) == 23


@pytest.mark.parametrize(
    "sort,order",
    [
        *((sort, "leaf walk main") for sort in ("nsamples", "tottime", "sample-pct")),
        *((sort, "main walk leaf") for sort in ("cumtime", "cumul-pct", "nsamples-cumul")),
        ("name", "leaf main walk"),
    ],
)
def test_the_table_is_sorted_as_asked(sort, order, known):
    rows = table(known, "--sort", sort, "--limit", 3)
    assert [row[-1] for row in rows] == [f"a.py:5({name})" for name in order.split()]


def test_the_summary_names_the_hot_spots(known):
    text = top("replay", "--limit", 1, known).stdout
    assert re.search(r"Hot Spots.*\n  60.0% of samples.* a.py:\(leaf\)\n.*\(walk\)", text)
    assert re.search(r"Indirect Calls.*\n  900 samples.* 100.0%: a.py:\(main\)", text)
    assert re.search(r"Magnification.*\n  10.0x.* a.py:\(main\)", text)
    assert "Hot Spots" not in top("replay", "--no-summary", known).stdout


def test_waiting_tasks_have_a_table_of_their_own():
    text = top("replay", *TASK_OPTIONS[2], "-l", 100, "--no-summary", FORMAT_1).stdout
    threads, tasks = text.split("Waiting Tasks")
    assert "waiting_task" in tasks
    assert "waiting_task" not in threads
    assert "parked_thread" not in tasks


@pytest.mark.parametrize("version", [SYSTEM, "3.15"])
def test_pstats_loads_and_sorts_the_file(version, known, tmp_path):
    """Tachyon's recordings are of 3.15, and the one of format 1 is of an older Python."""
    code = "import pstats, sys; pstats.Stats(sys.argv[1]).sort_stats('tottime').print_stats(2)"

    def printed(recording):
        top("replay", "-o", tmp_path / "out", recording)
        return subprocess.check_output([python(version), "-c", code, tmp_path / "out"], text=True)

    assert "(crunch_numbers)" in printed(FORMAT_1)
    if version == "3.15":
        assert re.search(r"nsamples.*\n.* 0.600 .*\(leaf\)\n.* 0.280 .*\(walk\)", printed(known))


def test_counts_follow_time_after_a_change_of_rate(tmp_path):
    slow, fast = ([Frame(name, "/srv/app.py", 1)] for name in ("slow", "fast"))
    composer = Composer().segment({(100, ""): [Run(100, fast)]})
    recording = composer.segment({(100, ""): [Run(10, slow)]}, step=10).save(tmp_path / "x.ttop")
    assert function_totals(replay_collapsed(recording)) == {"slow": (100, 100), "fast": (100, 100)}
    assert top("replay", recording).stdout.count("100/100      50.0") == 2
    records = map(json.loads, top("replay", "--jsonl", "-o-", recording).stdout.splitlines())
    (entries,) = (record["entries"] for record in records if record["type"] == "agg")
    assert [entry["self"] for entry in entries] == [100, 100]
    (thread,) = json.loads(top("replay", "--gecko", "-o-", recording).stdout)["threads"]
    assert thread["samples"]["weight"] == [1] * 100 + [10] * 10


def test_an_empty_pstats_file_loads(tmp_path):
    composer = Composer().segment({(100, ""): [Run(5, [Frame("f", "/srv/app.py", 1)], IDLE)]})
    path = convert(composer.save(tmp_path / "x.ttop"), "--pstats", tmp_path / "out", "--mode=cpu")
    assert pstats.Stats(str(path)).sort_stats("time").print_stats().total_tt == 0
