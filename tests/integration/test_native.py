"""--native, against a C library whose stacks are known."""

import json
import os
import platform
import re
import shutil
import struct
import subprocess
from collections import Counter

import pytest
from harness import PROGRAM, SYSTEM, TARGETS, collapsed, parse_collapsed, top
from native_support import GAP, SOURCE, best_capture, build_library, name_of, names, ours
from perfetto_reader import Trace
from processes import dump
from terminal import Terminal, eventually
from test_containers import container
from test_pprof import pprof

CALLBACKS = ("<module>", "callbacks", "call_back", "middle", "<lambda>", "innermost", "spin")
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="written in x86 assembly")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("native") / "libwork.so", "-g")


def sample(target, *options, capture=None, seconds=0.1):
    capture = capture or best_capture()
    return collapsed(target.pid, "--native", "--capture", capture, *options, seconds=seconds)


def settled(target, last, **options):
    """The usual stack, once the target has come to the function `last`."""

    def look():
        stacks = sample(target, **options)
        stack = stacks and stacks.most_common(1)[0][0]
        seen.append(stack)
        return stack and any(re.fullmatch(last, name) for name in names(stack)) and stack

    seen = []
    return eventually(look, lambda: f"{last} is not in {seen[-1]}")


def gather(target, least, **options):
    """Samples for longer and longer, since a busy machine gives few samples."""
    stacks = Counter()
    for seconds in (least / 600, 1, 2, 4, 8, 16):
        stacks.update(sample(target, seconds=round(seconds, 2), **options))
        if stacks.total() >= least:
            return stacks
    raise AssertionError(f"only {stacks.total()} samples")


def our_stack(stack):
    return next(iter(ours({stack: 1})))


def line_of(mark):
    return next(n for n, line in enumerate(SOURCE.open(), 1) if f"line: {mark} " in line)


def test_frames_are_in_order_through_callbacks(start, library, version):
    stack = settled(start("native_work.py", library, "callbacks", version=version), "count_down")
    assert our_stack(stack) == (*CALLBACKS, "count_down")
    assert stack[-2:] == (
        f"libwork.so:spin:{line_of('spin')}",
        f"libwork.so:count_down:{line_of('count_down')}",
    )
    shown = names(stack)
    assert shown[:2] == ["<module>", "callbacks"]
    assert shown.count("ffi_call") == 2
    assert not [name for name in shown if re.search("Eval|ectorcall|PyObject_Call|MakeTp", name)]
    assert version == SYSTEM or "list_sort_impl" in shown  # Debian's is stripped


def assert_in_order(stacks, version):
    turn = ("first", "call_back", "<lambda>", "second")
    whole = 0
    for stack, count in stacks.items():
        stack = tuple(name for name in stack[2:] if name != "<GC>")
        if version == "3.9" and "<lambda>" in stack and "call_back" not in stack:
            # It had no registers, and before 3.11 no marker shows where C would be.
            calls = tuple(name for name in stack if name != "<unreadable frame>")
            assert calls == (("first", "<lambda>", "second") * 4)[: len(calls)]
        elif not any(name.startswith("<") and name != "<lambda>" for name in stack):
            calls = stack[: stack.index("spin")] if "spin" in stack else stack
            assert calls in ((turn * 4)[: len(calls)], ("ready",))
            assert "spin" not in stack or calls[-1] == "second"
            whole += count
    assert whole >= 0.9 * stacks.total()


@pytest.mark.parametrize(
    ("version", "capture"), [("3.9", None), (SYSTEM, None), ("3.12", "stop"), ("3.14t", None)]
)
def test_no_sample_of_changing_stacks_is_out_of_order(start, library, version, capture):
    target = start("native_work.py", library, "churn", version=version)
    assert_in_order(ours(gather(target, 100, capture=capture)), version)


def test_the_instant_in_which_c_calls_python_is_in_order(start, library):
    """On 3.11 one sample in 10,000 finds the new frame linked, but not yet noted as called by C."""
    target = start("native_work.py", library, "churn", version="3.11")
    assert_in_order(ours(sample(target, "-r", "8k", seconds=4)), "3.11")


