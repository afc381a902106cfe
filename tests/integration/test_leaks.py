"""Each leak is named, with what holds it, and its healthy twin is spared.

Growth takes ten seconds to show, so all the targets run side by side, once.
"""

import json
import re
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from harness import PROGRAM, TARGETS, parse_collapsed, python, top
from terminal import Terminal, eventually

SOURCE = (TARGETS / "leaks.py").read_text().splitlines()
GAINED = r" has gained [\d,]+ str, [\d.]+ MB"
LEAKS = {
    "module_dict": ("3.9", r"leaks\.SEEN \(dict\)" + GAINED),
    "attribute_list": ("3.14t", r"leaks\.cache\._entries \(list\)" + GAINED),
    "render": ("3.11", r"leaks\.render \(functools\._lru_cache_wrapper\)" + GAINED),
    "log_handler": ("3.12", r"logging\.root\.handlers\[\*\]\.buffer \(list\)" + GAINED),
    "task_results": ("3.15", r"leaks\.FINISHED \(list\)" + GAINED),
    "malloc": ("3.13", r"MB more lies outside Python's objects"),
    "cycles": ("3.10", r"uncollected cycles or references in C code have gained [\d,]+ str"),
    "sockets": ("3.14", r"^Open descriptors grow by 1\d/s.* are sockets to 127\.0\.0\.1:{ready}\."),
    "django": ("apps", r"leaky_site\.AUDIT \(list\) has gained [\d,]+ bytes objects, [\d.]+ MB"),
}
LOOK_ALIKES = ["warm_up", "levels_off", "sawtooth", "temporaries"]


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE, 1) if line.endswith(f"# {comment}"))


def request_until(port, done):
    while not done.wait(0.04):
        urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=30).close()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By kind and health: what the target first printed, and its recording and findings."""
    folder = tmp_path_factory.mktemp("leaks")
    cases = [(kind, health) for kind in LEAKS for health in ("faulty", "healthy")]
    cases += [(kind, "healthy") for kind in LOOK_ALIKES]

    def record(case):
        kind, health = case
        target, recording = targets[case], folder / f"{kind}-{health}.ttop"
        done = top("attach", "--binary", "-o", recording, "-r5", "-d14", "--stats=-", target.pid)
        found = json.loads(done.stdout)["findings"]
        return SimpleNamespace(ready=target.ready, recording=recording, found=about_leaks(found))

    with ExitStack() as stack:
        targets, done = {}, threading.Event()
        for kind, health in cases:
            script = TARGETS / ("leaky_site.py" if kind == "django" else "leaks.py")
            command = [python(LEAKS.get(kind, ["system"])[0]), script, kind, health]
            target = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            stack.callback(stack.enter_context(target).kill)
            targets[kind, health] = target
        pool = stack.enter_context(ThreadPoolExecutor(len(cases) + 2))
        stack.callback(done.set)
        for (kind, _), target in targets.items():
            target.ready = target.stdout.readline().strip()
            if kind == "django":
                pool.submit(request_until, target.ready, done)
        return dict(zip(cases, pool.map(record, cases), strict=True))


def about_leaks(found):
    return [sentence for sentence in found if re.match("Memory|Open descriptors", sentence)]


def needs_page_faults(run):
    heap = json.loads(top("replay", "--heap", "--stats=-", "-o/dev/null", run.recording).stdout)
    if "error" in heap["heaps"][0]["lines"]:
        assert "takes Linux 5.15 and root" in heap["heaps"][0]["lines"]["error"]
        pytest.skip("page faults cannot be followed here")
    return heap["heaps"][0]


@pytest.mark.alone
@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_named_and_its_twin_is_spared(runs, kind):
    leak = runs[kind, "faulty"]
    assert len(leak.found) == 1
    assert re.search(LEAKS[kind][1].format(ready=leak.ready), leak.found[0]), leak.found
    assert runs[kind, "healthy"].found == []


@pytest.mark.alone
@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_what_only_looks_like_a_leak_is_spared(runs, kind):
    assert runs[kind, "healthy"].found == []


@pytest.mark.alone
def test_a_steady_process_gets_no_census(runs):
    recording = runs["module_dict", "healthy"].recording
    done = top("replay", "--heap", "--stats=-", "-o/dev/null", recording)
    assert json.loads(done.stdout)["heaps"] == []
    assert "no census" in done.stderr


@pytest.mark.alone
def test_a_recording_keeps_the_finding_and_the_view(runs):
    run = runs["module_dict", "faulty"]
    stats = json.loads(top("replay", "--stats=-", "-o/dev/null", run.recording).stdout)
    assert about_leaks(stats["findings"]) == run.found
    rate = float(re.match(r"Memory grows ([\d.]+) MB/s", run.found[0])[1])
    assert rate == pytest.approx(40_000 * 50 / 2**20, rel=0.15)
    with Terminal([PROGRAM, "replay", "--live", run.recording]) as screen:
        screen.wait_for(r"Mem \d+ MB", r"Memory grows")
        screen.press("9")
        screen.wait_for(
            r"NAME *\n.* MB +\+[\d.]+ MB +[\d,]+ +\+[\d,]+ leaks\.SEEN \(dict\)", "grows"
        )
        screen.press("Right")
        screen.wait_for(r"NAME *\n.* \+[\d,]+ str *\n", "Outside objects")
        screen.press("6")
        screen.wait_for(r"MEM .* FDS", r" \d+ MB ")


@pytest.mark.alone
@pytest.mark.parametrize("kind", [kind for kind in LEAKS if kind not in ("sockets", "django")])
def test_new_pages_are_charged_to_the_line_that_keeps_them(runs, kind):
    run = runs[kind, "faulty"]
    lines = needs_page_faults(run)["lines"]
    line = line_of("mallocs" if kind == "malloc" else "touches")
    assert (lines["lines"][0]["file"], lines["lines"][0]["line"]) == (
        str(TARGETS / "leaks.py"),
        line,
    )
    assert lines["lines"][0]["bytes"] == pytest.approx(2_000_000 * lines["elapsed_s"], rel=0.3)
    assert f"(leaks.py:{line})" in run.found[0]


@pytest.mark.alone
def test_lines_are_written_in_bytes(runs):
    run = runs["module_dict", "faulty"]
    total = needs_page_faults(run)["lines"]["bytes"]
    text = top("replay", "--heap-lines", "--collapsed", "-o-", run.recording).stdout
    stacks = parse_collapsed(text)
    assert stacks.total() == total
    assert [part.split(":")[1] for part in stacks.most_common(1)[0][0][1:]] == [
        "<module>",
        "module_dict",
        "body",
    ]


def test_the_view_takes_a_census_and_shows_the_kernels_figures(start):
    target = start("heap_zoo.py")
    with Terminal([PROGRAM, target.pid]) as screen:
        screen.wait_for(r"Mem \d+ MB", r"fds 3\b")
        screen.press("9")
        text = screen.wait_for(r"160,0\d\d +heap_zoo\.MANY \(list\)", r"Read 100\.0%")
        with open(f"/proc/{target.pid}/status") as status:
            resident = int(re.search(r"VmRSS:\s+(\d+)", status.read())[1]) / 1024
        assert int(re.search(r"Resident (\d+) MB", text)[1]) == pytest.approx(resident, abs=1)
        screen.press("Left")
        eventually(lambda: re.search(r"\d +pipes", screen.screen()), screen.screen)
