"""Our tables of offsets and opcodes, against each interpreter's own headers and modules."""

import subprocess

import pytest
from harness import FIRST_PATCHES, ROOT, SYSTEM, TARGETS, VERSIONS, minor, python

ABSENT = -1
BUILDS = [version for version in VERSIONS if version != SYSTEM] + ["3.15t", *FIRST_PATCHES]

# These are in no installed header. The tests of thread names and of tasks rest on them.
NOT_IN_HEADERS = {
    "generator.delegate_depth": range(9, 16),
    "generator.running": [9],
    "dict.slot_count": [9, 10],
    "dict.entry_count": [9, 10],
    "dict.indices": [9, 10],
    "dict.first_value": [9, 10],
    "object.managed_dict": [11, 12],
    "object.managed_values": [11],
}

# From 3.14, the asyncio module publishes these.
ASYNCIO_PUBLISHES = [
    "interpreter.tasks",
    "thread.running_loop",
    "thread.running_task",
    "thread.tasks",
]


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def members(text):
    pairs = (line.split() for line in text.splitlines())
    return {name: int(value) for name, value in pairs if int(value) != ABSENT}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    printer = tmp_path_factory.mktemp("tables") / "printer"
    tables = [ROOT / "src" / "cpython" / name for name in ("layout_table.c", "opcodes.c")]
    output("cc", "-I", ROOT / "src", TARGETS / "table_printer.c", *tables, "-o", printer)
    return lambda table, build: output(printer, table, minor(build), int(build.endswith("t")))


@pytest.mark.parametrize("build", BUILDS)
def test_layout_equals_the_headers(build, ours, tmp_path):
    # No 3.15t is packaged, but its headers are 3.15's.
    interpreter = python("3.15" if build == "3.15t" else build)
    include = output(interpreter, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    flags = [f"-I{include.strip()}/{folder}" for folder in ("", "internal", "internal/mimalloc")]
    flags += ["-DPy_GIL_DISABLED=1"] if build == "3.15t" else []
    output("cc", "-w", *flags, TARGETS / "layout_probe.c", "-o", tmp_path / "probe")

    table = members(ours("layout", build))
    for name, minors in NOT_IN_HEADERS.items():
        if minor(build) in minors:
            del table[name]
    truth = members(output(tmp_path / "probe"))
    # What may move between patch releases, as layout.c has it, is read from the target.
    moving = ("runtime.", "interpreter.", "thread.running_loop")
    published = [it for it in truth if it.startswith(moving) and f"published.{it}" in truth]
    for name in published + ASYNCIO_PUBLISHES * (minor(build) >= 14):
        table[name] = truth[name]
    assert table == truth


def test_opcodes_equal_the_opcode_module(version, ours):
    assert ours("opcodes", version) == output(python(version), TARGETS / "opcode_probe.py")
