"""Either side is killed, stopped and continued at seeded random moments.

We never hang or crash, and the target runs on. CHAOS_ROUNDS and CHAOS_SEED give longer runs.
"""

import os
import random
import re
import select
import subprocess
import time
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP

import pytest
from harness import PROGRAM, parse_collapsed
from terminal import PATIENCE_SECONDS, eventually

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", 60))
SEED = os.environ.get("CHAOS_SEED", "0")


def states(process):
    """The state letters of all its threads."""
    letters = set()
    for stat in Path(f"/proc/{process.pid}/task").glob("*/stat"):
        try:
            letters.add(stat.read_text().rpartition(") ")[2][0])
        except OSError:  # the thread has ended
            continue
    return letters


def assert_runs(target):
    print("ping", file=target.stdin, flush=True)
    answered, _, _ = select.select([target.stdout], [], [], PATIENCE_SECONDS)
    assert answered, f"the target is frozen: {states(target)}"
    assert target.stdout.readline() == "ping\n"
    eventually(lambda: not states(target) & set("Tt"), lambda: "a thread is left stopped")


class Round:
    def __init__(self, chance, capture, target, output):
        self.chance, self.capture, self.target, self.output = chance, capture, target, output
        self.target_stopped = False
        output.unlink(missing_ok=True)
        options = ["--capture", capture, "-r", "5k", "--collapsed", "-o", output]
        self.top = subprocess.Popen(
            [PROGRAM, "attach", *options, str(target.pid)],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            # Ctrl-Z's signal is ignored in a group with no parent outside it.
            preexec_fn=os.setpgrp,
        )

    def pause(self):
        time.sleep(self.chance.uniform(0, 0.012))

    def await_sampling(self):
        tasks = Path(f"/proc/{self.top.pid}/task")
        eventually(lambda: self.top.poll() is not None or len(list(tasks.iterdir())) > 2)

    def toggle_target(self):
        self.target_stopped = not self.target_stopped
        self.target.send_signal(SIGSTOP if self.target_stopped else SIGCONT)

    def suspend_us(self):
        signal = self.chance.choice([SIGSTOP, SIGTSTP])
        self.top.send_signal(signal)
        eventually(lambda: states(self.top) == {"T"}, lambda: f"{signal.name} did not stop us")
        # The one exception: a tracer that is stopped without warning cannot let go.
        if not self.target_stopped and (signal, self.capture) != (SIGSTOP, "stop"):
            assert_runs(self.target)
        self.pause()
        self.top.send_signal(SIGCONT)

    def play(self):
        if self.chance.random() < 0.8:  # otherwise it all happens as we start
            self.await_sampling()
        for _ in range(self.chance.randrange(4)):
            self.pause()
            self.chance.choice([self.toggle_target, self.toggle_target, self.suspend_us])()
        self.pause()
        if self.chance.random() < 0.2:
            self.kill_target()
        else:
            self.end_us(self.chance.choice([SIGKILL, SIGKILL, SIGINT, SIGTERM, SIGHUP]))

    def finish(self):
        errors = self.top.communicate(timeout=PATIENCE_SECONDS)[1]
        if self.top.returncode == 0:
            for stack in parse_collapsed(self.output.read_text()):
                assert stack[0].startswith("tid:")
        return errors

    def kill_target(self):
        self.target.kill()
        errors = self.finish()
        too_late = self.top.returncode == 1 and re.search("exit|zombie|no process", errors)
        assert self.top.returncode == 0 or too_late, errors
        self.target.wait()

    def end_us(self, signal):
        self.top.send_signal(signal)
        errors = self.finish()
        assert self.top.returncode in (0, -signal), errors
        if self.target_stopped:
            eventually(lambda: states(self.target) == {"T"}, lambda: "we undid the user's SIGSTOP")
            self.toggle_target()
        assert_runs(self.target)


@pytest.mark.parametrize("capture", ["auto", "preempt", "passive", "stop"])
def test_signals_at_random_moments(start, tmp_path, capture):
    target = None
    for number in range(ROUNDS):
        if not target or target.returncode is not None:
            target = start("echo.py")
        chance = random.Random(f"{SEED} {capture} {number}")
        game = Round(chance, capture, target, tmp_path / "stacks.txt")
        with game.top:
            try:
                game.play()
            finally:
                game.top.kill()
