"""The terminal: giving it back, every size, every locale, and text that must stay text."""

import os
import random
import re
import signal
import unicodedata
from pathlib import Path

import pytest
from harness import PROGRAM, TARGETS, top
from pseudoterminal import Pseudoterminal
from terminal import Terminal, eventually

SLEEPER = """
    import time
    def nap():
        print("ready", flush=True)
        time.sleep(3600)
    nap()
"""

ODD_NAMES = r"""
    import threading, time
    def 待つ関数():
        time.sleep(3600)
    def odd():
        time.sleep(3600)
    odd.__code__ = odd.__code__.replace(co_qualname="a\x1b[2Jb\nc\udc80", co_filename="x\x07.py")
    for target, name in (待つ関数, "工作者é"), (odd, "\x1b]0;title\x07"):
        threading.Thread(target=target, name=name, daemon=True).start()
    print("ready", flush=True)
    time.sleep(3600)
"""

# What each view or page shows, whatever it has to list.
VIEWS = {
    "1": "SELF%|TIME%",
    "2": "TOTAL%",
    "3": "GIL%",
    "4": "LOOP%",
    "5": "LENGTH",
    "6": "COMMAND",
    "7": "Width",
    "!": r"Findings  \d",
    "d": "COUNTER",
    "e": "FORMAT",
    "h": "Views",
}


@pytest.fixture
def sleeper(start, script):
    return start(script(SLEEPER))


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def is_restored(terminal):
    modes = os.popen(f"stty -a -F {terminal.show('pane_tty')}").read().split()
    flags = [terminal.show(name) for name in ("alternate_on", "mouse_any_flag", "cursor_flag")]
    return flags == ["0", "0", "1"] and {"icanon", "echo", "icrnl"} <= set(modes)


def columns_before(line, text):
    start = line[: line.index(text)]
    return sum(
        2
        if unicodedata.east_asian_width(character) in "WF"
        else not unicodedata.combining(character)
        for character in start
    )


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGABRT])
def test_the_terminal_is_restored_on_every_exit(sleeper, ending):
    with Terminal([PROGRAM, sleeper.pid]) as terminal:
        terminal.wait_for("nap")
        assert not is_restored(terminal)
        if isinstance(ending, str):
            terminal.press(ending)
        else:
            os.kill(terminal.pid, ending)
        assert terminal.wait_for_exit() == (128 + ending if ending == signal.SIGABRT else 0)
        eventually(lambda: is_restored(terminal))


def test_ctrl_z_restores_the_terminal_and_releases_the_target(start):
    target = start("screen_service.py")
    with Terminal(["sh", "-i"], env={"PS1": "prompt>"}) as terminal:
        terminal.wait_for("prompt>")
        terminal.type(f"{PROGRAM} --blocking {target.pid}\n")
        terminal.wait_for("crunch", "stop: ")
        terminal.press("C-z")
        terminal.wait_for("Stopped")
        assert is_restored(terminal)
        assert not {state_of(tid) for tid in os.listdir(f"/proc/{target.pid}/task")} & {"t", "T"}
        terminal.resize(100, 30)
        terminal.type("fg; echo status $?\n")
        terminal.wait_for(r"^.{90,}LIVE")
        terminal.press("3", "Down")
        terminal.wait_for("TIMELINE", r"─ (MainThread|idler)")
        terminal.press("q")
        terminal.wait_for("^status 0")


def test_a_closed_terminal_ends_the_view_and_the_file_is_written(sleeper, tmp_path):
    path = tmp_path / "kept.txt"
    with Pseudoterminal(PROGRAM, "--live", "--collapsed", "-o", path, sleeper.pid) as terminal:
        terminal.wait_for("nap")
        terminal.hang_up()
        assert terminal.process.wait(timeout=30) == 0
    assert "program.py:nap:4" in path.read_text()


def test_a_terminal_that_cannot_be_drawn_on_is_named(sleeper):
    for name in "no-such-terminal", "dumb":
        with Terminal([PROGRAM, sleeper.pid], columns=200, env={"TERM": name}) as terminal:
            assert terminal.wait_for_exit() == 1
            terminal.wait_for(f'type "{name}": set TERM')


