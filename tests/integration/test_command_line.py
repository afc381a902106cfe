"""Options, their values, and what attach, dump and replay print."""

import json
import os
import pstats
import re
import signal
import subprocess

import pytest
from harness import PROGRAM, WORKLOADS, parse_collapsed, python, top
from processes import WAITING_ROOM, dump, facts, family, function_names, functions
from terminal import Terminal, eventually


@pytest.fixture(scope="module")
def room():
    with family(python("3.13"), WAITING_ROOM, patience_seconds=900) as target:
        facts(target)
        yield target.pid


@pytest.fixture(scope="module")
def recording(room, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "room.ttop"
    top("attach", "--binary", "-o", path, "-d", 0.1, room)
    return path


def stats_of(*words):
    return json.loads(top(*words, "--collapsed", "-o", os.devnull, "--stats", "-").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("1 --colour", "unknown or ambiguous option --colour"),
        ("1 -x", "unknown option -x"),
        ("1 --mode", "--mode needs a value"),
        ("1 --native=yes", "--native takes no value"),
        ("1 --mode fast", "choose wall, cpu, gil or exception"),
        ("1 --sort size", "choose nsamples, "),
        ("1 --blocking --nonblocking", "already stop"),
        ("1 --gecko --perfetto", "already --gecko"),
        ("1 --json", "--json does not apply to the live view"),
        ("replay -r 100 file", "--sampling-rate does not apply to replay"),
        ("1 9999999", "give one PID"),
        ("program.py", "use `run`"),
        ("attach", "attach needs a PID"),
        ("run", "run needs a script"),
        ("replay", "replay needs a recording"),
        *((f"dump {pid}", "is not a PID") for pid in ["0", "9999999x", "9999999.5", "2147483648"]),
        *((f"1 -r {rate}", "to 1 MHz") for rate in ["0", "-5", "1000001", "0.0009", "nan", "5x"]),
        *((f"1 -d {time}", "number of seconds") for time in ["0", "-1", "inf", "1,5", "soon"]),
        *((f"1 --history {size}", "from 4K") for size in ["4095", "1025G", "64Q"]),
        ("1 --stall-threshold 0", "number of milliseconds"),
        ("1 -l -2", "-1 for all"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(words, message):
    """The PID is made one that cannot exist, in case the words are accepted."""
    harmless = words.replace("1", str(2**22 + 1), 1) if re.match(r"1\b", words) else words
    done = top(*harmless.split(), status=2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert done.stdout == ""


def test_what_is_quoted_stays_text():
    assert "\\x1b[2J\\x0a" in top("dump", "\033[2J\n", status=2).stderr


@pytest.mark.parametrize(
    ("words", "hz"),
    [
        ([], 1000),
        (["-r", "250"], 250),
        (["-r10K"], 10_000),
        (["-r=2.5khz"], 2500),
        (["--sampling-rate= 500 Hz"], 500),
        (["--sampling", "1MHz"], 1_000_000),
        (["-r", "0.001"], 0.001),
    ],
)
def test_rates_as_people_type_them(room, words, hz):
    assert stats_of("attach", f" {room}\n", "-d", "50ms", *words)["requested_hz"] == hz


@pytest.mark.parametrize("size", ["4K", "64mb", "1.5GiB", "1024G"])
def test_sizes_as_people_type_them(recording, size):
    assert stats_of("--history", size, "replay", recording)["counters"]["ticks"] > 0


def tachyon_options(command):
    """Each spelling in Tachyon's help, with each value that it lists."""
    words = [python("3.15"), "-m", "profiling.sampling", command, "--help"]
    text = subprocess.check_output(words, text=True, env={"COLUMNS": "500", "NO_COLOR": "1"})
    examples = {"RATE": "10khz", "SECONDS": "30", "LIMIT": "5"}
    for short, long, value in re.findall(r"^  (?:(-\w), )?(--[\w-]+)(?: (\S+))?", text, re.M):
        values = value.strip("{}").split(",") if value else [None]
        for flag in filter(None, [short, long]):
            yield from ([flag, examples.get(one, one)] if one else [flag] for one in values)


@pytest.mark.parametrize("command", ["run", "attach", "dump", "replay"])
def test_every_option_of_tachyon_is_accepted(command, tmp_path):
    """The operand does not exist, so a run gets past the options and then fails with status 1."""
    options = list(tachyon_options(command))
    assert len(options) >= 10
    for words in options:
        if words[0] in ("-h", "--help"):
            assert f"tachyon-top {command} " in top(command, *words).stdout
        else:
            python_too = ["--python", "absent"] * (command == "run")
            top(command, *words, *python_too, 2**22 + 1, status=1, cwd=tmp_path)


def test_help_fits_and_a_commands_help_has_only_its_options():
    assert max(map(len, top("--help").stdout.splitlines())) <= 80
    assert "--json" in top("dump", "-h").stdout
    assert "--duration" not in top("dump", "-h").stdout
    assert re.fullmatch(r"tachyon-top \d[\d.]*\n", top("--version").stdout)


def test_with_no_terminal_the_live_view_says_what_to_use(room):
    (line,) = top(room, status=1).stderr.splitlines()
    assert f"tachyon-top attach -d 10 {room}" in line
    assert f"tachyon-top dump {room}" in line


def test_the_result_is_on_stdout_and_the_summary_on_stderr(room, tmp_path):
    path = tmp_path / "stats.json"
    done = top("attach", room, "-d", 0.2, "--nonblocking", "--stats", path, "--collapsed", "-o-")
    stats = json.loads(path.read_text())
    counters = stats["counters"]
    samples = sum(parse_collapsed(done.stdout).values())
    assert samples == counters["samples"] == 2 * counters["ticks"]
    assert stats["ticks_by_capture"] == {
        "kernel": 0,
        "preempt": 0,
        "passive": counters["ticks"],
        "stop": 0,
    }
    assert (stats["pid"], stats["processes"], stats["capture"]) == (room, 1, "passive")
    assert f"{samples:,} samples of process {room} (Python {stats['version']})" in done.stderr
    assert f"capture: passive ({stats['capture_reason']})" in done.stderr
    assert ("ticks missed" in done.stderr) == (counters["missed_ticks"] > 0)


def test_the_default_is_a_table_or_with_a_path_a_file_for_pstats(room, tmp_path):
    assert "wait_in_main" in top("attach", room, "-d", 0.05).stdout
    top("attach", room, "-d", 0.05, "-o", tmp_path / "out")
    assert "wait_in_main" in pstats.Stats(str(tmp_path / "out")).get_stats_profile().func_profiles


def test_a_default_name_never_overwrites(room, tmp_path):
    taken = tmp_path / f"collapsed_{room}.txt"
    taken.write_text("mine")
    errors = top("attach", room, "-d", 0.05, "--collapsed", cwd=tmp_path).stderr
    (written,) = set(tmp_path.iterdir()) - {taken}
    assert f"wrote {written.name}" in errors
    assert taken.read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_sampling_and_the_file_is_written(room, number):
    command = [PROGRAM, "attach", "--collapsed", "-o-", "--realtime-stats", room]
    with family(*command, stderr=subprocess.PIPE) as profiler:
        assert re.match(r"mean [\d.]+ Hz .* min .* max ", profiler.stderr.readline())
        profiler.send_signal(number)
        stacks = parse_collapsed(profiler.communicate(timeout=30)[0])
    assert profiler.returncode == 0
    assert "wait_in_main" in function_names(stacks)


def test_the_whole_run_is_written_however_small_the_history(room, tmp_path):
    path = tmp_path / "stats.json"
    words = ["attach", room, "--collapsed", "-o-", "--history", "4K", "--stats", path]
    stacks = parse_collapsed(top(*words, "-d", 2.3).stdout)
    assert sum(stacks.values()) == json.loads(path.read_text())["counters"]["samples"]

    done = top(*words, "-d", 60, status=1, env={**os.environ, "TMPDIR": str(tmp_path / "absent")})
    assert "part of the run is lost" in done.stderr
    assert "wait_in_main" in done.stdout


def test_a_replay_that_does_not_fit_the_history_says_so(room, tmp_path):
    path = tmp_path / "long.ttop"
    top("attach", room, "--binary", "-o", path, "-d", 2.1)
    with Terminal([PROGRAM, "replay", "--live", "--history", "4K", path], columns=120) as terminal:
        terminal.wait_for("wait_in_main", "raise --history")
        assert terminal.quit() == 0


def test_a_replay_keeps_the_recorded_mode_unless_told(room, tmp_path):
    path = tmp_path / "gil.ttop"
    top("attach", room, "--binary", "-o", path, "--mode", "exception", "-d", 0.05)
    done = top("replay", "--collapsed", "-o-", path)
    assert done.stdout == ""
    assert "exception" in done.stderr
    assert "wait_in_main" in top("replay", "--collapsed", "-o-", "--mode=wall", path).stdout


def test_live_with_a_format_writes_it_on_quit(room, tmp_path):
    with Terminal([PROGRAM, room, "--collapsed"], cwd=tmp_path) as terminal:
        terminal.wait_for("wait_in_main")
        assert terminal.quit() == 0
    assert "wait_in_main" in (tmp_path / f"collapsed_{room}.txt").read_text()


@pytest.mark.parametrize(
    ("flag", "page"), [("--flamegraph", "out"), ("--heatmap", "out/index.html")]
)
def test_browser(recording, script, tmp_path, flag, page):
    browser = script('#!/bin/sh\necho "$@" >part; mv part opened', "browser")
    browser.chmod(0o755)
    environment = {**os.environ, "BROWSER": f"{browser} --new-tab %s"}
    top("replay", flag, "-o", "out", "--browser", recording, cwd=tmp_path, env=environment)
    eventually((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text() == f"--new-tab {tmp_path / page}\n"


def test_the_summary_names_the_problem_and_honours_the_stall_threshold(script, tmp_path):
    program = script("""
        import asyncio, time
        async def main():
            for _ in range(5):
                time.sleep(0.06)
                await asyncio.sleep(0.02)
        asyncio.run(main())
    """)
    words = ["run", "--python", python(), "--collapsed", "--stall-threshold"]
    assert re.search(
        r"finding: .*program.py:4.*loop", top(*words, 20, program, cwd=tmp_path).stderr
    )
    assert "loop" not in top(*words, "1m", program, cwd=tmp_path).stderr


def test_dump_prints_each_thread_as_a_traceback(room):
    text = top("dump", room).stdout
    assert text.startswith(f"Process {room}, Python 3.13.")
    assert re.search(
        rf'^Thread {room} "MainThread": (idle|waiting).*\n.*, in <module>\n', text, re.M
    )
    line = WAITING_ROOM.read_text().splitlines().index("    sys.stdin.read()") + 1
    assert f'    File "{WAITING_ROOM}", line {line}, in wait_in_main\n' in text
    assert '"usher"' in text
    assert '"usher"' not in top("dump", "--main-thread", room).stdout
    assert "(CALL" in top("dump", "--opcodes", room).stdout


def test_dump_shows_tasks_and_their_tree(start, script):
    program = script("""
        import asyncio, sys
        def block():
            input("ready\\n")
        async def hog():
            block()
        async def parent():
            waiting = asyncio.create_task(asyncio.sleep(60), name="odd\\x1b[2J")
            await asyncio.gather(waiting, asyncio.create_task(hog(), name="hog"))
        async def main():
            asyncio.current_task().set_name("top")
            await asyncio.create_task(parent(), name="parent")
        asyncio.run(main())
    """)
    pid = start(program).pid
    dumped = dump(pid)
    tasks = {task["name"]: task for task in dumped["tasks"]}
    assert tasks["hog"]["waiters"] == tasks["odd\033[2J"]["waiters"] == [tasks["parent"]["id"]]
    assert tasks["parent"]["parent"] == tasks["top"]["id"]
    assert functions(tasks["hog"]) == ["hog", "block"]
    assert dumped["threads"][0]["task"] == tasks["hog"]["id"]

    def task_lines(*options):
        text = top("dump", *options, pid).stdout
        return re.findall(r"^ *Task .*", re.sub(r" for at least .*| \(sleep\)", "", text), re.M)

    running = ['Task "top": waiting', '    Task "parent": waiting', '        Task "hog": running']
    assert task_lines("--async-aware", "--async-mode", "running") == running
    assert set(task_lines("--async-aware")) == {*running, '        Task "odd\\x1b[2J": waiting'}
    assert 'Task "hog": running, awaited by "parent"' in task_lines()


def test_a_dump_shows_one_running_task_for_each_loop(start):
    pid = start(WORKLOADS / "tasks.py", 200).pid
    for dumped in (dump(pid) for _ in range(5)):
        running = {task["id"] for task in dumped["tasks"] if task["running"]}
        assert running <= {dumped["threads"][0]["task"]}


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(room):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, open("/dev/full", "w") as full:
        outcomes = [
            subprocess.run([PROGRAM, "dump", str(room)], stdout=out, stderr=subprocess.PIPE)
            for out in (closed, full)
        ]
    assert (outcomes[0].returncode, outcomes[0].stderr) == (0, b"")
    assert outcomes[1].returncode == 1
    assert b"No space left" in outcomes[1].stderr


@pytest.mark.parametrize("flag", ["--collapsed", "--binary"])
def test_messages_do_not_land_in_the_file_when_standard_error_is_closed(room, tmp_path, flag):
    words = [PROGRAM, "attach", "-d0.05", flag, "--compression=none", "-o", "out", str(room)]
    subprocess.run(["sh", "-c", 'exec "$@" 2>&-', "sh", *words], cwd=tmp_path, check=True)
    assert b"wait_in_main" in (tmp_path / "out").read_bytes()
    assert b"tachyon-top: " not in (tmp_path / "out").read_bytes()
