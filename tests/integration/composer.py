"""Recordings with exactly known contents, made by the product's own writer (tests/compose.c)."""

import json
import subprocess
from collections import Counter, namedtuple

from harness import BUILD, TARGETS, missing, parse_collapsed, top

HOLDS_GIL, WANTS_GIL, ON_CPU, GC, EXCEPTION, IN_LOOP, LOOP_BUSY, DEGRADED = (
    1 << bit for bit in range(8)
)
WAITS_CPU = 1 << 8
BUSY, IDLE, ALL_STATES = HOLDS_GIL | ON_CPU, 0, 511
STALL, GC_PAUSE = range(2)
WAIT_SOCKET = 16
MS = 1_000_000
START_WALL_S = 1_800_000_000
HOSTILE = "</script><img src=x onerror='window.hacked=1'>\"\\../é🐍"

Frame = namedtuple(
    "Frame", "name file line first_line opcode column end_column kind", defaults=(1, "", -1, -1, 0)
)
GC_FRAME = Frame("<GC>", "", 0, 0, kind=1)
NATIVE_FRAME = Frame("<native>", "", 0, 0, kind=2)
UNREADABLE_FRAME = Frame("<unreadable frame>", "", 0, 0, kind=4)

# `task` is (id, name, the number of frames beneath its coroutine). A stack of None is an absence.
# `wait` is (kind, call, what it is on).
Run = namedtuple("Run", "ticks stack states task wait", defaults=(BUSY, (), ()))


class Composer:
    """A run at 1 kHz. Stacks are lists of Frames, root first; times are in milliseconds."""

    def __init__(self, pid=100):
        self.pid = pid
        self.lines = [["start", pid, START_WALL_S, MS]]
        self.frames, self.stacks = {}, {}
        self.ends = Counter()

    def stack(self, frames):
        number = 0
        for frame in frames:
            if frame not in self.frames:
                self.frames[frame] = len(self.frames)
                name, file, line, first_line, *instruction, kind = frame
                self.lines.append(["frame", kind, name, str(file), first_line, line, *instruction])
            key = number, self.frames[frame]
            if key not in self.stacks:
                self.stacks[key] = len(self.stacks) + 1
                self.lines.append(["stack", *key])
            number = self.stacks[key]
        return number

    def segment(
        self,
        threads,
        pid=None,
        known=ALL_STATES,
        events=(),
        census=(),
        command="app",
        step=1,
        throttled=None,
        started_s=0,
    ):
        """Follows the process's last segment. Its ticks are `step` milliseconds apart.

        threads: {(tid, name) or (tid, name, interpreter): [Run, ...]}
        events: [(kind, start, length, tid, stack, task id, task name), ...]
        census: [(id, name, stack, the index of its waiter or -1), ...]
        """
        pid = pid or self.pid
        ticks = max(sum(run.ticks for run in runs) for runs in threads.values())
        process = pid, command, started_s
        self.lines.append(["segment", *process, known, self.ends[pid] * MS, step * MS, ticks])
        self.ends[pid] += ticks * step
        for thread, runs in threads.items():
            self.lines.append(["thread", *(*thread, 0)[:3]])
            tick = 0
            for count, stack, states, task, wait in runs:
                if stack is not None:
                    self.lines.append(["run", tick, count, self.stack(stack), states, *task])
                if wait:
                    self.lines.append(["wait", *wait])
                tick += count
        for kind, start, length, tid, stack, *task in events:
            self.lines.append(
                ["event", kind, start * MS, length * MS, tid, self.stack(stack), *task]
            )
        if census:
            tasks = [
                (task, name, self.stack(stack), waiter) for task, name, stack, waiter in census
            ]
            self.lines.append(["census", *(value for task in tasks for value in task)])
        if throttled is not None:
            self.lines.append(["throttled", throttled * MS])
        self.lines.append(["end"])
        return self

    def save(self, path):
        program = BUILD / "tests" / "compose"
        if not program.exists():
            missing("tests/compose, which `make check` builds,")
        text = "".join(json.dumps(line) + "\n" for line in self.lines)
        with open(path, "wb") as file:
            subprocess.run([program], input=text.encode(), stdout=file, check=True)
        return path


def convert(recording, flag, path, *options):
    top("replay", flag, *options, "-o", path, recording)
    return path


def replay_collapsed(recording, *options):
    return parse_collapsed(top("replay", "--collapsed", *options, "-o-", recording).stdout)


