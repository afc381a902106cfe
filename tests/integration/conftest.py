import signal
import subprocess
import textwrap

import pytest
from harness import SYSTEM, TARGETS, VERSIONS, python


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: needs an otherwise idle machine")
    # A background job or nohup ignores these, and all that we start would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(params=VERSIONS)
def version(request):
    """Runs the test once for each interpreter."""
    return request.param


@pytest.fixture
def start():
    """Starts a target and waits for its first line, kept as `.ready`. It is killed afterwards.

    `script` is a path, or the name of a file in tests/targets. `wrapper` is a command to put first.
    """
    started = []

    def start_target(script, *arguments, version=SYSTEM, wrapper=(), **options):
        command = [*wrapper, python(version), str(TARGETS / script), *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        target = subprocess.Popen(command, **{**pipes, **options})
        started.append(target)
        target.ready = target.stdout.readline()
        assert target.ready, f"{script} did not start"
        return target

    yield start_target
    for target in started:
        with target:
            target.kill()


@pytest.fixture
def script(tmp_path):
    """Writes a short program, indented as the test is, and returns its path."""

    def write(text, name="program.py"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write
