"""The manual and the completions keep up with the options and the keys."""

import json
import os
import re
import subprocess

import pytest
from harness import PROGRAM, ROOT, top
from processes import WAITING_ROOM, dump, need
from terminal import Terminal

COMMANDS = ["attach", "run", "dump", "replay"]
CHOICES = ["--capture", "--mode", "--async-mode", "--compression", "--sort"]


def options_in_help(*command):
    lines = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", top(*command, "--help").stdout, re.M)
    return {spelling for line in lines for spelling in line if spelling}


def choices_of(option):
    listed = re.search(r"choose (.*) \(", top("attach", option, "?", status=2).stderr)[1]
    return set(re.split(", | or ", listed))


def render(page):
    command = [need("mandoc"), "-Tascii", "-Owidth=200", ROOT / "man" / page]
    return re.sub(".\b", "", subprocess.check_output(command, text=True))


@pytest.fixture(scope="module")
def manual():
    return render("tachyon-top.1")


def section(manual, heading):
    return re.search(rf"^{heading}\n(.*?)^\S", manual, re.M | re.S)[1]


def test_the_manual_has_exactly_the_options(manual):
    text = section(manual, "OPTIONS")
    entries = re.findall(r"^ {5}(?:(-\w), )?(--[\w-]+)", text, re.M)
    assert {spelling for entry in entries for spelling in entry if spelling} == options_in_help()
    for option in CHOICES:
        entry = re.search(rf"^ {{5}}{option}\b.*?\n\n", text, re.M | re.S)[0]
        assert choices_of(option) <= set(re.findall(r"[\w-]+", entry))


def test_the_manual_has_every_key(manual):
    table = (ROOT / "tui" / "keymap.c").read_text()
    arrows = {"↑": "Up", "↓": "Down", "←": "Left", "→": "Right"}
    spellings = re.findall(r'^ +\[ACTION_\w+\] = .*?\}, "(.*?)",', table, re.M)
    keys = {arrows.get(key, key) for spelling in spellings for key in spelling.split()}
    for path in (ROOT / "src").rglob("*.c"):
        keys.update(re.findall(r"\.key = '(.)'", path.read_text()))
    assert len(keys) > 40
    entries = re.findall(
        r"^ {5}(\S+(?:, \S+)?)(?:  +[A-Z]|$)", section(manual, "THE LIVE VIEW"), re.M
    )
    assert {key for entry in entries for key in entry.split(", ")} >= keys


def test_the_manual_has_every_member_of_the_json(start):
    pid = start(WAITING_ROOM).pid
    dumped = dump(pid, "--opcodes")
    thread = dumped["threads"][0]
    stats = top("attach", "-d", 0.02, "-o", os.devnull, "--stats", "-", pid).stdout
    members = {*dumped, *thread, *thread["states"], *thread["frames"][0], *json.loads(stats)}
    text = section(render("tachyon-top.5"), "JSON OF THE COMMANDS")
    assert members <= set(re.findall(r"\w+", text))


def bash_offers(*words):
    program = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _tachyon_top "$1" "${@: -1}" "${@: -2:1}"
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", program, ROOT / "completions" / "tachyon-top.bash", PROGRAM, *words]
    return set(subprocess.check_output(command, text=True, cwd=ROOT).split())


def test_bash_completion():
    for command in COMMANDS:
        assert bash_offers(command, "-") == options_in_help(command)
    for option in CHOICES:
        assert bash_offers("attach", option, "") == choices_of(option)
    assert bash_offers("-d", "5", "--mode", "=", "c") == {"cpu"}
    assert bash_offers("-d", "5", "r") == {"run", "replay"}
    assert bash_offers("replay", "-o", "boots") == {"bootstrap"}
    assert bash_offers("run", "program.py", "--j") == set()
    assert "mkdir" in bash_offers("run", "--", "mkdi")


def test_zsh_completion(tmp_path):
    (tmp_path / ".zshrc").write_text(
        f"fpath=({ROOT}/completions $fpath); path=({PROGRAM.parent} $path); PS1='ready> '\n"
        "autoload compinit; compinit -u -D; bindkey -e; LISTMAX=999; unsetopt list_ambiguous\n"
    )
    lines = {f"{command} -": options_in_help(command) for command in COMMANDS}
    lines |= {f"attach {option} ": choices_of(option) for option in CHOICES}
    with Terminal([need("zsh"), "-d"], 160, 70, env={"ZDOTDIR": tmp_path}) as terminal:
        for line, expected in lines.items():
            terminal.wait_for(r"\Aready>\s*\Z")
            terminal.type(f"tachyon-top {line}\t")
            screen = terminal.wait_for(*(rf"(^| ){word}( |$)" for word in expected))
            if line.endswith("-"):
                assert set(re.findall(r"--\w[\w-]*", screen)) <= expected
            terminal.press("C-u", "C-l")
