"""Prints "number name cache_units" for each instruction of the interpreter that runs it."""

import dis
import opcode

names = getattr(dis, "_all_opname", opcode.opname)[:256]
families = getattr(opcode, "_specializations", {})
bases = {member: base for base, members in families.items() for member in members}
caches = getattr(opcode, "_inline_cache_entries", {})
if isinstance(caches, list):
    caches = dict(zip(opcode.opname, caches))

for number, name in enumerate(names):
    if not name.startswith("<"):
        base = bases.get(name, name.removeprefix("INSTRUMENTED_"))
        print(number, name, caches.get(base, 0))
