"""Seeds: the kernel's tables with a socket of our own in each, and a lock with a waiter."""

import socket
import sys
from pathlib import Path

folder = Path(sys.argv[1])
with socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX) as local:
    local.bind("")
    for name in ("tcp", "unix"):
        (folder / name).write_bytes(Path("/proc/self/net", name).read_bytes()[:1000])
(folder / "locks").write_text(
    "1: FLOCK  ADVISORY  WRITE 1 fd:01:977 0 EOF\n1: -> FLOCK  ADVISORY  WRITE 2 fd:01:977 0 EOF\n"
)
