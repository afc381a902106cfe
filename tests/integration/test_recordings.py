"""Our own recordings: what they keep, and what is left of them after each kind of harm."""

import gzip
import json
import re
import resource
import struct
import subprocess
from collections import Counter

import pytest
from harness import PROGRAM, top
from recordings import FORMAT_1, chunk, chunks, replayed
from terminal import Terminal, eventually

WHOLE = FORMAT_1.read_bytes()
START, *SEGMENTS, END = chunks(WHOLE)
SLEEPER = "import sys; print('ready', flush=True); sys.stdin.read()"


def replay_bytes(data, tmp_path, *options):
    (tmp_path / "made.ttop").write_bytes(data)
    return replayed(tmp_path / "made.ttop", *options)


def stacks_of(segments, tmp_path):
    parts = [WHOLE[: START.end], *(WHOLE[part.start : part.end] for part in segments)]
    return replay_bytes(b"".join(parts), tmp_path)[0]


def test_a_recording_of_format_1_still_opens(tmp_path):
    done = top("replay", "--collapsed", "-o-", "--stats", tmp_path / "stats", FORMAT_1)
    assert done.stdout == FORMAT_1.with_suffix(".txt").read_text()
    tasks = top("replay", "--collapsed", "-o-", "--async-aware", "--async-mode", "all", FORMAT_1)
    assert tasks.stdout == FORMAT_1.with_suffix(".tasks.txt").read_text()
    stats = json.loads((tmp_path / "stats").read_text())
    expected = json.loads(FORMAT_1.with_suffix(".json").read_text())
    for key, count in expected.pop("counters").items():
        assert stats["counters"][key] == count
    gecko = top("replay", "--gecko", "-o-", FORMAT_1).stdout
    profile = json.loads(gecko)
    strings = profile["shared"]["stringArray"]
    assert {thread["name"] for thread in profile["threads"]} >= set(expected.pop("threads"))
    markers = Counter(strings[n] for row in profile["threads"] for n in row["markers"]["name"])
    assert markers["Loop stall"] == expected.pop("stalls")
    assert all(f'"{opcode}"' in gecko for opcode in expected.pop("opcodes"))
    assert {key: stats[key] for key in expected} == expected


def test_a_recording_of_format_2_still_opens():
    path = FORMAT_1.with_name("format2.ttop")
    done = top("replay", "--collapsed", "-o-", "--async-aware", "--async-mode", "all", path)
    assert done.stdout == path.with_suffix(".txt").read_text()
    assert re.search(r"22649 was killed by signal 11 .* libz.so.* main \(app.py:15\)", done.stderr)
    assert re.search(r"waiter \(app.py:8\) for 3.5 s.* held by holder .*app.py:5", done.stderr)
    counters = json.loads(top("replay", "--gecko", "-o-", path).stdout)["counters"]
    assert {"Resident memory", "Tasks"} <= {counter["name"] for counter in counters}


def test_endless_new_code_keeps_its_names_through_many_symbol_tables(start, script, tmp_path):
    """Each function's name and file carry one number, so a stale id would show."""
    program = script("""
        import asyncio, itertools, threading, time
        def leaf(rest):
            return rest[0](rest[1:]) if rest else time.sleep(0.003)
        def renamed(n):
            code = leaf.__code__.replace(co_name=f"f{n}", co_qualname=f"f{n}",
                                         co_filename=f"/{'_' * 900}/{n}.py")
            return type(leaf)(code, globals())
        async def parked_task():
            await asyncio.Event().wait()
        def parked_thread():
            asyncio.run(parked_task())
        threading.Thread(target=parked_thread, daemon=True).start()
        print("ready", flush=True)
        for n in itertools.count(step=40):
            leaf([renamed(n + k) for k in range(40)])
    """)
    path = tmp_path / "endless.ttop"
    command = [
        PROGRAM,
        "attach",
        "--history",
        "1M",
        "--binary",
        "-o",
        path,
        str(start(program).pid),
    ]
    with subprocess.Popen(command) as process:
        try:
            # Each takes a kilobyte, and a table is full at 4 MB.
            eventually(lambda: path.exists() and len(numbers_in(path)) > 9000, lambda: "too few")
        finally:
            process.terminate()
    stacks, _ = replayed(path, "--async-aware", "--async-mode", "all")
    frames = {frame for stack in stacks for frame in stack}
    assert "<symbol table full>" not in frames
    assert all(file == name for file, name in numbers_in(path))
    parked = {stack[0] for stack in stacks if "parked_" in str(stack)}
    assert any("parked_task" in frame for frame in frames)
    assert not any(re.search(r":f\d", str(stack)) for stack in stacks if stack[0] in parked)


