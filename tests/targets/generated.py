"""Compiles, runs and frees functions in turn, so that their addresses are reused.

Function fN of file mN.py runs on line 3 and is called by step_N, which is never freed.
"""

import time

SOURCE = "def f{0}(now, end):\n{1}    while now() < end: pass\n"
steps = {}
for number in range(10, 40):
    exec(f"def step_{number}(function, *arguments): function(*arguments)", steps)

print("ready", flush=True)
while True:
    for number in range(10, 40):
        scope = {}
        exec(compile(SOURCE.format(number, "\n"), f"m{number}.py", "exec"), scope)
        function = scope.pop(f"f{number}")
        steps[f"step_{number}"](function, time.perf_counter, time.perf_counter() + 0.003)
        del function, scope
