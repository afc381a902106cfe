"""Lets pip and uv build from source (PEP 517). The wheel needs this machine's shared libraries."""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from archives import SOURCE, write_wheel


class UnsupportedOperation(Exception):
    """PEP 517 gives the name."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("`make dist` makes the tarball, which pip can install")


def compile_in(folder: str) -> None:
    if not (SOURCE / "configure").exists():
        subprocess.run(["autoreconf", "-fi"], cwd=SOURCE, check=True)
    options = ["--quiet", "--disable-dependency-tracking", "CFLAGS=" + os.getenv("CFLAGS", "-O2")]
    subprocess.run([str(SOURCE / "configure"), *options], cwd=folder, check=True)
    subprocess.run(["make", "-s", f"-j{os.cpu_count() or 1}"], cwd=folder, check=True)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        try:
            compile_in(folder)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"{error}\nSee 'Building by hand' in README for what the build needs.")
        program = Path(folder, "tachyon-top")
        version = subprocess.check_output([program, "--version"], text=True).split()[1]
        platforms = [f"linux_{platform.machine()}"]
        return write_wheel(Path(wheel_directory), program, b"", version, platforms)
