"""Runs a command under a seccomp filter that refuses bpf(2), as container runtimes do."""

import ctypes
import errno
import os
import platform
import struct
import sys

BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
PR_SET_SECCOMP, FILTER, FAIL, ALLOW = 22, 2, 0x50000, 0x7FFF0000

rules = [
    (LOAD_NUMBER, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, BPF),
    (RETURN, 0, 0, FAIL | errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
program = struct.pack("HP", len(rules), ctypes.addressof(code))
if ctypes.CDLL(None).prctl(PR_SET_SECCOMP, FILTER, program) != 0:
    sys.exit("cannot set the filter")
os.execv(sys.argv[1], sys.argv[1:])
