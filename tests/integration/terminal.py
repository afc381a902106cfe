"""Drives a program in a real terminal: a tmux server of its own, keys in, screens out.

with Terminal([PROGRAM, pid], cwd=tmp_path) as terminal:
    terminal.wait_for("Functions")
    terminal.press("3")
    screen = terminal.wait_for("MainThread", without="Error")
    assert terminal.quit() == 0
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import missing

PATIENCE_SECONDS = 30


def eventually(check, describe=lambda: "the condition never held"):
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = 0.005
    while not (result := check()):
        assert time.monotonic() < deadline, describe()
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


class Terminal:
    """Runs `command` under a shell that outlives it, so that what it leaves can be inspected."""

    def __init__(self, command, columns=80, rows=24, cwd=None, env=None):
        if not shutil.which("tmux"):
            missing("tmux")
        self.folder = Path(tempfile.mkdtemp(prefix="tmux"))
        settings = {"LC_ALL": "C.UTF-8", "TERM": "screen-256color", **(env or {})}
        folder = shlex.quote(str(self.folder))
        program = ["env", *(f"{name}={value}" for name, value in settings.items()), *command]
        launcher = ["sh", "-c", f'echo $$ >{folder}/pid; exec "$@"', "sh", *map(str, program)]
        script = self.folder / "script"
        script.write_text(
            f"trap : INT QUIT\n{shlex.join(launcher)}\n"
            f"echo $? >{folder}/ended; mv {folder}/ended {folder}/status; exec cat\n"
        )
        (self.folder / "conf").write_text("set -g status off\nset -s escape-time 0\n")
        size = ["-x", columns, "-y", rows]
        self.tmux("new-session", "-d", *size, "-c", cwd or self.folder, "sh", script)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # A program that a failed test leaves stuck must not outlive it.
        if not (self.folder / "status").exists() and self.show("pane_pid"):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(os.getpgid(self.pid), signal.SIGKILL)
        self.hang_up()
        shutil.rmtree(self.folder, ignore_errors=True)

    def tmux(self, *arguments, check=True):
        server = ["tmux", "-u", "-S", self.folder / "socket", "-f", self.folder / "conf"]
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"}
        environment.pop("NO_COLOR", None)
        environment["LC_ALL"] = "C.UTF-8"
        command = [*server, *map(str, arguments)]
        options = {"capture_output": True, "encoding": "utf-8", "timeout": PATIENCE_SECONDS}
        return subprocess.run(command, check=check, env=environment, **options).stdout

    def hang_up(self):
        """Closes the terminal under the program."""
        self.tmux("kill-server", check=False)

    @property
    def pid(self):
        path = self.folder / "pid"
        return int(eventually(lambda: path.exists() and path.read_text()))

    def press(self, *keys):
        """Keys by tmux's names: "q", "Enter", "Escape", "Down", "NPage", "C-z"."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text):
        self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in os.fsencode(text)))

    def click(self, row, column, button=0):
        """Rows and columns count from 0. Buttons 64 and 65 are the wheel."""
        codes = (button, 3) if button < 64 else (button,)
        reports = (b"\033[M" + bytes([32 + code, 33 + column, 33 + row]) for code in codes)
        self.type(os.fsdecode(b"".join(reports)))

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def show(self, variable):
        """One of tmux's facts about the pane, such as `alternate_on`."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}", check=False).strip()

    def wait_for(self, *patterns, without=None):
        """Returns the first screen that matches every regular expression, and not `without`."""

        def matching():
            screen = self.screen()
            if without and re.search(without, screen, re.MULTILINE):
                return None
            return all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns) and screen

        return eventually(matching, lambda: f"wanted {patterns}, not {without}:\n{self.screen()}")

    def wait_for_exit(self):
        """Returns the exit status."""
        path = self.folder / "status"
        eventually(path.exists, lambda: f"it did not exit:\n{self.screen()}")
        return int(path.read_text())

    def click_on(self, text):
        """Clicks the first place where the text stands."""
        lines = self.wait_for(re.escape(text)).splitlines()
        row = next(row for row, line in enumerate(lines) if text in line)
        self.click(row, lines[row].index(text))

    def quit(self):
        self.press("q")
        return self.wait_for_exit()
