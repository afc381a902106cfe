"""Usage: slot_probe.py PRINTER. Runs slot_printer.c on some of the standard library, and prints
the calls in it, those whose callable is known, and the code that would overrun its stack."""

import dis
import importlib.util
import struct
import subprocess
import sys

MODULES = ["asyncio.tasks", "asyncio.base_events", "contextlib", "dataclasses", "traceback"]
CALLS = [n for name, n in dis.opmap.items() if "CALL" in name and "INTRINSIC" not in name]

codes = [importlib.util.find_spec(name).loader.get_code(name) for name in MODULES + sys.argv[2:]]
for code in codes:
    codes.extend(it for it in code.co_consts if hasattr(it, "co_code"))
parts = [(code.co_code, getattr(code, "co_exceptiontable", b"")) for code in codes]
given = b"".join(struct.pack("<II", *map(len, part)) + b"".join(part) for part in parts)
printed = subprocess.check_output([sys.argv[1], str(sys.version_info.minor)], input=given)
rows = [tuple(map(int, line.split())) for line in printed.splitlines()]
print(sum(opcode in CALLS for code in codes for opcode in code.co_code[::2]))
print(sum(known for known, _ in rows))
print(sum(highest > code.co_stacksize for code, (_, highest) in zip(codes, rows)))