def numbers_in(path):
    done = subprocess.run(
        [PROGRAM, "replay", "--collapsed", "-o-", path], capture_output=True, check=False
    )
    return set(re.findall(rb";(\w+)\.py:f(\d+):", done.stdout))


def test_a_cut_recording_gives_what_is_whole(tmp_path):
    stacks, said = replay_bytes(WHOLE[: SEGMENTS[2].end - 5], tmp_path)
    assert stacks == stacks_of(SEGMENTS[:2], tmp_path)
    assert re.search(r"is cut short.* up to 2\.0 s|is cut short.* up to 1\.9 s", said)


@pytest.mark.parametrize(
    "harm",
    [
        lambda body: body[:40] + bytes(100) + body[140:],
        lambda body: bytes(len(body)),
        lambda body: body[30:],
        lambda body: b"",
        lambda body: chunk(1, 1, body[22:], 2**32 - 1),
        lambda body: chunk(1, 1, body[22:], 128 << 20),
        lambda body: chunk(1, 0, b"\xff" * 50, 50),
    ],
    ids=["body", "all", "header gone", "all gone", "over the limit", "wrong size", "nonsense"],
)
def test_damage_in_the_middle_costs_one_chunk(harm, tmp_path):
    start, end, *_ = SEGMENTS[1]
    stacks, said = replay_bytes(WHOLE[:start] + harm(WHOLE[start:end]) + WHOLE[end:], tmp_path)
    assert stacks == stacks_of([SEGMENTS[0], *SEGMENTS[2:]], tmp_path)
    assert stacks.total() < replayed(FORMAT_1)[0].total()
    assert f"is damaged: 1 of its {len(SEGMENTS)} chunks" in said


def test_what_a_later_release_may_add_is_passed_over(tmp_path):
    run = WHOLE[START.start + 22 : START.end]
    later = chunk(9, 0, run + b"\3new", len(run) + 4)
    stacks, said = replay_bytes(WHOLE[: END.start] + later + WHOLE[END.start :], tmp_path)
    assert (stacks, said) == replay_bytes(WHOLE, tmp_path)


def test_a_second_recording_in_the_file_is_reported(tmp_path):
    stacks, said = replay_bytes(WHOLE * 2, tmp_path)
    assert stacks == replayed(FORMAT_1)[0]
    assert f"{len(WHOLE):,} bytes after the recording's end" in said