def function_totals(stacks, tid=None):
    """{name: (self, total)} from collapsed stacks, for one thread or for all."""
    own, total = Counter(), Counter()
    for parts, count in stacks.items():
        if tid is None or f"tid:{tid}" in parts:
            frames = [part for part in parts if not part.startswith(("tid:", "pid:"))]
            names = [frame.split(":")[1] if ":" in frame else frame for frame in frames]
            own[names[-1]] += count
            total.update(dict.fromkeys(names, count))
    return {name: (own[name], count) for name, count in total.items()}


def service(folder):
    """Two processes that hold a little of everything. Tests assert on these very figures."""
    app = folder / "app.py"
    app.write_text("".join(f"line_{number} = é + 1\n" for number in range(1, 41)))
    module = Frame("<module>", app, 40)
    loop = [module, Frame("run_forever", "/usr/lib/python3.13/asyncio/base_events.py", 600, 590)]
    main = Frame("main", app, 31, 30)
    handle = Frame("handle", app, 11, 10)
    parse = Frame("parse", app, 21, 20, "BINARY_OP_ADD_INT", 10, 16)
    flush = Frame("flush", app, 26, 25)
    work = Frame("work", "/srv/one/util.py", 5, 4)
    other_work = Frame("work", "/srv/two/util.py", 0, 4)
    in_task = BUSY | IN_LOOP | LOOP_BUSY
    census = [
        (1, "Task-1", [main], -1),
        (2, "handler-1", [handle], 0),
        (3, "handler-2", [handle], 0),
        (4, "Task-4", [flush], 0),
    ]
    composer = Composer()
    composer.segment(
        {
            (100, "MainThread"): [
                Run(30, [*loop, handle, parse], in_task, (2, "handler-1", 2)),
                Run(10, loop, IN_LOOP),
                Run(20, [*loop, handle, parse], in_task, (3, "handler-2", 2)),
                Run(40, [*loop, flush], IN_LOOP | LOOP_BUSY, (4, "Task-4", 2)),
            ],
            (101, ""): [Run(60, [work], WANTS_GIL), Run(40, [work, NATIVE_FRAME], ON_CPU)],
            (102, HOSTILE): [
                Run(20, None),
                Run(50, [Frame(HOSTILE, HOSTILE, 1)], IDLE),
                Run(5, [], IDLE),
            ],
        },
        census=census,
    )
    composer.segment(
        {
            (100, "MainThread"): [
                Run(70, [*loop, flush], IN_LOOP | LOOP_BUSY, (4, "Task-4", 2)),
                Run(130, loop, IN_LOOP),
            ],
            (101, "worker"): [
                Run(15, [work, other_work], BUSY | EXCEPTION),
                Run(120, [work, GC_FRAME], BUSY | GC),
                Run(7, [work, UNREADABLE_FRAME], BUSY | DEGRADED),
                Run(58, [work, work, work], BUSY),
            ],
        },
        events=[
            (STALL, 60, 110, 100, [*loop, flush], 4, "Task-4"),
            (GC_PAUSE, 115, 120, 101, [work, GC_FRAME], 0, ""),
        ],
        census=census[:3],
    )
    composer.segment({(200, "MainThread"): [Run(25, [module, parse])]}, pid=200, command="child")
    return composer.save(folder / "service.ttop")


def passing_threads(path, count):
    """A thread for each request, whose ids come round again."""
    work = [Frame("work", "/srv/app.py", 3)]
    composer = Composer()
    for first in range(0, count, 100):
        threads = {(100, "MainThread"): [Run(100, work)]}
        for at in range(100):
            number = first + at
            tid = 1000 + number % max(400, count // 2)
            threads[tid, f"request-{number}"] = [Run(at, None), Run(1, work)]
        composer.segment(threads)
    return composer.save(path)


def endless_code(path, segments, new_each, name_length):
    """One thread runs `steady`, then functions that never recur. Another sleeps throughout."""
    main = Frame("main", "/srv/app.py", 9)
    steady, nap = Frame("steady", "/srv/app.py", 3), Frame("nap", "/srv/app.py", 5)
    asleep = Run(50 + new_each, [main, nap], IDLE, wait=(WAIT_SOCKET, "recv", "db:5432"))
    composer = Composer()
    for first in range(0, segments * new_each, new_each):
        runs = [Run(50, [main, steady])]
        for number in range(first, first + new_each):
            new = Frame(f"new_{number}_".ljust(name_length, "_"), f"<made {number}>", 1)
            runs.append(Run(1, [main, new]))
        composer.segment({(100, "MainThread"): runs, (101, "sleeper"): [asleep]})
    return composer.save(path)


def busy_tasks(folder):
    """A real run: two tasks that take turns at the loop, a stall, and a parked thread."""
    path = folder / "real.ttop"
    top("run", "--binary", "--opcodes", "-o", path, TARGETS / "viewed.py")
    return path
