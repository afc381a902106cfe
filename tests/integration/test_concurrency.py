"""All of our threads at work at once, for ThreadSanitizer above all."""

import pytest
from harness import PROGRAM, parse_collapsed, top
from soak import EXPORTS, VIEWS, export
from terminal import Terminal


@pytest.mark.parametrize("capture", ["auto", "passive", "stop"])
def test_viewing_recording_and_exporting_a_changing_program(start, tmp_path, capture):
    target = start("endless.py")
    options = ["--capture", capture, "--subprocesses", "--binary", "-o", "run.ttop"]
    with Terminal([PROGRAM, *options, target.pid], 120, 40, tmp_path) as terminal:
        terminal.wait_for(r"step_\d+")
        for key in EXPORTS:
            terminal.press(*VIEWS, "4", ">")
            terminal.wait_for("job")
            export(terminal, tmp_path, key)
        assert terminal.quit() == 0
    stacks = parse_collapsed(top("replay", "--collapsed", "-o-", tmp_path / "run.ttop").stdout)
    assert any(":step_" in stack[-1] for stack in stacks)
