"""A program on a bare terminal, which unlike one in tmux can be left unread or hung up."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import threading
import time


class Pseudoterminal:
    def __init__(self, *command, **options):
        self.output = bytearray()
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"},
            **{"stdin": slave, "stdout": slave, "stderr": slave, **options},
        )
        self._path = os.ttyname(slave)
        os.close(slave)
        self.resume_reading()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def _read(self):
        while self._reading:
            if select.select([self._master], [], [], 0.1)[0]:
                try:
                    self.output += os.read(self._master, 65536)
                except OSError:  # the program has closed its side
                    return

    def resume_reading(self):
        self._reading = True
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def stop_reading(self):
        self._reading = False
        self._reader.join()

    def stall(self):
        """Stops reading, with the terminal's buffer full: the program's next write waits."""
        self.stop_reading()
        slave = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
        with open(slave, "wb", buffering=0) as terminal:
            while terminal.write(bytes(1024)):
                time.sleep(0.001)  # the kernel moves bytes on to a second buffer

    def hang_up(self):
        self.stop_reading()
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def type(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def redraw(self, timeout_s=20):
        """Types Ctrl-L and waits for the screen to be cleared: all typed before has been drawn."""
        start = len(self.output)
        self.type("\f")
        deadline = time.monotonic() + timeout_s
        while self.output.find(b"\033[2J", start) < 0:
            assert time.monotonic() < deadline, f"no redraw after {bytes(self.output[-2000:])!r}"
            time.sleep(0.0005)

    def wait_for(self, text, timeout_s=20):
        deadline = time.monotonic() + timeout_s
        while text.encode() not in self.output:
            assert time.monotonic() < deadline, f"no {text!r} in {bytes(self.output[-2000:])!r}"
            time.sleep(0.01)