@pytest.mark.parametrize(
    "data,message",
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"tid:1;a.py:main:1 5\n", "is not a recording"),
        (b"\x7fELF" + bytes(200), "is not a recording"),
        (WHOLE[:8] + struct.pack("<I", 3) + WHOLE[12:], "format 3, which is newer"),
        (WHOLE[:10], "is cut short"),
        (WHOLE[:20], "no part of it is whole"),
        (WHOLE.replace(b"\r\n", b"\n"), "was copied as text"),
        (WHOLE.replace(b"\n", b"\r\n"), "was copied as text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named_for_what_it_is(data, message, tmp_path):
    (tmp_path / "file").write_bytes(data)
    done = top("replay", "--collapsed", "file", status=1, cwd=tmp_path)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_what_is_no_file_is_named_too(tmp_path):
    assert "No such file" in top("replay", tmp_path / "absent", status=1).stderr
    assert "no .ttop file in it" in top("replay", tmp_path, status=1).stderr
    assert "is not a recording" in top("replay", "/dev/zero", status=1).stderr


def test_it_may_be_gzipped_or_come_down_a_pipe(tmp_path):
    expected = FORMAT_1.with_suffix(".txt").read_bytes()
    for data in WHOLE, gzip.compress(WHOLE):
        piped = top("replay", "--collapsed", "-o-", "-", stdin=None, input=data, text=False)
        assert piped.stdout == expected
    assert replay_bytes(gzip.compress(WHOLE), tmp_path)[0] == replayed(FORMAT_1)[0]
    stacks, said = replay_bytes(gzip.compress(WHOLE)[:-100], tmp_path)
    assert stacks == stacks_of(SEGMENTS[:-1], tmp_path)
    assert "is cut short" in said


def test_compression_can_be_turned_off(start, script, tmp_path):
    target = start(script(SLEEPER))
    for compression, storage in ("none", 0), ("zstd", 1):
        options = ["--binary", "--compression", compression, "-o", tmp_path / "out"]
        top("attach", *options, "-d", 0.2, target.pid)
        assert max(part.storage for part in chunks((tmp_path / "out").read_bytes())) == storage


def test_the_options_of_a_run_are_the_defaults_of_its_replay(tmp_path):
    options = ["--mode", "exception", "--async-aware", "--main-thread"]
    top("replay", "--binary", *options, "-o", tmp_path / "out", FORMAT_1)
    assert replayed(tmp_path / "out")[0] == replayed(FORMAT_1, *options)[0]
    assert replayed(tmp_path / "out", "--mode", "wall")[0] == replayed(FORMAT_1, *options[2:])[0]


@pytest.mark.parametrize("name", ["killed.ttop", "killed.ttop.gz"])
def test_after_sigkill_what_was_written_opens(name, start, script, tmp_path):
    target = start(script(SLEEPER))
    path = tmp_path / name
    command = [PROGRAM, "attach", "--binary", "-o", path, str(target.pid)]
    with subprocess.Popen(command) as recorder:
        try:
            eventually(lambda: path.exists() and path.stat().st_size > 200)
        finally:
            recorder.kill()
    stacks, said = replayed(path)
    assert list(stacks) == [(f"tid:{target.pid}", "program.py:<module>:1")]
    assert "is cut short" in said
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "program.py"]


def test_when_the_file_cannot_grow_the_run_ends_and_what_was_written_opens(start, script, tmp_path):
    target = start(script(SLEEPER))
    path = tmp_path / "out"
    command = [PROGRAM, "attach", "--binary", "-o", path, str(target.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            eventually(lambda: path.exists() and path.stat().st_size > 200)
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, [path.stat().st_size + 50] * 2)
            assert recorder.wait(timeout=30) == 1
        finally:
            recorder.kill()
        assert "File too large; what was written until then still opens" in recorder.stderr.read()
    stacks, said = replayed(path)
    assert list(stacks) == [(f"tid:{target.pid}", "program.py:<module>:1")]
    assert "50 incomplete or damaged bytes" in said


def test_on_a_full_disk_an_earlier_recording_is_kept(start, script, tmp_path):
    program = script(SLEEPER)
    steps = """mount -t tmpfs -o size=4k none disk && echo precious >disk/out || exit 9
        "$@" </dev/null; echo $?; cat disk/out; ls -A disk"""
    (tmp_path / "disk").mkdir()
    command = ["unshare", "-rm", "sh", "-c", steps, "sh", PROGRAM, "run", "--binary", "-odisk/out"]
    done = subprocess.run([*command, program], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.split()[-3:] == ["1", "precious", "out"]
    assert "No space left on device" in done.stderr


def test_a_recording_into_a_closed_pipe_ends_quietly(start, script):
    target = start(script(SLEEPER))
    command = [PROGRAM, "attach", "--binary", "-o-", str(target.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        try:
            assert recorder.stdout.read(8) == WHOLE[:8]
            recorder.stdout.close()
            assert recorder.wait(timeout=30) == 0
        finally:
            recorder.kill()
        assert b"pipe" not in recorder.stderr.read()


def test_what_the_screen_exports_equals_the_converted_recording(start, tmp_path):
    target = start("all_states.py")
    command = [PROGRAM, "attach", "--live", "--binary", "-o", "run.ttop", target.pid]
    with Terminal(command, cwd=tmp_path, columns=120) as terminal:
        terminal.wait_for("crunch_numbers")
        target.kill()
        terminal.wait_for("(?i)exited|ended")
        terminal.press("P")
        terminal.wait_for("ui.perfetto.dev")
        assert terminal.quit() == 0
    converted = top("replay", "--perfetto", "-o-", tmp_path / "run.ttop", text=False).stdout
    assert b"crunch_numbers" in converted
    assert converted == (tmp_path / f"perfetto_{target.pid}.pftrace").read_bytes()
