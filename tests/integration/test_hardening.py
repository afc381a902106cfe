"""The program is built with the usual hardening flags, and needs no Python."""

import subprocess

from harness import PLAIN_PROGRAM


def test_the_binary_is_hardened():
    command = ["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", PLAIN_PROGRAM]
    elf = subprocess.check_output(command, text=True)
    for mark in ("Flags: NOW PIE", "GNU_RELRO", "__stack_chk_fail"):
        assert mark in elf
    (stack,) = (line for line in elf.splitlines() if "GNU_STACK" in line)
    assert " RW " in stack
    assert "libpython" not in elf