def test_every_view_holds_at_every_size(start):
    with Terminal([PROGRAM, start("screen_service.py").pid]) as terminal:
        terminal.wait_for("crunch")
        for columns, rows in (40, 10), (61, 17), (250, 70):
            terminal.resize(columns, rows)
            for key, title in VIEWS.items():
                terminal.press(key)
                screen = terminal.wait_for(title, r"q Quit *\n\Z")
                assert len(screen.splitlines()) == rows
        for columns, rows in (39, 10), (40, 9):
            terminal.resize(columns, rows)
            terminal.wait_for(f"Too small: {columns}x{rows}")
        terminal.resize(2, 2)
        terminal.press(*VIEWS)
        terminal.resize(80, 24)
        terminal.press("1")
        terminal.wait_for("crunch")
        assert terminal.quit() == 0


def test_every_view_holds_with_no_samples(sleeper):
    with Terminal([PROGRAM, "-r", 1, "--mode", "exception", sleeper.pid]) as terminal:
        terminal.wait_for("No samples")
        for key, title in VIEWS.items():
            terminal.press(key)
            terminal.wait_for(title)
            if key.isdigit():
                terminal.press("End", "Enter", "Left", "Right", "o", "s", "[", "L")
        assert terminal.quit() == 0


def test_wide_characters_keep_their_columns_and_control_characters_stay_text(start, script):
    with Terminal([PROGRAM, start(script(ODD_NAMES)).pid]) as terminal:
        names = "待つ関数", re.escape(r"a\x1b[2Jb\x0ac\udc80"), r"x\\x07\.py"
        terminal.wait_for("YOUR CODE", *names)
        terminal.press("u")
        screen = terminal.wait_for("FILE:LINE", *names)
        lines = screen.splitlines()
        column = next(line.index("FILE:LINE") for line in lines if "FILE:LINE" in line)
        wide = next(line for line in lines if "待つ関数" in line and "%" in line)
        assert columns_before(wide, "program.py") == column
        terminal.press("3")
        terminal.wait_for("工作者é", r"\\x1b\]0;")
        assert terminal.show("pane_title") != "title"
        terminal.press("1", "/")
        terminal.type("待つx")
        terminal.press("BSpace", "BSpace", "Enter")
        terminal.wait_for("filter 待 ", "待つ関数", without="<module>")


def test_the_c_locale_gets_ascii_and_no_color_gets_none(start, script):
    target = start(script(ODD_NAMES))
    with Terminal([PROGRAM, target.pid], env={"LC_ALL": "C", "NO_COLOR": "1"}) as terminal:
        terminal.wait_for(r"\\u5f85\\u3064", "TIME%v")
        for key, title in VIEWS.items():
            terminal.press(key)
            assert terminal.wait_for(title, without=r"\\u25").isascii()
            styles = ";".join(re.findall(r"\033\[([\d;]*)m", terminal.screen(styled=True)))
            assert "7" in styles.split(";")
            assert not re.search(r"\b[34][0-8]\b", styles)
    with Terminal([PROGRAM, target.pid], env={"NO_COLOR": ""}) as terminal:
        terminal.wait_for("YOUR CODE")
        assert "\033[42m" in terminal.screen(styled=True)


def test_an_unknown_key_sequence_is_not_taken_for_commands(sleeper):
    with Terminal([PROGRAM, sleeper.pid]) as terminal:
        terminal.wait_for("nap")
        terminal.type("\033[37;7qm")
        terminal.wait_for("mode cpu", "YOUR CODE", "LIVE")


def test_a_stack_three_thousand_deep(start, script):
    deep = """
        import sys, time
        sys.setrecursionlimit(4000)
        def bottom():
            print("ready", flush=True)
            time.sleep(3600)
        def dive(depth):
            return dive(depth - 1) if depth else bottom()
        dive(3000)
    """
    with Terminal([PROGRAM, start(script(deep)).pid]) as terminal:
        terminal.wait_for("bottom program.py:5")
        terminal.press("u")
        terminal.wait_for(r"0\.0% +100% .* dive", "bottom")
        terminal.press("2")
        terminal.wait_for(r"▾ dive program.py:6 *\n.* bottom program.py:3")
        terminal.press("Home")
        terminal.wait_for("▾ <module>")
        terminal.press("i")
        terminal.wait_for(r"▾ bottom.*\n.*▾ dive")
        terminal.press("7")
        terminal.wait_for("^>bottom", r"↑ 2,99\d more")
        terminal.press("Home")
        terminal.wait_for("^>all")
        terminal.press("3", "Enter")
        terminal.wait_for("3003 bottom")
        assert terminal.quit() == 0


