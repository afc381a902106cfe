"""Calls COUNT distinct functions in turn.  Usage: functions.py [COUNT]"""

import sys

count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
scope = {}
for index in range(count):
    source = f"def function_{index}():\n    for _ in range(500):\n        pass\n"
    exec(compile(source, f"module_{index // 20}.py", "exec"), scope)
functions = [scope[f"function_{index}"] for index in range(count)]

print("ready", flush=True)
while True:
    for function in functions:
        function()