def test_the_split_is_the_one_that_the_library_knows(start, library):
    stacks = ours(gather(start("native_work.py", library, "split", version="3.13"), 600))
    three, one = (
        sum(n for stack, n in stacks.items() if name in stack)
        for name in ("three_parts", "one_part")
    )
    assert three / (three + one) == pytest.approx(0.75, abs=0.1)


def test_the_interpreter_keeps_its_work(start, library):
    stack = settled(start("native_work.py", library, "regex", version="3.13"), "sre_ucs1_match")
    assert names(stack)[:2] == ["<module>", "regex"]


def test_an_operator_that_an_extension_calls_keeps_its_own_time(start, library):
    target = start("native_work.py", library, "compare", version="3.13")
    tails = set()

    def look():
        for stack in map(names, sample(target)):
            if "compare_forever" in stack:
                tails.add(tuple(stack[stack.index("compare_forever") + 1 :]))
        return ("PyObject_RichCompare",) in tails and tails - {(), ("PyObject_RichCompare",)}

    eventually(look, lambda: tails)
    assert not [it for it in tails if "PyObject_RichCompare" in it[:-1]]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("spin_in_handler", ("spin_in_handler", "on_signal", "spin", "count_down")),
        pytest.param("hand_written", ("hand_written",), marks=only_x86),
        pytest.param("no_table", ("no_table",), marks=only_x86),
        pytest.param("no_rule", (GAP, "no_rule"), marks=only_x86),
        (
            "foreign_names",
            (
                *("foreign_names", "read_csv", "Table.get_item", "shop::checkout"),
                *("shop::Order::price", "shop::Cart<int>::total", "spin", "count_down"),
            ),
        ),
    ],
)
def test_awkward_code(start, library, function, expected):
    stack = settled(start("native_work.py", library, function, version="3.14"), expected[-1])
    assert our_stack(stack) == ("<module>", "in_c", *expected)


def test_the_vdso_is_unwound(start, library):
    stacks = gather(start("native_work.py", library, "read_clock"), 50)
    in_vdso = [stack for stack in stacks if stack[-1].startswith("[vdso]:")]
    assert {our_stack(stack) for stack in in_vdso} == {("<module>", "in_c", "read_clock")}


@pytest.mark.parametrize(
    ("version", "setting"),
    [("3.12", "PYTHONPERFSUPPORT"), ("3.13", "PYTHON_JIT"), ("3.15", "PYTHON_JIT")],
)
def test_generated_code_is_passed(start, library, version, setting):
    environment = {**os.environ, setting: "1"}
    target = start("native_work.py", library, "hot_python", version=version, env=environment)
    try:
        stacks = gather(target, 100)
    finally:
        if os.path.exists(perf_map := f"/tmp/perf-{target.pid}.map"):
            os.remove(perf_map)
    in_order = ["hot_python", "list_sort_impl", "add_up"]
    whole = sum(
        count
        for stack, count in stacks.items()
        if GAP not in stack and [name for name in names(stack) if name in in_order] == in_order
    )
    assert whole >= 0.9 * stacks.total()


@pytest.mark.parametrize("capture", [None, "stop", "passive"])
def test_threads_with_no_python_state(start, library, capture):
    target = start("native_work.py", library, "threads", version="3.15")

    def look():
        dumped = dump(target.pid, "--native", "--capture", capture or best_capture())
        found = {
            it["name"]: [frame["function"] for frame in it["frames"]] for it in dumped["threads"]
        }
        return (
            all("sleep_in_frame" in found.get(it, ()) for it in ("MainThread", "c-sleeper"))
            and found
        )

    threads = eventually(look)
    assert set(threads) == {"MainThread", "c-sleeper", "c-spinner"}
    # Passive reading has only SP and PC, and sleep_in_frame() needs its frame pointer.
    for name in ("MainThread", "c-sleeper"):
        assert "sleep_forever" in threads[name]
        assert GAP not in threads[name]
    assert ("<native>" if capture == "passive" else "spin") in threads["c-spinner"]
    assert len(dump(target.pid)["threads"]) == 1


