"""Every view and key, on one recording and on the live program that it was made from."""

import json
import re
import subprocess
import time

import pytest
from harness import PROGRAM, ROOT, TARGETS, parse_collapsed, python, top
from terminal import Terminal, eventually

SERVICE = TARGETS / "screen_service.py"
SOURCE = SERVICE.read_text().splitlines()
IDLE_ROW = r"%.* idle\b.*service\.py"


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE, 1) if line.endswith(f"# {comment}"))


def place_of(comment):
    return rf"service\.py:{line_of(comment)}\b"


def rows_of(screen):
    """The lines between the column titles and the status line."""
    lines = screen.splitlines()
    return lines[next(at for at, line in enumerate(lines) if "7 Flame" in line) + 2 : -2]


def row_with(screen, text):
    return next(line for line in rows_of(screen) if re.search(text, line))


def shares_in(line):
    return [float(share) for share in re.findall(r"([\d.]+)%", line)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("screen") / "service.ttop"
    with subprocess.Popen([python(), SERVICE], stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout.readline()
            top("attach", "--binary", "--opcodes", "-r", 500, "-d", 1.5, "-o", path, service.pid)
        finally:
            service.kill()
    return path


@pytest.fixture
def replay(recording, tmp_path):
    with Terminal([PROGRAM, "replay", "--live", recording], cwd=tmp_path) as terminal:
        terminal.wait_for("REPLAY", "whole run", "blocked the event loop", "YOUR CODE")
        terminal.press("u", "z", "c")
        terminal.wait_for("FILE:LINE", r"idle \(z\)")
        yield terminal
        assert terminal.quit() == 0


@pytest.fixture
def live(start, tmp_path):
    service = start(SERVICE)
    with Terminal([PROGRAM, service.pid], cwd=tmp_path) as terminal:
        terminal.service = service
        terminal.wait_for("LIVE", "crunch")
        yield terminal
        assert terminal.quit() == 0


def test_the_header_names_the_target_the_sampling_and_the_line_at_fault(replay):
    replay.wait_for(
        r"^PID \d+  Python 3\.\d+\.\d+  .*screen_service\.py",
        r"^\d+/500 Hz  own CPU [\d.]+%  degraded [\d.]+%  (kernel|preempt|passive): \w",
        r"^CPU\[.*%\] GIL\[.*%\] GC\[.*%\] Loop\[.*%\] +32 threads +1,203 tasks",
        rf"slow_query \(screen_{place_of('blocks')}\) blocked the event loop",
        r"^[^A-Za-z]*!.*whole run",
    )


def test_functions_put_busy_code_first_and_agree_with_the_export(replay, recording):
    screen = replay.screen()
    assert "crunch" in rows_of(screen)[0]
    stacks = parse_collapsed(top("replay", "--collapsed", "-o-", recording).stdout)
    idle = sum(count for stack, count in stacks.items() if ":idle:" in stack[-1])
    _, own, total = shares_in(row_with(screen, IDLE_ROW))
    assert own == total == pytest.approx(100 * idle / sum(stacks.values()), abs=0.11)
    replay.press("l")
    replay.wait_for(rf"crunch\b.*{place_of('hot')}", rf"idle\b.*{place_of('idles')}")


def test_the_selection_survives_a_sort(replay):
    replay.press("Home", "s")
    screen = replay.wait_for("SELF%▾")
    assert " idle" in rows_of(screen)[0]
    assert screen.splitlines()[-2].startswith("crunch ")
    replay.press("Home", "I")
    screen = replay.wait_for("SELF%▴")
    assert " idle" not in rows_of(screen)[0]
    assert screen.splitlines()[-2].startswith("idle ")
    replay.press("S")
    replay.wait_for("CPU%▾", r"^idle ")


def test_the_mouse_sorts_selects_opens_and_presses_buttons(replay):
    replay.click_on("SELF%")
    replay.wait_for("SELF%▾")
    replay.click_on(" idle")
    replay.wait_for(r"^idle ")
    replay.click(10, 10, button=65)
    replay.wait_for("SELF%▾", without=r"^idle ")
    replay.click(10, 10, button=64)
    replay.wait_for(r"^idle ")
    replay.click_on(" idle")
    replay.wait_for("Source  idle")
    replay.click_on("Esc Back")
    replay.click_on("3 Threads")
    replay.wait_for("TIMELINE")


def test_source_opens_at_the_hottest_line_and_follows_calls(replay):
    replay.press("Enter")
    screen = replay.wait_for("Source  crunch", "CALLERS", rf"grind \S*{place_of('calls crunch')}")
    assert shares_in(next(line for line in screen.splitlines() if "# hot" in line))[0] > 1
    replay.wait_for(r"· \w*CALL\w* .*8-26  sum\(r")
    replay.press("Left", "Enter")
    replay.wait_for(
        "Source  grind", rf"{line_of('calls crunch')} +crunch\(0", "Enter goes to crunch"
    )
    replay.press("Enter")
    replay.wait_for("Source  crunch")
    replay.press("BSpace", "BSpace", "Escape")
    replay.wait_for("FILE:LINE")


def test_the_tree_opens_along_the_hot_path_folds_and_inverts(replay):
    replay.press("2")
    replay.wait_for(r"▾ Thread\.run", r"▾ grind", r" crunch screen", r"▸ <module>", r"^crunch ")
    replay.press("Left", "Left")
    replay.wait_for(r"▸ grind", without="crunch")
    replay.press("i")
    replay.wait_for(r"▾ crunch .*\n.*▾ grind", "inverted")
    replay.resize(80, 40)  # the first ticks may not know the task yet
    replay.press("i", "a", "/", *"slow_q", "Enter")
    replay.wait_for("tasks running", r"<task> handler *\n.*▾ handler .*\n.* slow_query")


def test_threads_are_busiest_first_and_one_can_be_chosen(replay):
    replay.press("3")
    screen = replay.wait_for("TIMELINE", r"─ grinder \(\d+\)", r" grind screen_service")
    assert "grinder" in rows_of(screen)[0]
    assert shares_in(row_with(screen, "idler")) == [0] * len(shares_in(row_with(screen, "grinder")))
    replay.press("t", "1")
    screen = replay.wait_for(
        "thread grinder", "FILE:LINE", r"%.* grind\b.*service", without=IDLE_ROW
    )
    assert shares_in(row_with(screen, r" grind\b"))[2] > 90
    replay.press("t")
    replay.wait_for(IDLE_ROW, without="thread grinder")
    replay.press("3", "/", *"idler", "Enter", "End", "Enter")
    replay.wait_for("Stack  idler", rf"idle +\S*{place_of('idles')}", "Thread._bootstrap")


def test_like_tasks_fold_into_one_row_and_unfold(replay):
    replay.press("4", "/", *"consumer", "Enter")
    replay.wait_for(r" pool .*\n.*└▸ consumer ×1,200 .*" + place_of("waits"), r"census .* old")
    replay.press("End", "Enter")
    replay.wait_for(r"▾ consumer ×1,200.*\n.*├─ consumer-\d+ ")
    replay.press("Down", "Enter")
    replay.wait_for(r"Stack  consumer-\d+", "Queue.get")


def test_a_finding_leads_to_its_event_and_the_event_to_its_moment(replay):
    replay.press("!")
    replay.wait_for("Findings  .* worst first", place_of("blocks"))
    replay.press("Enter")
    replay.wait_for(rf"\d ms loop stall handler +slow_query \S*{place_of('blocks')}")
    replay.press("Enter")
    replay.wait_for("Source  slow_query", r"\d ms to \d\d:\d\d:\d\d", "# blocks")
    replay.press("3", "/", *"MainThread", "Enter", "t", "c", "1")
    screen = replay.wait_for("thread MainThread", "FILE:LINE")
    assert shares_in(row_with(screen, "slow_query"))[1] > 90
    replay.press("L")
    replay.wait_for("whole run", "select")


def test_the_flame_graph_zooms_and_highlights(replay):
    replay.press("7")
    replay.wait_for("Width: CPU time", r"^[▏>]all", ">crunch")
    replay.press("s")
    replay.wait_for("Width: time", "▏idle")
    replay.click_on("idle")
    replay.wait_for(">idle", r"^9\d\.\d% .* idle")
    replay.press("Enter")
    replay.wait_for("zoomed", r"^>idle *$")
    replay.press("Up", "/", *"idle", "Enter")
    replay.wait_for(r"^\*idle", r"^>Thread.run")
    replay.press("Escape")
    replay.wait_for(r"\*idle", without="zoomed")
    replay.press("Down", "o")
    replay.wait_for("Source  idle")


def test_the_mode_and_the_filter_apply_to_every_view(replay):
    replay.press("m")
    replay.wait_for("mode cpu", "crunch", without=IDLE_ROW)
    replay.press("3")
    replay.wait_for("grinder", without="idler")
    replay.press("m", "m", "1")
    replay.wait_for("mode exception", "No samples in this mode")
    replay.press("m", "/")
    replay.type("  CRUNCH ")
    replay.press("Enter")
    replay.wait_for("filter CRUNCH", "% .* crunch", without=IDLE_ROW)
    replay.press("/", "C-u", *"zebra", "Enter")
    for key, title in zip(
        "1234567", ["FILE:", "FUNCTION", "TID", "WAITS", "LENGTH", "PID", "Width"]
    ):
        replay.press(key)
        replay.wait_for("filter zebra", title, "Nothing matches the filter")
    replay.press("c")
    replay.wait_for("Width", without="filter")


def test_the_window_moves_through_history(replay):
    replay.press("[")
    replay.wait_for(r"\d+ ms to \d\d:\d\d:\d\d")
    replay.press("]", "]")
    replay.wait_for("whole run")
    replay.click(3, 0)
    replay.wait_for(r"\d+ ms to \d\d:\d\d:\d\d")
    replay.press("L")
    replay.wait_for("whole run")
    replay.press("w")
    replay.wait_for(r"all 1\.\d s so far")
    replay.press("W")
    replay.wait_for("whole run")


def test_health_has_every_counter_in_words(replay, recording):
    stacks = parse_collapsed(top("replay", "--collapsed", "-o-", recording).stdout)
    replay.press("d")
    replay.wait_for(
        r"^Capture +(kernel|preempt|passive): ", rf"{sum(stacks.values()):,} thread samples"
    )
    replay.wait_for(r"\d [um]?s time spent in censuses")
    replay.press("End")
    replay.wait_for("0 child processes that could not be read")


def test_the_help_fits_one_screen(replay):
    replay.press("?")
    screen = replay.wait_for(
        r"G +export gecko", r"P +export perfetto", r" q +this help; quit", r"1 +Functions"
    )
    assert "…" not in screen


def test_the_menu_exports_the_shown_window_or_everything(replay, recording, tmp_path):
    def export(*keys):
        before = set(tmp_path.iterdir())
        replay.press("e", *keys)
        replay.click_on("collapsed")
        replay.press("Enter")
        replay.wait_for(r"collapsed_\d+", without="whole history")
        (path,) = set(tmp_path.iterdir()) - before
        return parse_collapsed(path.read_text())

    replay.press("[")
    everything = parse_collapsed(top("replay", "--collapsed", "-o-", recording).stdout)
    assert export() == everything
    window = export("Right")
    assert 0 < sum(window.values()) < sum(everything.values())
    assert not window - everything


def test_the_menu_asks_for_a_baseline(replay, recording, tmp_path):
    for path, outcome in ("absent.ttop", "absent.ttop"), (f" '{recording}' ", r"\.html"):
        replay.press("e")
        replay.click_on("diff-flamegraph")
        replay.press("Enter")
        replay.wait_for("Recording to compare with:")
        replay.type(path)
        replay.press("Enter")
        replay.wait_for(outcome, "FILE:LINE")
    assert [path.suffix for path in tmp_path.iterdir()] == [".html"]


def test_one_key_exports_while_sampling_goes_on(live, tmp_path):
    live.press("G")
    live.wait_for(rf"gecko_{live.service.pid}\.json", "profiler.firefox.com", "LIVE")
    profile = json.loads((tmp_path / f"gecko_{live.service.pid}.json").read_text())
    assert sum(thread["samples"]["length"] > 0 for thread in profile["threads"]) >= 32


def test_quitting_waits_for_the_export_and_names_its_file(recording, tmp_path):
    with Terminal([PROGRAM, "replay", "--live", recording], cwd=tmp_path) as terminal:
        terminal.wait_for("REPLAY")
        terminal.press("P", "q")
        assert terminal.wait_for_exit() == 0
        (path,) = tmp_path.iterdir()
        assert path.suffix == ".pftrace" and path.stat().st_size > 1000
        terminal.wait_for(re.escape(path.name), without="REPLAY")


def test_a_failed_export_leaves_the_view_running(recording, tmp_path):
    folder = tmp_path / "gone"
    folder.mkdir()
    with Terminal([PROGRAM, "replay", "--live", recording], cwd=folder) as terminal:
        terminal.wait_for("REPLAY")
        folder.rmdir()
        terminal.press("G")
        terminal.wait_for("cannot .*gecko", "YOUR CODE")
        terminal.press("3")
        terminal.wait_for("TIMELINE")
        assert terminal.quit() == 0


def test_pause_reset_and_the_rates(live):
    def samples():
        return int(re.search(r"([\d,]+) thread samples", live.screen())[1].replace(",", ""))

    live.press("d", "p")
    live.wait_for("PAUSED", "thread samples")
    paused_at = samples()
    live.press(">", "+", "+")
    live.wait_for("/500 Hz", "Refreshing every 250 ms")
    assert samples() == paused_at
    live.press("p")
    live.wait_for("LIVE", without=rf" {paused_at:,} thread samples")
    assert samples() > paused_at
    live.press("r")
    live.wait_for("since reset")
    live.press("[")
    live.wait_for("REWOUND")
    live.press("L")
    live.wait_for("LIVE")


def test_a_paused_screen_exports_what_it_shows(start, tmp_path):
    """The history is so short that what is shown leaves it."""

    def shown_samples():
        screen = terminal.wait_for("thread samples")
        return int(re.search(r"([\d,]+) thread samples", screen)[1].replace(",", ""))

    with Terminal([PROGRAM, "--history=4K", start(SERVICE).pid], cwd=tmp_path) as terminal:
        terminal.wait_for("YOUR CODE")
        terminal.press("u", "z", "d", "p")
        terminal.wait_for("PAUSED")
        before = shown_samples()
        time.sleep(2.2)
        for keys in [], ["Right"]:
            terminal.press("e", *keys, "Down", "Down", "Down", "Down", "Enter")
            terminal.wait_for(r"wrote collapsed_\d+", without="whole history")
            path = eventually(lambda: next(tmp_path.iterdir(), None))
            assert 0 < sum(parse_collapsed(path.read_text()).values()) <= before
            path.unlink()


def test_the_last_picture_can_be_browsed_after_the_target_exits(live):
    live.service.kill()
    live.wait_for("ENDED", "crunch")
    live.press("/", *"crunch", "Enter", "Enter")
    live.wait_for("Source  crunch", "# hot")


def test_waiting_tasks_have_a_column_of_their_own(replay):
    replay.press("a", "a")
    screen = replay.wait_for("tasks all", "AWAIT%▾", " consume ")
    *_, running, waiting = shares_in(row_with(screen, " consume "))
    assert running == 0 and waiting > 99
    assert max(share for line in rows_of(screen) for share in shares_in(line)) <= 100


def test_several_loops_a_deadlock_and_a_growing_group(start, script):
    program = """
        import asyncio, threading
        async def embrace(pair, other):
            await asyncio.sleep(0)
            await pair[other]
        async def deadlock():
            pair = []
            for other, name in (1, "alpha"), (0, "beta"):
                pair.append(asyncio.create_task(embrace(pair, other), name=name))
            await asyncio.Event().wait()
        async def leak():
            print("ready", flush=True)
            kept = []
            while True:
                kept.append(asyncio.create_task(asyncio.sleep(3600), name=f"leak-{len(kept)}"))
                await asyncio.sleep(0.01)
        threading.Thread(target=asyncio.run, args=[deadlock()], name="second", daemon=True).start()
        asyncio.run(leak())
    """
    with Terminal([PROGRAM, start(script(program)).pid]) as terminal:
        terminal.wait_for(r"Deadlock: .*program\.py:4", r"^Loops  MainThread \d+%  second 0%")
        terminal.press("!", "Enter")
        terminal.wait_for("TID", "alpha DEADLOCK", "beta DEADLOCK", "on a cycle of awaits")
        terminal.wait_for(r"leak ×[\d,]+ growing")
        assert terminal.quit() == 0


def test_the_demo_has_a_fault_to_find():
    command = [PROGRAM, "run", "--live", "--python", python(), ROOT / "demo" / "demo.py"]
    lines = (ROOT / "demo" / "demo.py").read_text().splitlines()
    blocking = next(number for number, line in enumerate(lines, 1) if "time.sleep" in line)
    with Terminal(command) as terminal:
        terminal.wait_for("LIVE")
        terminal.press("!")
        terminal.wait_for(rf"charge_card \(demo\.py:{blocking}\) blocked the event loop")
        terminal.press("4")
        terminal.wait_for("subscriber ×2,000")
        assert terminal.quit() == 0
        terminal.wait_for("The shop is open")
