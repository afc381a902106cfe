"""Seeds: this process's own /proc files, and small libraries that lie in memory as on disk."""

import subprocess
import sys
from pathlib import Path

folder = Path(sys.argv[1])
for name in ("self/stat", "self/status", "self/maps", "self/cmdline", "loadavg"):
    (folder / Path(name).name).write_bytes(Path("/proc", name).read_bytes()[:2000])
(folder / "version").write_text(sys.version)

source = b'char _PyRuntime[8] __attribute__((section(".PyRuntime"))) = "xdebugpy";'
for style in ("gnu", "sysv"):
    linking = f"-Wl,-N,--hash-style={style},--no-warn-rwx-segments"
    command = ["gcc", "-xc", "-", "-shared", "-nostdlib", linking, "-o", folder / f"{style}.so"]
    subprocess.run(command, input=source, check=True)