def test_without_registers_the_marker_stays_and_the_remedy_is_named(start, library):
    target = start("native_work.py", library, "callbacks", version="3.13")
    settled(target, "count_down")
    done = top("attach", "--native", "--nonblocking", "--collapsed", "-o-", "-d", 0.1, target.pid)
    assert list(ours(parse_collapsed(done.stdout))) == [
        ("<module>", "callbacks", "<native>", "middle", "<native>", "<lambda>", "innermost")
    ]
    assert "--capture stop" in done.stderr
    assert "--capture stop" in top("dump", "--native", "--nonblocking", target.pid).stderr


@pytest.fixture(scope="module")
def twins(library):
    return [
        build_library(library.with_name("libwork1.so"), "-DLEAF=spin_first"),
        build_library(library.with_name("libwork2.so"), "-DLEAF=spin_other"),
    ]


def test_a_library_is_not_taken_for_an_unused_one_that_it_replaced(start, library, twins):
    target = start("native_work.py", library, "replace", *twins, version="3.13")
    with Terminal([PROGRAM, "--native", "--capture", best_capture(), target.pid]) as terminal:
        terminal.wait_for("count_down")
        print(file=target.stdin, flush=True)
        terminal.wait_for(r"spin_other +libwork2\.so", without="libwork1")
        assert terminal.quit() == 0


def test_libraries_that_take_turns_at_one_address(start, library, twins):
    target = start("native_work.py", library, "reload", *twins)
    pairs = set()

    def look():
        stacks = ours(sample(target, seconds=0.3))
        pairs.update(it[-2:] for it in stacks if it[-1] in ("spin_first", "spin_other"))
        return len({leaf for _, leaf in pairs}) == 2

    eventually(look, lambda: pairs)
    assert {it for it in pairs if it[0] != GAP} == {
        ("spin_in_first", "spin_first"),
        ("spin_in_second", "spin_other"),
    }


def test_a_function_with_no_symbol_is_one_row(start, library, tmp_path):
    stripped = tmp_path / "libwork.so"
    subprocess.run(["strip", "-o", stripped, library], check=True)
    symbols = subprocess.check_output(["nm", library], text=True)
    starts = re.findall(r"^0*(\w+) t (?:three_parts|one_part)", symbols, re.MULTILINE)
    stacks = gather(start("native_work.py", stripped, "split"), 150)
    rows = {name_of(it[-1]) for it in stacks if it[-1].startswith("libwork.so:libwork.so")}
    assert rows == {f"libwork.so+0x{start}" for start in starts}


