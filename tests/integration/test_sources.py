"""Source that is shown is the source that ran: fingerprints, --with-source and coding lines."""

import json
import os
import re

import pytest
from composer import Composer, Frame, Run, convert
from harness import PROGRAM, python, top
from terminal import Terminal

TEXT = "import time\ndef nap():\n    time.sleep(0.1)  # as it ran\nnap()\n"
EDITED = TEXT.replace("as it ran", "as edited")


def record(folder, *options):
    program = folder / "app.py"
    program.write_text(TEXT)
    os.utime(program, (1e9, 1e9))
    top("run", "--python", python(), "--binary", *options, "-o", folder / "run.ttop", program)
    return program, folder / "run.ttop"


def shown(recording):
    """The text of each format that holds source."""
    heat = convert(recording, "--heatmap", recording.with_name("heat"))
    texts = [top("replay", flag, "-o-", recording).stdout for flag in ("--flamegraph", "--gecko")]
    return [*texts, "".join(page.read_text() for page in heat.iterdir())]


def test_an_edit_is_known_by_content_and_not_by_time(tmp_path):
    program, recording = record(tmp_path, "--compression", "none")
    assert b"as it ran" not in recording.read_bytes()
    program.write_text(TEXT)  # as a fresh checkout would
    for text in shown(recording):
        assert "as it ran" in text and '"mayDiffer":true' not in text

    program.write_text(EDITED)
    os.utime(program, (1e9, 1e9))
    for copy in recording, convert(recording, "--binary", tmp_path / "copy.ttop"):
        flame, gecko, heat = shown(copy)
        assert "as edited" not in flame + gecko + heat
        assert all("app.py has changed since it was sampled" in text for text in (flame, heat))
    with Terminal([PROGRAM, "replay", "--live", recording]) as terminal:
        terminal.wait_for("REPLAY")
        terminal.press("z", "/", "nap", "Enter")
        terminal.wait_for(r"nap +app\.py")
        terminal.press("o")
        terminal.wait_for("has changed since it was")
        assert terminal.quit() == 0


def test_with_source_needs_no_files(tmp_path):
    program, recording = record(tmp_path, "--with-source")
    program.unlink()
    assert all("as it ran" in text for text in shown(recording))
    bare = convert(recording, "--binary", tmp_path / "bare.ttop")
    assert not any("as it ran" in text for text in shown(bare))


def test_source_is_added_to_a_recording_afterwards(tmp_path):
    program, recording = record(tmp_path)
    whole = convert(recording, "--binary", tmp_path / "whole.ttop", "--with-source")
    program.write_text(EDITED)
    assert all("as it ran" in text for text in shown(whole))


def test_an_edit_before_the_first_sample_is_suspected(start, script, tmp_path):
    program = script("input('ready\\n')")
    target = start(program)
    os.utime(program, (4e9, 4e9))
    page = top("attach", "--flamegraph", "-o-", "-d", 0.05, target.pid).stdout
    assert re.search(r'program\.py","origin":"user","mayDiffer":true', page)


@pytest.mark.parametrize(
    ("coding", "word"),
    [("latin-1", "café"), ("shift_jis", "表\\n"), ("euc_jp", "表"), ("cp1252", "€"), ("nil", "a")],
)
def test_a_coding_line_is_heeded(tmp_path, coding, word):
    text = f"#!/usr/bin/python3\n# -*- coding: {coding} -*-\nname = '{word}'\n"
    file = tmp_path / "app.py"
    file.write_bytes(text.encode(coding.replace("nil", "ascii")))
    composer = Composer().segment({(100, ""): [Run(1, [Frame("f", file, 3)])]})
    profile = json.loads(top("replay", "--gecko", "-o-", composer.save(tmp_path / "x")).stdout)
    assert profile["shared"]["sources"]["content"] == [text]