def make_huge(path):
    with path.open("wb") as file:
        file.truncate(1 << 40)


@pytest.mark.parametrize(
    "replace, words",
    [
        (lambda path: None, "is missing"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to("/dev/zero"), "not a regular file"),
        (make_huge, "too large"),
    ],
    ids=["missing", "fifo", "device", "huge"],
)
def test_without_its_source_a_function_still_shows_its_lines(sleeper, tmp_path, replace, words):
    path = tmp_path / "program.py"
    path.unlink()
    replace(path)
    with Terminal([PROGRAM, sleeper.pid], columns=200) as terminal:
        terminal.wait_for("nap")
        terminal.press("Enter")
        terminal.wait_for(words, r"100% +\|+ +4 *$", r"<module> program\.py:5")
    path.unlink(missing_ok=True)


def test_a_changed_source_says_so_and_its_bytes_stay_text(sleeper, tmp_path):
    path = tmp_path / "program.py"
    path.write_bytes(b"\xef\xbb\xbffirst\r\n\tsecond\rthird\0\xff\n\x1b[2Jfourth")
    os.utime(path, (path.stat().st_mtime + 5,) * 2)
    with Terminal([PROGRAM, sleeper.pid]) as terminal:
        terminal.wait_for("nap")
        terminal.press("Enter")
        terminal.wait_for(
            "has changed",
            r" 1 first$",
            r" 2     second$",
            r" 3 third\\x00\\xff$",
            r"100% +4 \\x1b\[2Jfourth",
        )


def test_an_unchanged_screen_sends_nothing(sleeper, tmp_path):
    path = tmp_path / "nap.ttop"
    top("attach", "--binary", "-d", 0.1, "-o", path, sleeper.pid)
    with Pseudoterminal(PROGRAM, "replay", "--live", path) as terminal:
        terminal.type("++++3")
        terminal.wait_for("TIMELINE")
        terminal.wait_for("Only/all")
        before = len(terminal.output)
        for _ in range(20):
            terminal.type("3")
        terminal.type("/")
        terminal.wait_for("Done")
        assert len(terminal.output) - before < 600


KEYS = [
    *"123456789\t!d?oOsSIctmliafuzwW[]Lpr+-<<>jk/",
    *["\r"] * 6,
    *["\x7f"] * 2,
    *["\033OA", "\033OB", "\033OC", "\033OD"] * 3,
    *["\033[5~", "\033[6~", "\033OH", "\033OF", "\033[Z", "\033", "é", "\x15"],
]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_keys_clicks_and_sizes(seed, tmp_path):
    chance = random.Random(seed)
    command = [PROGRAM, "run", "--live", "--opcodes", "--history", "1M"]
    with Pseudoterminal(*command, TARGETS / "screen_service.py", cwd=tmp_path) as terminal:
        terminal.wait_for("crunch")
        rows = 40
        for _ in range(700):
            luck = chance.random()
            if luck < 0.03:
                rows = chance.choice([1, 10, 12, 24, 24, 50])
                terminal.resize(chance.choice([1, 40, 47, 80, 80, 200]), rows)
            elif luck < 0.035:
                terminal.type(chance.choice("eGP"))
            elif luck < 0.2 and rows > 1:  # above the key bar, which can quit
                place = f"{chance.randrange(80) + 1};{chance.randrange(min(rows, 9 + rows // 2) - 1) + 1}"
                terminal.type(f"\033[<{chance.choice([0, 0, 0, 64, 65])};{place}M\033[<0;{place}m")
            else:
                terminal.type(chance.choice(KEYS))
            terminal.redraw()
        terminal.type("\033")
        terminal.redraw()
        terminal.type("q")
        assert terminal.process.wait(timeout=60) == 0, terminal.output[-3000:]
