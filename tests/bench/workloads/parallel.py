"""Runs generators.py in several threads at once. Usage: parallel.py COUNT"""

import sys
import threading
from pathlib import Path

path = Path(__file__).with_name("generators.py")
code = compile(path.read_text(), str(path), "exec")
for _ in range(int(sys.argv[1])):
    threading.Thread(target=exec, args=(code, {}), daemon=True).start()
sys.stdin.read()
