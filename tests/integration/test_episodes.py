"""Moments unlike the rest of a run: in the summary, --stats, `replay` and the live view."""

import json
import os
import re
import time

import pytest
from composer import (
    BUSY,
    HOLDS_GIL,
    IDLE,
    WAITS_CPU,
    WANTS_GIL,
    Composer,
    Frame,
    Run,
)
from harness import PROGRAM, top
from processes import Profiler, tell
from terminal import Terminal

UTC = {**os.environ, "TZ": "UTC"}
SOCKET = 16  # a kind of wait


def at(name):
    return [Frame("main", "/srv/app.py", 1), Frame(name, "/srv/app.py", 10 + len(name))]


QUIET = [Run(5, at("serve")), Run(95, at("serve"), IDLE)]
FULL = [Run(100, at("serve"))]
BURST = [Run(100, [*at("rebuild"), Frame("<genexpr>", "/srv/app.py", 17)])]


def night(path, odd, seconds=60, usual=QUIET, pids=(100,)):
    """At 100 Hz from 08:00:00. `odd` has the threads, or all arguments, of the other seconds."""
    composer = Composer()
    for second in range(seconds):
        for pid in pids:
            fields = odd.get(second, {})
            fields = fields if "threads" in fields else {"threads": fields}
            threads = {(pid, "MainThread"): usual, (pid + 1, "worker"): QUIET}
            for number, runs in fields["threads"].items():
                name = {0: "MainThread", 1: "worker"}.get(number, f"extra-{number}")
                threads[pid + number, name] = runs
            composer.segment(**{**fields, "threads": threads}, pid=pid, step=10)
    return composer.save(path)


def episodes(recording, *options):
    errors = top("replay", *options, recording, env=UTC).stderr
    return re.findall(r"(?m)^tachyon-top: episode: (.*)$", errors)


@pytest.fixture(scope="module")
def bad_night(tmp_path_factory):
    freeze = {0: [Run(100, at("validate"))], 1: [Run(100, at("serve"), WANTS_GIL)]}
    odd = {20: {0: BURST}, 21: {0: BURST}, 2500: freeze}
    return night(tmp_path_factory.mktemp("night") / "x.ttop", odd, seconds=3600)


def test_two_bad_seconds_in_an_hour(bad_night, tmp_path):
    found = episodes(bad_night, "--stats", tmp_path / "stats")
    assert found == [
        "At 08:00:20 for 2.0 s, rebuild (app.py:17) raised the demand for CPU to 107% "
        "(usually 10%), in MainThread.",
        "At 08:41:40 for 1.0 s, validate (app.py:18) held the GIL and froze 1 thread, in MainThread.",
    ]
    assert json.loads((tmp_path / "stats").read_text())["findings"][-2:] == found
    assert episodes(bad_night, "--from", "10m") == found[1:]


def test_workers_pile_up_on_a_peer_together(tmp_path):
    stuck = {0: [Run(100, at("query"), IDLE, wait=(SOCKET, "recv", "10.0.0.5:5432"))]}
    odd = dict.fromkeys(range(30, 33), stuck)
    assert episodes(night(tmp_path / "x", odd, pids=range(100, 500, 100))) == [
        "At 08:00:30 for 3.0 s, query (app.py:15) piled up 4 threads (usually 0) on recv from "
        "10.0.0.5:5432, in 4 processes."
    ]
    assert episodes(night(tmp_path / "one slow query", odd)) == []


@pytest.mark.parametrize(
    ("throttled", "words"), [(9, "throttled by the CPU quota"), (0, "crowded")]
)
def test_a_wait_for_a_cpu(tmp_path, throttled, words):
    starved = {0: [Run(90, at("serve"), HOLDS_GIL | WAITS_CPU), Run(10, at("serve"))]}
    odd = {second: {"threads": starved, "throttled": throttled * second} for second in (30, 31)}
    odd[29] = {"threads": {}, "throttled": 0}
    (found,) = episodes(night(tmp_path / "x", odd))
    assert found.startswith("At 08:00:30 for 1.9 s") and words in found


