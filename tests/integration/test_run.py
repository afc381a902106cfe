"""`run`: the program behaves as it would without us."""

import json
import os
import resource
import signal
import subprocess
import time

import pytest
from harness import PLAIN_PROGRAM, PROGRAM, parse_collapsed, python, top
from processes import children, family, function_names, state, tell
from terminal import Terminal, eventually

NAP = """
    import time
    def nap():
        time.sleep(0.25)
    nap()
"""


@pytest.fixture(autouse=True)
def system_python_first(monkeypatch):
    monkeypatch.setenv("PATH", f"/usr/bin:{os.environ['PATH']}")


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "stacks.txt"


def run_words(profile, *words):
    return ["run", "--collapsed", "-o", profile, *words]


def sampled(profile):
    return function_names(parse_collapsed(profile.read_text()))


def test_every_version_is_sampled_from_its_start(script, profile, version):
    top(*run_words(profile, "--python", python(version), script(NAP)))
    assert "nap" in sampled(profile)


@pytest.mark.alone
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; :', "sh"]])
def test_sampling_begins_before_the_first_line(script, profile, wrapper):
    words = run_words(profile, "-r", "5k", "--", *wrapper, python(), script("pass"))

    def sees_start_up():
        profile.write_text("")
        subprocess.run([PLAIN_PROGRAM, *words], capture_output=True, timeout=60)
        return "_find_and_load" in sampled(profile)

    # The program does not wait for us, and lives about 10 ms: too short for a sanitized build.
    assert sum(sees_start_up() for _ in range(7)) >= 5


@pytest.mark.parametrize(
    "words",
    [
        ["program.py"],
        ["--", "program.py"],
        ["-m", "program"],
        ["-m", "--native", "program"],
        ["--", "python3", "program.py"],
        ["--", "sh", "-c", 'python3 -c pass; python3 program.py "$@"; :', "sh"],
        ["--", "env", "python3", "-m", "program"],
    ],
)
def test_arguments_reach_the_program(script, profile, tmp_path, words):
    script(NAP + "    import json, sys; print(json.dumps(sys.argv[1:]))")
    arguments = ["--help", "-d", "", "two words", "--", "-o"]
    done = top(*run_words(profile, *words, *arguments), cwd=tmp_path)
    assert json.loads(done.stdout) == arguments
    assert "nap" in sampled(profile)


def test_the_program_inherits_what_it_would_without_us(script, profile):
    program = script("""
        import os, resource, sys
        print(sys.stdin.read(), os.environ["MARK"], os.getcwd(), os.getpgrp(), os.nice(0))
        print(sorted(os.listdir("/proc/self/fd")), os.sched_getaffinity(0))
        print(resource.getrlimit(resource.RLIMIT_NOFILE))
        print([line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn"))])
        sys.exit("to standard error")
    """)

    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))

    options = {"input": "typed", "env": {**os.environ, "MARK": "set"}, "preexec_fn": prepare}
    alone = subprocess.run([python(), program], capture_output=True, text=True, **options)
    under_us = top(
        *run_words(profile, "--python", python(), program), status=1, stdin=None, **options
    )
    assert under_us.stdout == alone.stdout
    assert under_us.stderr.startswith(alone.stderr)


@pytest.mark.parametrize("capture", ["auto", "stop"])
@pytest.mark.parametrize(
    ("ending", "status"), [("exit(7)", 7), ("import os; os.kill(os.getpid(), 15)", -15)]
)
def test_its_failure_is_ours_and_the_profile_is_written(script, profile, capture, ending, status):
    program = script(f"{NAP}    sum(range(10**6)); {ending}")
    top(*run_words(profile, "--capture", capture, program), status=status)
    assert "nap" in sampled(profile)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(script, profile, send):
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1]
    program = script(f"""
        import signal
        awaited = {[*map(int, numbers), int(signal.SIGWINCH)]}
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        print("ready", flush=True)
        while True:
            print(int(signal.sigwait(awaited)), flush=True)
    """)
    with family(PROGRAM, *run_words(profile, program)) as profiler:
        profiler.stdout.readline()
        for number in numbers:
            send(profiler.pid, number)
            assert int(profiler.stdout.readline()) == number
            profiler.send_signal(signal.SIGWINCH)  # it would come after a second copy
            assert int(profiler.stdout.readline()) == signal.SIGWINCH


def test_the_program_outlives_us(script, profile):
    program = script("input('ready\\n'); print('still here')")
    with family(PROGRAM, *run_words(profile, program)) as profiler:
        profiler.stdout.readline()
        profiler.kill()
        profiler.wait()
        tell(profiler)
        assert profiler.stdout.read() == "still here\n"


def test_suspending_us_releases_a_traced_program(script, profile):
    program = script("print('ready', flush=True)\nwhile True: pass")
    command = [PROGRAM, *run_words(profile, "--blocking", program)]
    with family(*command, start_new_session=False, process_group=0) as profiler:
        profiler.stdout.readline()
        pid = children(profiler.pid)[0]
        profiler.send_signal(signal.SIGTSTP)
        eventually(lambda: state(profiler.pid) == "T")
        assert state(pid) == "R"
        profiler.send_signal(signal.SIGCONT)
        profiler.terminate()
        assert profiler.wait(30) == -signal.SIGTERM


