"""Where an export goes, and what happens when it cannot."""

import gzip
import os
import resource
import stat
import subprocess

import pytest
from harness import PROGRAM, top
from pseudoterminal import Pseudoterminal
from recordings import FORMAT_1, FORMATS, flags

EXPECTED = FORMAT_1.with_suffix(".txt")


def convert(output, format_name="collapsed", **options):
    return top("replay", *flags(format_name), "-o", output, FORMAT_1, **options)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("format_name,ending", [("collapsed", ".txt"), ("heatmap", "")])
def test_a_default_name_never_overwrites(format_name, ending, tmp_path):
    said = [top("replay", f"--{format_name}", FORMAT_1, cwd=tmp_path).stderr for _ in range(3)]
    stem = names(tmp_path)[0].removesuffix(ending)
    assert stem.removeprefix(f"{format_name}_").isdigit()
    assert names(tmp_path) == [f"{stem}{number}{ending}" for number in ("", "_2", "_3")]
    assert f"{stem}_3{ending}" in said[2]


@pytest.mark.parametrize("slash", ["", "/"])
def test_a_folder_takes_the_default_name(slash, tmp_path):
    convert(f"{tmp_path}{slash}")
    (path,) = tmp_path.iterdir()
    assert path.name.startswith("collapsed_")
    assert path.read_text() == EXPECTED.read_text()


def test_a_name_that_ends_in_gz_is_gzipped_once(tmp_path):
    convert(tmp_path / "a.txt.gz")
    assert gzip.decompress((tmp_path / "a.txt.gz").read_bytes()) == EXPECTED.read_bytes()
    convert(tmp_path / "a.pb.gz", "pprof")
    convert(tmp_path / "a.pb", "pprof")
    assert (tmp_path / "a.pb.gz").read_bytes() == (tmp_path / "a.pb").read_bytes()
    assert b"crunch_numbers" in gzip.decompress((tmp_path / "a.pb").read_bytes())


def test_a_named_file_is_replaced_and_stays_private(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(0o600)
    convert(path)
    assert path.read_text() == EXPECTED.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert names(tmp_path) == ["out"]


def test_symbolic_links_are_followed(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "first").symlink_to("folder/second")
    (tmp_path / "folder" / "second").symlink_to("file")
    for _ in "dangling", "existing":
        convert(tmp_path / "first")
        assert (tmp_path / "first").is_symlink()
        assert (tmp_path / "folder" / "file").read_text() == EXPECTED.read_text()


def test_pipes_and_devices_are_written_in_place(tmp_path):
    assert convert("-").stdout == convert("/dev/stdout").stdout == EXPECTED.read_text()
    convert("/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    os.mkfifo(tmp_path / "fifo")
    with subprocess.Popen(["cat", tmp_path / "fifo"], stdout=subprocess.PIPE, text=True) as reader:
        convert(tmp_path / "fifo")
        assert reader.stdout.read() == EXPECTED.read_text()
    assert (tmp_path / "fifo").is_fifo()


def test_dev_stdout_adds_to_the_file_that_it_stands_for(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with open(tmp_path / "log", "a") as log:
        command = [PROGRAM, "replay", "--collapsed", "-o", "/dev/stdout", FORMAT_1]
        subprocess.run(command, stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "earlier\n" + EXPECTED.read_text()


@pytest.mark.parametrize("format_name", sorted(set(FORMATS) - {"heatmap"}))
def test_a_closed_pipe_ends_quietly_and_a_full_device_does_not(format_name):
    reading, writing = os.pipe()
    os.close(reading)
    command = [PROGRAM, "replay", *flags(format_name), "-o-", FORMAT_1]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=True)
    os.close(writing)
    assert "pipe" not in done.stderr
    assert "No space left on device" in convert("/dev/full", format_name, status=1).stderr


@pytest.mark.parametrize("format_name", ["binary", "perfetto", "pprof"])
def test_binary_goes_into_a_pipe_but_not_to_a_terminal(format_name, tmp_path):
    convert(tmp_path / "out", format_name)
    assert convert("-", format_name, text=False).stdout == (tmp_path / "out").read_bytes()
    for output in "-", "/dev/tty":
        with Pseudoterminal(
            PROGRAM, "replay", f"--{format_name}", "-o", output, FORMAT_1
        ) as screen:
            screen.wait_for("is not written to a terminal")
            assert screen.process.wait() == 1


@pytest.mark.parametrize("format_name", ["collapsed", "binary", "heatmap"])
@pytest.mark.parametrize(
    "path,cause",
    [
        ("absent/out", "No such file or directory"),
        ("program.py/out", "Not a directory"),
        ("/proc/out", "/proc/out"),
        ("x" * 300, "File name too long"),
        ("loop", "Too many levels of symbolic links"),
    ],
    ids=lambda text: text[:12],
)
def test_an_unwritable_path_is_reported_before_the_run(format_name, path, cause, script, tmp_path):
    program = script("open('started', 'w').close()")
    (tmp_path / "loop").symlink_to("loop")
    done = top("run", f"--{format_name}", "-o", path, program, status=1, cwd=tmp_path)
    assert "cannot write" in done.stderr
    assert cause in done.stderr
    assert names(tmp_path) == ["loop", "program.py"]


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_failed_export_harms_nothing(format_name, tmp_path):
    precious = tmp_path / "old" / "index.html"
    precious.parent.mkdir()
    precious.write_text("precious")
    for output in tmp_path / "new", precious.parent if format_name == "heatmap" else precious:
        done = convert(output, format_name, status=1, preexec_fn=limit_file_size)
        assert "File too large" in done.stderr
        assert sorted(tmp_path.rglob("*")) == [precious.parent, precious]
        assert precious.read_text() == "precious"


def test_a_failed_attach_leaves_an_earlier_recording(tmp_path):
    (tmp_path / "out").write_text("precious")
    top("attach", "--binary", "-o", tmp_path / "out", 2**22 - 1, status=1)
    assert (tmp_path / "out").read_text() == "precious"


def test_a_folder_keeps_its_other_files(tmp_path):
    folder = tmp_path / "pages"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    (tmp_path / "outside").write_text("mine too")
    (folder / "index.html").symlink_to(tmp_path / "outside")
    convert(f"{folder}/", "heatmap")
    convert(tmp_path / "fresh", "heatmap")
    assert names(folder) == sorted([*names(tmp_path / "fresh"), "notes.txt"])
    assert (folder / "index.html").read_text() == (tmp_path / "fresh" / "index.html").read_text()
    assert (folder / "notes.txt").read_text() == "mine"
    assert (tmp_path / "outside").read_text() == "mine too"
    assert "Not a directory" in convert(tmp_path / "outside", "heatmap", status=1).stderr
    assert "is a folder" in convert("-", "heatmap", status=1).stderr