def test_a_separate_debug_file_gives_names_and_unwind_rules(start, tmp_path):
    library = build_library(tmp_path / "libwork.so", "-g", "-fno-asynchronous-unwind-tables")
    notes = subprocess.check_output(["readelf", "-n", library], text=True)
    debug = tmp_path / re.search(r"Build ID: (\w+)", notes)[1] / "debuginfo"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", library, debug], check=True)
    subprocess.run(["strip", library], check=True)
    target = start("native_work.py", library, "callbacks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path))
        assert our_stack(settled(target, "count_down")) == (*CALLBACKS, "count_down")


def section_offset(path, name):
    listed = subprocess.check_output(["readelf", "-SW", path], text=True)
    return int(re.search(rf"\] {re.escape(name)} +\w+ +\w+ (\w+)", listed)[1], 16)


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("harm", ["deleted", "no section headers", "DWARF", "unwind table"])
def test_harm_to_a_library_costs_only_its_own_frames(start, library, tmp_path, harm):
    copy = shutil.copy(library, tmp_path)
    if harm == "no section headers":
        overwrite(copy, 0x28, struct.pack("<Q", 1 << 60))
    elif harm == "DWARF":
        overwrite(copy, section_offset(copy, ".debug_abbrev"), b"\xff" * 64)
    elif harm == "unwind table":  # a rule for register 2^26, for which libdw would take 1 GiB
        overwrite(copy, section_offset(copy, ".eh_frame") + 17, b"\x07\x80\x80\x80\x20\0\0")
    target = start("native_work.py", copy, "callbacks", version="3.13")
    if harm == "deleted":
        os.remove(copy)
    stack = settled(target, "spin")
    python = [name for name in CALLBACKS if name not in ("call_back", "spin")]
    assert [it.rpartition(".")[2] for it in names(stack, "native_work.py") if it != GAP] == python
    assert "list_sort_impl" in names(stack)
    assert GAP not in stack
    assert our_stack(stack)[: len(CALLBACKS)] == CALLBACKS


def test_in_a_container(library, tmp_path):
    shutil.copy(library, tmp_path)
    program = (TARGETS / "native_work.py").read_text().replace('"ready", flush', '"{}", flush')
    (tmp_path / "native_work.py").write_text(program)
    with container(tmp_path, "/native_work.py", "/libwork.so", "threads", version="3.14") as it:
        wanted = {("work", "spin", "count_down"), ("work", "sleep_forever", "sleep_in_frame")}
        options = ["--native", "--capture", best_capture()]
        eventually(lambda: wanted <= set(ours(collapsed(it[0], *options, seconds=0.1))))


def test_a_recording_carries_its_names_to_every_format(start, library, tmp_path):
    copy = shutil.copy(library, tmp_path)
    target = start("native_work.py", copy, "callbacks", version="3.13")
    settled(target, "count_down")
    recording = tmp_path / "run.ttop"
    options = ["--native", "--capture", best_capture(), "-d", 0.3]
    top("attach", "--binary", "-o", recording, *options, target.pid)
    target.kill()
    notes = subprocess.check_output(["readelf", "-n", copy], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    os.remove(copy)

    def convert(name):
        top("replay", f"--{name}", "-o", tmp_path / name, recording)
        return tmp_path / name

    stacks = ours(parse_collapsed(convert("collapsed").read_text()))
    assert stacks.most_common(1)[0][0] == (*CALLBACKS, "count_down")
    raw = pprof(convert("pprof"), "-raw")
    mapping = re.search(rf"^(\d+): \S+ {re.escape(copy)} {build_id} ", raw, re.MULTILINE)[1]
    assert re.search(rf" M={mapping} call_back \S*native_work.c:\d+", raw)
    tables = [it.tables for it in Trace(convert("perfetto")).sequences.values()]
    assert bytes.fromhex(build_id) in [
        it.str for table in tables for it in table["build_ids"].values()
    ]
    gecko = json.loads(convert("gecko").read_text())
    strings, frames, functions = (
        gecko["shared"][it] for it in ("stringArray", "frameTable", "funcTable")
    )
    categories = {
        strings[functions["name"][function]]: gecko["meta"]["categories"][category]["name"]
        for function, category in zip(frames["func"], frames["category"])
    }
    assert (categories["call_back"], categories["middle"]) == ("Native", "Python")
    assert '"call_back","compiled"' in convert("flamegraph").read_text()
    page = (convert("heatmap") / "file_0.html").read_text()
    line = next(n for n, it in enumerate((TARGETS / "native_work.py").open(), 1) if "spin(F" in it)
    assert f'{{"line":{line},"place":{{"name":"count_down"}}' in page
    assert "libwork.so" in convert("jsonl").read_text()


def test_the_key_turns_native_frames_on_and_off(start, library):
    target = start("native_work.py", library, "callbacks", version="3.13")
    with Terminal([PROGRAM, "--capture", best_capture(), target.pid]) as terminal:
        terminal.wait_for("innermost", without="count_down")
        terminal.press("n")
        terminal.wait_for(r"count_down +libwork\.so")
        terminal.press("n")

        def has_only_python_after_a_reset():
            """A tick that began before the key may end after the first reset."""
            terminal.press("r")
            screen = terminal.wait_for("innermost")
            return "count_down" not in screen

        eventually(has_only_python_after_a_reset, terminal.screen)
        assert terminal.quit() == 0