def test_a_jump_in_threads_is_blamed_on_the_new_ones(tmp_path):
    pool = {number: [Run(100, at("pool"), IDLE)] for number in range(2, 30)}
    more = {number: [Run(100, at("retry"), IDLE)] for number in range(30, 55)}
    odd = {second: pool | more if 40 <= second < 44 else pool for second in range(60)}
    assert episodes(night(tmp_path / "x", odd)) == [
        "At 08:00:40 for 4.0 s, threads rose from 30 to 55, the new ones mostly in retry "
        "(app.py:15)."
    ]


def test_a_jump_in_tasks(tmp_path):
    def tasks(count):
        return {"threads": {}, "census": [(1 + n, "", at("fetch"), -1) for n in range(count)]}

    odd = {second: tasks(500 if 40 <= second < 43 else 10) for second in range(60)}
    (found,) = episodes(night(tmp_path / "x", odd))
    assert found.startswith("At 08:00:40 for 3.0 s, tasks rose from 10 to 500, the new ones")
    assert "fetch (app.py:15)" in found


def test_what_is_the_rule_is_no_episode(tmp_path):
    assert episodes(night(tmp_path / "steady", {}, usual=FULL)) == []
    assert episodes(night(tmp_path / "late start", dict.fromkeys(range(5, 60), {0: FULL}))) == []
    turns = [Run(1, at("serve"), BUSY), Run(1, at("serve"), WANTS_GIL)] * 50
    contended = dict.fromkeys(range(60), {0: turns, 1: turns[::-1]})
    assert episodes(night(tmp_path / "contended", contended)) == []

    every_tenth = {second: {0: BURST} for second in range(10, 300) if second % 10 < 2}
    assert episodes(night(tmp_path / "routine", every_tenth, seconds=300)) == []
    one_long = every_tenth | dict.fromkeys(range(200, 212), {0: BURST})
    (found,) = episodes(night(tmp_path / "outlier", one_long, seconds=300))
    assert found.startswith("At 08:03:20 for 12.")


def test_events_lead_to_the_moment_and_to_a_comparison(bad_night):
    with Terminal(["env", "TZ=UTC", PROGRAM, "replay", "--live", bad_night]) as terminal:
        terminal.wait_for("At 08:41:40 for 1.0 s, validate")
        terminal.press("5")
        terminal.wait_for(
            r"08:41:40 +1.0 s GIL freeze .*validate", r"08:00:20 .*CPU burst .*rebuild"
        )
        terminal.press("Enter", "x")
        terminal.wait_for(r"\+100.0 +100% +0.0% validate")

        def go_to(text):
            terminal.press("g")
            terminal.type(text)
            terminal.press("Enter")

        go_to("08:00:18-08:00:22")
        terminal.wait_for("this 4.0 s with the other 59m56s", r"\+50.0 +50.0% +0.0% <genexpr>")
        terminal.press("M")
        go_to("1m")
        terminal.wait_for("Showing 08:00:58 to 08:01:02")
        terminal.press("M")
        terminal.wait_for("Showing 08:00:18 to 08:01:02")
        go_to("11:00")
        terminal.wait_for("outside the history")
        go_to("soon")
        terminal.wait_for("That is no time")
        assert terminal.quit() == 0


@pytest.mark.alone
def test_a_real_night_outlives_a_small_history(start, tmp_path):
    target = start("night.py")
    with Profiler(tmp_path, target.pid, "--history", "4K") as profiler:
        profiler.wait_for("serve")
        began = []
        for name in "rebuild_index", "validate", "audit":
            began.append(time.time() + 1.2)
            tell(target, name)
            target.stdout.readline()
        time.sleep(0.7)
        live = re.findall(r"episode: (.*)", profiler.finish())
    assert profiler.stats()["findings"][-len(live) :] == live
    assert re.findall(r"episode: (.*)", top("replay", profiler.path).stderr) == live
    stories = [
        "rebuild_index .* CPU",
        "validate .* froze 1 thread",
        "transfer .* 6 threads .* lock",
    ]
    for story, wall in zip(stories, began):
        moments = "|".join(time.strftime("%T", time.localtime(wall + late)) for late in (-1, 0, 1))
        assert any(re.match(rf"At ({moments}) for 1\.\d s, {story}", one) for one in live), live
