"""Without --native, the C function that a leaf line is calling."""

import subprocess

import pytest
from harness import PROGRAM, ROOT, TARGETS, collapsed, python, top
from processes import dump
from terminal import Terminal, eventually

SLEEPERS = {
    "plain": "time.sleep",
    "method": "_queue.SimpleQueue.get",
    "starred": "posix.read",
    "nested": "time.sleep",
    "in_generator": "time.sleep",
}


def test_every_kind_of_call_is_named(start, version):
    target = start("c_calls.py", version=version)
    wanted = {**SLEEPERS, "MainThread": "re.Pattern.match"}
    found = {}

    def look():
        for thread in dump(target.pid, "--nonblocking")["threads"]:
            found[thread["name"]] = [it["calls"] for it in thread["frames"] if "calls" in it]
        return found == {name: [callee] for name, callee in wanted.items()}

    eventually(look, lambda: found)


def test_views_and_findings_name_it_and_files_do_not(start, tmp_path):
    target = start("c_calls.py", version="3.13")
    recording = tmp_path / "run.ttop"
    done = top("attach", "--binary", "-o", recording, "-d", 1, target.pid)
    assert "of a core. Most of that is in re.Pattern.match." in done.stderr
    assert not [stack for stack in collapsed(target.pid, seconds=0.1) if "Pattern" in str(stack)]
    target.kill()
    with Terminal([PROGRAM, "replay", "--live", recording], columns=100) as terminal:
        terminal.wait_for(r"matches c_calls.py:\d+, in re.Pattern.match")
        terminal.press("u")
        terminal.wait_for(r"matches, in re.Pattern.match")
        terminal.press("/", *"matches", "Enter", "Enter")
        terminal.wait_for(r"pattern.match\(text\)\n.* in re.Pattern.match")
        assert terminal.quit() == 0


@pytest.fixture(scope="module")
def printer(tmp_path_factory):
    path = tmp_path_factory.mktemp("slots") / "printer"
    parts = ["cpython/call_slots", "cpython/opcodes", "base/alloc", "base/cursor", "base/vec"]
    sources = [TARGETS / "slot_printer.c", *(ROOT / "src" / f"{part}.c" for part in parts)]
    subprocess.run(["cc", "-D_GNU_SOURCE", "-I", ROOT / "src", *sources, "-o", path], check=True)
    return path


def test_the_depth_of_the_stack_is_found_at_every_call(version, printer):
    printed = subprocess.check_output([python(version), TARGETS / "slot_probe.py", printer])
    calls, known, overruns = map(int, printed.split())
    assert calls > 1000
    assert known >= 0.99 * calls  # older compilers leave code that nothing reaches
    assert overruns == 0
