"""Small builds of the tests' library, with each kind of unwind table."""

import sys

from native_support import build_library

SMALL = ["-Wl,-z,noseparate-code", "-Wl,-z,norelro"]
build_library(f"{sys.argv[1]}/eh_frame", *SMALL, "-s")
build_library(f"{sys.argv[1]}/frame_pointers", *SMALL, "-s", "-fno-omit-frame-pointer")
build_library(f"{sys.argv[1]}/debug_frame", *SMALL, "-g1", "-fno-asynchronous-unwind-tables")
