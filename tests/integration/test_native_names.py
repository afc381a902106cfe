"""The names of native frames: of real Cython and Rust, and of symbols that are made to be costly."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAM, TARGETS, python, tool
from native_support import GAP, best_capture
from processes import dump
from terminal import Terminal, eventually

DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def asleep(target):
    eventually(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text())
    return target


def frames_of(target):
    (thread,) = dump(target.pid, "--native", "--capture", best_capture())["threads"]
    return thread["frames"]


def substitution(number):
    """The C++ mangling of the name that was mentioned after so many others."""
    high, low = divmod(number - 1, 36)
    return f"S{DIGITS[high] if high else ''}{DIGITS[low]}_"


def doubling_type(levels=60):
    """pair<pair<...>, pair<...>>, which has 2^60 leaves. It must follow one other name."""
    again = "".join(f"{substitution(2 + level)}E" for level in range(levels))
    return f"4pairI{'S0_I' * levels}iiE{again}"


def endless_to_print(name):
    return f"_Z{len(name)}{name}I{doubling_type()}Evv"


def endless_in_silence(name):
    """The demangler searches the whole type for a pack before it prints any of it."""
    return f"_Z{len(name)}{name}IDp{doubling_type()}Evv"


def sleeper_beneath(start, folder, symbols):
    """A target that sleeps under a chain of functions with these names, in libchain.so."""
    lines = ["#include <unistd.h>", "static void f0(void) { for (;;) pause(); }"]
    for at, symbol in enumerate([*reversed(symbols), "chain"], 1):
        lines.append(f'void f{at}(void) __asm__("{symbol}"); void f{at}(void) {{ f{at - 1}(); }}')
    library = folder / "libchain.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return asleep(start("native_work.py", library, "chain", version="3.13"))


def names_of(target):
    return [it["function"] for it in frames_of(target)]


def test_a_hostile_symbol_costs_only_its_own_name(start, tmp_path):
    long_cython = "__pyx_f_" + "1a_" * 100_000 + "z"
    hostile = [endless_to_print("loud"), endless_in_silence("mute"), long_cython]
    target = sleeper_beneath(start, tmp_path, [*hostile, "_ZN4shop4CartIiE5totalEv"])
    names = names_of(target)
    loud, mute, cython, healthy = names[names.index("chain") + 1 : names.index("f0")]
    assert healthy == "shop::Cart<int>::total"
    assert cython.startswith("a.a.a.")
    assert mute == hostile[1]
    assert loud.startswith("loud<pair<pair<")
    assert max(map(len, names)) <= 1024


def test_a_long_name_is_demangled(start, tmp_path):
    target = sleeper_beneath(start, tmp_path, [f"_ZN4shop5totalI{'i' * 2000}EEvv"])
    assert [it for it in names_of(target) if it.startswith("shop::total<int, int, ")]


def test_a_long_name_keeps_its_function_on_the_screen(start, tmp_path):
    symbol = f"_ZN{'9outermost' * 20}4CartI{'i' * 40}E5totalEv"
    target = sleeper_beneath(start, tmp_path, [symbol])
    with Terminal([PROGRAM, "--native", "--capture", "stop", target.pid]) as terminal:
        terminal.wait_for("Threads")
        terminal.press("3")
        terminal.wait_for("outermost::Cart<…>::total libchain")
        assert terminal.quit() == 0


def test_many_slow_symbols_stay_mangled(start, tmp_path):
    symbols = [endless_in_silence(f"mute{number}") for number in range(600)]
    names = names_of(sleeper_beneath(start, tmp_path, symbols))
    assert "pause" in names[-1]
    assert names[:2] == ["<module>", "in_c"]
    assert "ffi_call" in names
    assert names[names.index("chain") + 1 : names.index("f0")] == symbols


PYX = TARGETS / "native_cython.pyx"
PYX_CALLS = ["read_csv", "rows", "Table.__cinit__", "sleep_in_cdef"]


@pytest.fixture(scope="module")
def cython_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    shutil.copy(PYX, folder)
    subprocess.run([tool("compiled", "cython"), PYX.name], cwd=folder, check=True)
    include = Path(python("compiled")).parent.parent / "include" / "python3.13"
    command = ["cc", "-g", "-w", "-shared", "-fPIC", f"-I{include}", "native_cython.c"]
    subprocess.run([*command, "-o", "native_cython.so"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    "generated", ["in place", "installed", "gone", "newer", "of another build"]
)
def test_cython_has_the_lines_of_its_pyx_or_none(start, cython_build, tmp_path, generated):
    folder = cython_build if generated == "in place" else cython_build.rename(tmp_path / "moved")
    c_file = folder / "native_cython.c"
    saved = shutil.copy2(c_file, tmp_path)
    try:
        if generated == "gone":
            c_file.unlink()
        elif generated != "in place":
            c_file.write_text("\n" * (generated == "of another build") + c_file.read_text())
            age_s = -60 if generated == "newer" else 60
            os.utime(c_file, (0, (folder / "native_cython.so").stat().st_mtime - age_s))
        program = folder / "program.py"
        program.write_text("import native_cython; native_cython.read_csv(5)")
        frames = frames_of(asleep(start(program, version="compiled")))
    finally:
        shutil.copy2(saved, c_file)
        folder.rename(cython_build)
    found = [
        (it["function"], it["file"], it["line"])
        for it in frames
        if it["function"] in (*PYX_CALLS, "generator")
    ]
    lines = {it.partition("# line: ")[2].strip(): n for n, it in enumerate(PYX.open(), 1)}
    if generated in ("in place", "installed"):
        assert found == [(name, str(folder / PYX.name), lines[name]) for name in PYX_CALLS]
    else:
        assert found == [(name.replace("rows", "generator"), None, None) for name in PYX_CALLS]


ORJSON = """
    import orjson, signal
    def callback(_):
        print("ready", flush=True)
        signal.pause()
    orjson.dumps([object()], default=callback)
"""
PYDANTIC = """
    import pydantic_core, signal
    from pydantic_core.core_schema import list_schema, no_info_plain_validator_function
    def callback(_):
        print("ready", flush=True)
        signal.pause()
    schema = list_schema(no_info_plain_validator_function(callback))
    pydantic_core.SchemaValidator(schema).validate_json("[1]")
"""


def rust_beneath_callback(target, library):
    frames = frames_of(asleep(target))
    names = [it["function"] for it in frames]
    assert names[0] == "<module>" and "pause" in names[-1] and GAP not in names
    between = frames[1 : names.index("callback")]
    assert {Path(it["module"]).name.partition(".")[0] for it in between} == {library}
    return [it["function"] for it in between]


def test_rust_is_demangled(start, script):
    names = rust_beneath_callback(start(script(ORJSON), version="compiled"), "orjson")
    assert names[0] == "dumps"
    assert len(names) > 2
    assert all("orjson::serialize::" in it for it in names[1:])


def test_stripped_rust_is_unwound(start, script):
    names = rust_beneath_callback(start(script(PYDANTIC), version="apps"), "_pydantic_core")
    assert len(names) > 2
