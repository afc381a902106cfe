"""Code that tracing or the JIT has rewritten, or whose name or state could mislead."""

import os

import pytest
from harness import collapsed, tool
from processes import dump, family

TRACERS = {
    "settrace": "sys.settrace(tracer)",
    "instructions": "sys.monitoring.use_tool_id(1, 'test'); events = sys.monitoring.events; "
    "sys.monitoring.set_events(1, events.LINE | events.INSTRUCTION | events.CALL)",
}


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"])
@pytest.mark.parametrize("tracer", TRACERS)
def test_traced_code_is_read_whole(start, script, version, tracer):
    path = script(f"""
        import sys
        def leaf():
            if parked:
                input("ready\\n")
        def tracer(*_):
            return tracer
        parked, first = False, leaf
        for number in range(100):
            names = {{"following": first, f"pad{{number}}": 0}}
            call = "following(\\n*[])" if number % 3 == 0 else "following(\\n)"
            exec(compile(f"def f{{number}}():\\n    {{call}}\\n", "chain.py", "exec"), names)
            first = names[f"f{{number}}"]
        for _ in range(100):
            first()
        {TRACERS[tracer]}
        parked = True
        first()
    """)
    (thread,) = dump(start(path, version=version).pid, "--nonblocking", "--opcodes")["threads"]
    found = [(frame["function"], frame["line"]) for frame in thread["frames"]]
    assert found == [("<module>", 17), *((f"f{n}", 2) for n in range(99, -1, -1)), ("leaf", 4)]
    assert all("CALL" in it["opcode"] or "INSTRUMENTED" in it["opcode"] for it in thread["frames"])


@pytest.mark.parametrize("core", ["ctrace", "sysmon"])
def test_a_program_under_coverage_is_read_whole(script, tmp_path, core):
    path = script("""
        def callee(prompt):
            input(prompt)
        def caller():
            callee(
                "ready\\n",
            )
        caller()
    """)
    command = [tool("apps", "python"), "-m", "coverage", "run", path]
    with family(*command, cwd=tmp_path, env={**os.environ, "COVERAGE_CORE": core}) as target:
        assert target.stdout.readline() == "ready\n"
        stacks = collapsed(target.pid, "--nonblocking", seconds=0.1)
    expected = ("program.py:<module>:7", "program.py:caller:4", "program.py:callee:2")
    assert {stack[-3:] for stack in stacks} == {expected}


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_the_jits_code_has_no_line_unless_it_has_called_out(start, script, version, monkeypatch):
    monkeypatch.setenv("PYTHON_JIT", "1")
    path = script(f"""
        import time
        def heavy(x):
            {"x = x * 1.0001 + 1.0; x = x * 0.9999 - 1.0; " * 6}
            return x
        def work(x):
            for _ in range(50_000):
                x = heavy(x)
        work(1.0)
        print("ready", flush=True); time.sleep(0.1)  # its compiled code is first seen later
        while True:
            work(1.0)
            time.sleep(0.002)
    """)
    target = start(path, version=version)
    leaves = {stack[-1].split(":", 1)[-1] for stack in collapsed(target.pid, seconds=0.4)}
    assert {"heavy:0", "<module>:12"} <= leaves and "heavy:2" not in leaves


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.13", "3.15"])
def test_twin_code_beneath_an_unchanged_stack_is_never_misnamed(start, script, version):
    """The first lasts long enough to seem settled. Each is called by a step that bears its name."""
    path = script("""
        import time
        def inner(seconds): time.sleep(seconds)
        def middle(seconds): inner(seconds)
        steps = {}
        for number in range(10, 40):
            exec(f"def step_{number}(function, *arguments): function(*arguments)", steps)
        print("ready", flush=True)
        for turn in range(10**9):
            number, scope = 10 + turn % 30, {}
            exec(compile(f"def f{number}(call, s): call(s)", f"m{number}.py", "exec"), scope)
            steps[f"step_{number}"](scope.pop(f"f{number}"), middle, 0.001 if turn else 0.3)
            del scope
    """)
    stacks = collapsed(start(path, version=version).pid, "-r", "5k", seconds=0.5)
    calls = {(it[2].split(":")[1], it[3]) for it in stacks if ":inner:" in it[-1] and len(it) == 6}
    assert len(calls) >= 5
    assert all(
        name in (f"m{step[5:]}.py:f{step[5:]}:1", "<unreadable frame>") for step, name in calls
    )


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.15"])
def test_an_idle_pool_worker_is_not_handling_an_exception(start, script, version):
    path = script("""
        import time
        from concurrent.futures import ThreadPoolExecutor
        def handle():
            try:
                raise KeyError
            except KeyError:
                input("ready\\n")
        idle, busy = ThreadPoolExecutor(1, "idle"), ThreadPoolExecutor(1, "busy")
        idle.submit(int).result()
        time.sleep(0.05)
        busy.submit(handle).result()
    """)
    threads = dump(start(path, version=version).pid)["threads"]
    assert [it["name"] for it in threads if it["states"]["exception"]] == ["busy_0"]