@pytest.mark.parametrize("wrapper", [[], ["--", "sh", "-c", 'python3 "$0"; :']])
def test_when_the_time_is_up_the_program_is_ended(script, profile, wrapper):
    """Anything that lived on would hold the pipes open."""
    program = script("import time; time.sleep(100)")
    assert "the program was ended" in top(*run_words(profile, "-d", 0.1, *wrapper, program)).stderr


@pytest.mark.parametrize("wrapper", [[], ["--", "sh", "-c", 'python3 "$0"; :']])
@pytest.mark.parametrize("interrupt", [False, True])
def test_a_slow_shutdown_is_waited_for_until_ctrl_c(script, profile, tmp_path, wrapper, interrupt):
    program = script("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print(os.getpid(), flush=True)
        signal.sigwait([signal.SIGTERM])
        input()
        open("saved", "w")
    """)
    words = run_words(profile, "-d", 0.4, *wrapper, program)
    # Blocked from the start, in case the time is up before the program's first line.
    options = {"preexec_fn": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])}
    with family(PROGRAM, *words, cwd=tmp_path, stderr=subprocess.PIPE, **options) as profiler:
        assert "waiting up to 30 s for process" in profiler.stderr.readline()
        if interrupt:
            profiler.send_signal(signal.SIGINT)
            profiler.wait(20)
        elif not wrapper:
            with pytest.raises(subprocess.TimeoutExpired):
                profiler.wait(2)
        errors = profiler.communicate("\n", timeout=20)[1]
    assert profiler.returncode == 0
    assert ("was killed" in errors, (tmp_path / "saved").exists()) == (interrupt, not interrupt)


def test_a_program_that_never_ends_is_killed_after_30_s_and_we_say_so(script, profile):
    program = script("import time; time.sleep(999)")
    options = {"preexec_fn": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])}
    began = time.monotonic()
    errors = top(*run_words(profile, "-d", 0.4, program), **options).stderr
    assert time.monotonic() - began > 30
    assert "was killed" in errors and "30 s after SIGTERM" in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.py"], "cannot read the script absent.py: No such file"),
        (["/usr/bin/python3", "program.py"], "is a program, not a script: put -- before it"),
        (["--python", "absent", "program.py"], "cannot run absent: No such file"),
        (["--", "absent"], "cannot run absent: No such file"),
        (["-o", "absent/file", "program.py"], "cannot write absent/file"),
        (["--stats", "absent/file", "program.py"], "cannot write absent/file"),
        (["--diff-flamegraph", "absent.ttop", "program.py"], "cannot use the baseline"),
        (["-o", "out", "--stats", "./out", "program.py"], "would replace the profile"),
        (["--heatmap", "-o", "out/", "--stats", "out", "program.py"], "would replace the profile"),
        (["-o", "program.py", "program.py"], "program.py is an input"),
        (["--stats", "./program.py", "program.py"], "program.py is an input"),
        (["--live", "program.py"], "--live needs a terminal"),
        (["--", "true"], "true was not seen to run Python"),
    ],
)
def test_what_cannot_work_is_reported_before_the_program_runs(script, tmp_path, words, message):
    program = script("open('ran', 'w')")
    (line,) = top("run", *words, status=1, cwd=tmp_path).stderr.splitlines()
    assert message in line
    assert list(tmp_path.iterdir()) == [program]


def test_a_python_that_we_cannot_read_still_runs_to_its_end(script, profile):
    program = script(NAP + "    print('finished')")
    done = top(*run_words(profile, "--python", python("3.8"), program), status=1)
    assert done.stdout == "finished\n"
    assert "runs Python 3.8." in done.stderr
    assert not profile.exists()


@pytest.mark.parametrize(("answer", "status"), [("exit(3)", 3), ("time.sleep(600)", 0)])
def test_live_keeps_the_programs_output_for_afterwards(script, tmp_path, profile, answer, status):
    program = script(f"""
        import os, sys, time
        def chatter():
            print("x" * 200_000, "\\nfirst on stdout")
            print("then on stderr", file=sys.stderr)
            while not os.path.exists("go"):
                time.sleep(0.01)
        chatter()
        {answer}
    """)
    command = [PROGRAM, *run_words(profile, "--live", program)]
    with Terminal(command, cwd=tmp_path, env={"TMPDIR": tmp_path}, columns=200) as terminal:
        terminal.wait_for("chatter", without="on stdout|on stderr")
        (tmp_path / "go").touch()
        if status:
            terminal.wait_for("exited")
        assert terminal.quit() == status
        terminal.wait_for("^first on stdout\nthen on stderr$")
    assert "chatter" in sampled(profile)
    assert not list(tmp_path.glob("tachyon-top-*"))
