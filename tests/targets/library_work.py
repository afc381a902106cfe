"""Works the standard library. Prints each call that sys.setprofile sees, then goes on without."""

import argparse
import ast
import difflib
import fractions
import gc
import inspect
import json
import pprint
import sys
import textwrap

TEXT = inspect.getsource(textwrap.TextWrapper._wrap_chunks)


def work():
    lines = TEXT.splitlines()
    list(difflib.unified_diff(lines, lines[::2]))
    ast.dump(ast.parse(textwrap.dedent(TEXT)))
    json.dumps({"lines": [{"text": line} for line in lines]}, indent=1)
    pprint.pformat([line.split() for line in lines], width=30)
    sum(fractions.Fraction(1, n) for n in range(1, 100))
    argparse.ArgumentParser("x").format_help()


def name_of(frame):
    code = frame.f_code
    return code.co_filename.rpartition("/")[2] + ":" + getattr(code, "co_qualname", code.co_name)


def note(frame, event, _):
    if event == "call":
        calls.add((f"{name_of(frame.f_back)}:{frame.f_back.f_lineno}", name_of(frame)))


calls = set()
gc.disable()  # a collection may close a generator from any line
work()
sys.setprofile(note)
work()
sys.setprofile(None)
print(json.dumps(sorted(calls)), flush=True)
while True:
    work()
