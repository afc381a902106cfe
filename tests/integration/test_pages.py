"""--flamegraph, --diff-flamegraph and --heatmap, in Chromium."""

import re

import pytest
from browser import chromium
from composer import (
    BUSY,
    HOSTILE,
    IDLE,
    IN_LOOP,
    Composer,
    Frame,
    Run,
    convert,
    function_totals,
    replay_collapsed,
    service,
)
from harness import TARGETS, top
from terminal import eventually

WORK = [Frame("work", "/srv/app.py", 3)]
ALL_TASKS = "--async-aware", "--async-mode", "all"


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    assert shared_browser.errors() == []


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return service(tmp_path_factory.mktemp("pages"))


@pytest.fixture
def flame(browser, tmp_path):
    def open_flame(recording, *options, state="idle=1"):
        browser.open(convert(recording, "--flamegraph", tmp_path / "flame.html", *options), state)

    return open_flame


@pytest.fixture
def diff(browser, tmp_path):
    def open_diff(baseline, recording):
        top("replay", "--diff-flamegraph", baseline, "-o", tmp_path / "diff.html", recording)
        browser.open(tmp_path / "diff.html")

    return open_diff


@pytest.fixture
def heatmap(browser, tmp_path):
    def open_heatmap(recording, *options, state="idle=1"):
        browser.open(
            convert(recording, "--heatmap", tmp_path / "heat", *options) / "index.html", state
        )

    return open_heatmap


def one_thread(path, *runs):
    return Composer().segment({(100, "MainThread"): runs}).save(path)


def row_of_frames(browser, depth):
    """{label: its percentage of the graph's width}"""
    width = browser.evaluate("document.getElementById('graph').clientWidth")
    frames = browser.each(".frame", "[item.offsetTop, item.textContent, item.offsetWidth]")
    return {text: round(100 * px / width) for y, text, px in frames if y == 20 * depth}


def tooltip(browser, label):
    browser.hover(".frame", label)
    return browser.text("#tooltip")


def search(browser, text):
    browser.find("#search").clear()
    browser.find("#search").send_keys(text)
    return browser.text("#matches")


def test_widths_and_figures(browser, flame, recording):
    flame(recording)
    assert {"PID 100", "2 processes", "675 samples"} < set(browser.texts("#facts li"))
    assert row_of_frames(browser, 1) == {"<module>": 48, "work": 44, HOSTILE: 7}
    assert "44.4% · 300 ms · 300 samples · self 20.7%" in tooltip(browser, "run_forever")
    assert browser.rows("#hottest")[:3] == [
        ["run_forever base_events.py", "20.7%", "44.4%"],
        ["<GC> ", "17.8%", "17.8%"],
        ["work util.py", "17.5%", "44.4%"],
    ]


def test_zoom(browser, flame, recording):
    flame(recording)
    browser.click(".frame", "run_forever")
    assert row_of_frames(browser, 1) == {"<module>": 100}
    assert row_of_frames(browser, 3) == {"flush": 37, "handle": 17}
    browser.click("#reset")
    assert row_of_frames(browser, 2)["run_forever"] == 44


def test_search_counts_a_stack_once(browser, flame, recording):
    flame(recording)
    assert search(browser, "WORK") == "44.4% · 300 samples"
    assert search(browser, "two/util") == "2.2% · 15 samples"
    assert search(browser, "(") == "No match"
    assert search(browser, "parse") == "11.1% · 75 samples"
    assert browser.texts(".frame.match") == ["parse", "parse"]
    browser.click("#hottest tr", "flush")
    assert browser.text("#matches") == "16.3% · 110 samples"


def test_invert(browser, flame, recording):
    flame(recording)
    browser.click("#invert")
    browser.click(".frame", "parse")
    assert row_of_frames(browser, 2) == {"handle": 67, "<module>": 33}
    assert "11.1% · 75 ms · 75 samples" in tooltip(browser, "parse")


def test_choice_of_thread_and_process(browser, flame, recording):
    flame(recording)
    browser.click("#thread option", "worker (100/101)")
    assert row_of_frames(browser, 1) == {"work": 100}
    assert row_of_frames(browser, 2)["<GC>"] == 40
    browser.click("#thread option", "Process 200")
    assert "100.0% · 25 ms · 25 samples" in tooltip(browser, "parse")


def test_source_and_opcodes_on_hover(browser, flame, recording):
    flame(recording)
    tooltip(browser, "parse")
    assert browser.rows("#tooltip") == [
        ["", "20", "line_20 = é + 1"],
        ["100.0%", "21", "line_21 = é + 1"],
        ["", "", "BINARY_OP_ADD_INT 100.0%"],
    ]
    assert browser.text("#tooltip mark") == "é + 1"
    assert "No source: /srv/one/util.py is missing" in tooltip(browser, "work")


def test_waiting_is_apart_from_threads(browser, flame, recording):
    flame(recording, *ALL_TASKS)
    assert "100.0% · 675 ms" in tooltip(browser, "All threads")
    browser.click("#thread option", "Waiting tasks")
    assert "100.0% · 700 ms" in tooltip(browser, "Waiting tasks")
    tasks = {"<task> handler-1": 43, "<task> handler-2": 43, "<task> Task-4": 14}
    assert row_of_frames(browser, 3) == tasks


def test_themes(browser, flame, recording):
    def brightness():
        colour = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    flame(recording)
    before = brightness()
    browser.click("#theme")
    darker, lighter = sorted([before, brightness()])
    assert darker < 40 and lighter > 230


def test_depth_3000(browser, flame, heatmap, tmp_path):
    stack = [Frame("down", "/srv/app.py", 2)] * 2999 + WORK
    recording = one_thread(tmp_path / "x.ttop", Run(10, stack))
    flame(recording)
    for _ in range(100):  # a slow machine lays the rows out in several steps
        browser.driver.execute_async_script(
            "document.getElementById('viewport').scrollTop = 1e6;"
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )
        if row_of_frames(browser, 3000):
            break
    assert row_of_frames(browser, 3000) == {"work": 100}
    assert len(browser.texts(".frame")) < 100
    heatmap(recording)
    assert browser.rows("#files") == [["app.py /srv/", "10", "100.0%", "10", "100.0%"]]


def test_hostile_names_stay_text(browser, flame, diff, heatmap, tmp_path):
    file = tmp_path / "<!--<script>\"'.py"
    file.write_text(f"{HOSTILE}\n")
    stack = [Frame("\x1b[2J\u202e", f"../../{HOSTILE}", 1), Frame(HOSTILE, file, 1, opcode=HOSTILE)]
    threads = {(100, HOSTILE): [Run(5, stack, BUSY, (1, HOSTILE, 0))]}
    recording = Composer().segment(threads, command=HOSTILE).save(tmp_path / "x.ttop")

    def check():
        assert browser.text("#command") == HOSTILE
        assert browser.evaluate("[window.hacked, document.images.length]") == [None, 0]

    flame(recording, "--async-aware")
    labels = ["All threads", f"<task> {HOSTILE}", r"\x1b[2J\u202e", HOSTILE]
    assert browser.texts(".frame") == labels
    assert browser.texts("#thread option")[1] == f"{HOSTILE} (100)"
    assert tooltip(browser, HOSTILE).count(HOSTILE) == 3
    check()
    diff(recording, recording)
    assert HOSTILE in browser.texts(".frame")
    check()
    before = set(tmp_path.parent.rglob("*"))
    heatmap(recording)
    names = {"heat", "heat/index.html", "heat/file_0.html", "heat/file_1.html"}
    assert set(tmp_path.parent.rglob("*")) - before == {tmp_path / name for name in names}
    check()
    browser.click("#hottest a", HOSTILE)
    assert browser.texts("#source .text") == [HOSTILE]
    check()


def test_an_empty_profile_says_so(browser, flame, heatmap, diff, recording, tmp_path):
    idle = one_thread(tmp_path / "idle.ttop", Run(5, WORK, IDLE))
    for open_page in (flame, heatmap):
        open_page(idle, "--mode", "cpu")
        assert browser.text("#notice").startswith("No samples were collected")
    diff(one_thread(tmp_path / "empty.ttop", Run(5, [])), recording)
    assert browser.text("#notice").startswith("The baseline is empty")


def release(path, folder, shift, launcher, **ticks):
    def stack(name):
        return [
            *launcher,
            *(Frame(n, f"{folder}/app.py", 5 + shift, shift) for n in ("main", name)),
        ]

    return one_thread(path, *(Run(count, stack(name)) for name, count in ticks.items()))


def test_diff_is_fair_to_length_folder_lines_and_launcher(browser, diff, tmp_path):
    runpy = [Frame("_run_code", "<frozen runpy>", 88)]
    before = release(tmp_path / "a.ttop", "/v1", 1, runpy, same=20, slow=10, fast=40, gone=30)
    after = release(tmp_path / "b.ttop", "/v2", 9, [], same=200, slow=600, fast=150, fresh=50)
    diff(before, after)
    assert browser.rows("#grew") == [
        ["slow app.py", "10.0%", "60.0%", "+50.0"],
        ["fresh app.py", "new", "5.0%", "+5.0"],
    ]
    assert browser.rows("#shrank") == [["fast app.py", "40.0%", "15.0%", "−25.0"]]
    assert browser.rows("#vanished") == [["gone app.py", "30.0%"]]
    assert "+0.0 points" in tooltip(browser, "same")
    fills = dict(browser.each(".frame", "[item.textContent, item.style.cssText]"))
    assert "var(--grew) 100.0%" in fills["slow"] and "var(--shrank) 70.7%" in fills["fast"]
    assert {"Baseline: a.ttop", "app", "100 ms", "100 samples"} < set(browser.texts("#baseline li"))
    assert row_of_frames(browser, 2) == {"slow": 60, "same": 20, "fast": 15, "fresh": 5}
    browser.click("#side option", "Widths of the baseline")
    assert row_of_frames(browser, 2) == {"fast": 40, "gone": 30, "same": 20, "slow": 10}
    assert "Vanished" in tooltip(browser, "gone")


def test_a_real_regression(browser, diff, flame, heatmap, tmp_path):
    before, after = tmp_path / "before.ttop", tmp_path / "after.ttop"
    top("run", "--binary", "-o", before, TARGETS / "regression.py")
    top("run", "--binary", "--opcodes", "-o", after, TARGETS / "regression.py", "regressed")
    diff(before, after)
    assert browser.rows("#grew")[0][0] == "query regression.py"
    assert browser.rows("#vanished")[0][0] == "cached regression.py"

    samples, _ = function_totals(replay_collapsed(after))["query"]
    flame(after)
    assert re.search(rf" {samples} samples.*time\.sleep.*CALL", tooltip(browser, "query"))
    heatmap(after)
    browser.click("#hottest a", "query")
    assert browser.texts(".chosen td")[0] == str(samples)
    assert browser.text(".chosen mark").startswith("time.sleep(")


@pytest.mark.parametrize("content", [None, b"", b"not a recording\n"])
def test_a_bad_baseline_is_refused_before_the_program_runs(tmp_path, script, content):
    baseline, output, witness = (tmp_path / name for name in ("base.ttop", "out.html", "ran"))
    if content is not None:
        baseline.write_bytes(content)
    program = script(f"open({str(witness)!r}, 'w').close()")
    done = top("run", "--diff-flamegraph", baseline, "-o", output, program, status=1)
    assert str(baseline) in done.stderr
    assert not witness.exists() and not output.exists()


def test_heatmap_lists_files_by_cost(browser, heatmap, recording):
    heatmap(recording)
    assert [[cells[0].split()[0], *cells[1:]] for cells in browser.rows("#files")[:3]] == [
        ["app.py", "185", "27.4%", "325", "48.1%"],
        ["util.py", "158", "23.4%", "300", "44.4%"],
        ["base_events.py", "140", "20.7%", "300", "44.4%"],
    ]
    browser.find("#search").send_keys("/two/")
    assert browser.rows("#files") == [["util.py /srv/two/", "15", "2.2%", "15", "2.2%"]]


def test_heatmap_lines_callers_and_callees(browser, heatmap, recording):
    heatmap(recording)
    browser.click("#files a", "app.py")
    rows = browser.rows("#source")
    assert len(rows) == 40
    assert [cells for cells in rows if cells[1]] == [
        ["", "50", "7.4%", "11", "line_11 = é + 1"],
        ["75", "75", "11.1%", "21", "line_21 = é + 1"],
        ["110", "110", "16.3%", "26", "line_26 = é + 1"],
        ["", "325", "48.1%", "40", "line_40 = é + 1"],
    ]
    browser.click("#L21")
    assert browser.rows("#instructions") == [["BINARY_OP_ADD_INT é + 1", "75"]]
    assert browser.rows("#callers") == [["handle app.py:11", "50"], ["<module> app.py:40", "25"]]
    browser.click("#callers a", "handle")
    browser.driver.execute_async_script("requestAnimationFrame(arguments[0])")
    assert browser.rows("#callees") == [["parse app.py:21", "50"]]
    browser.click("#callers a", "run_forever")
    assert browser.text("#heading") == "base_events.py"
    assert browser.text("#notice").startswith("No source: ")
    assert browser.rows("#source") == [["140", "300", "44.4%", "600", ""]]


def test_heatmap_keeps_waiting_apart(browser, heatmap, recording):
    heatmap(recording, *ALL_TASKS)
    browser.click("#files a", "app.py")
    assert browser.texts("#L11 td")[:4] == ["", "50", "7.4%", "600 ms"]


def test_source_as_editors_save_it(browser, heatmap, tmp_path):
    file = tmp_path / "app.py"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\rcaf\xe9\x00\nfour")
    heatmap(one_thread(tmp_path / "x.ttop", Run(5, [Frame("f", file, 9)])))
    browser.click("#files a")
    assert browser.texts("#source .text") == ["one", "two", r"caf\xe9\x00", "four", ""]
    assert "has changed" in browser.text("#notice")


def test_heatmap_leaves_other_files_alone(recording, tmp_path):
    folder, outside = tmp_path / "heat", tmp_path / "outside"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    outside.write_text("mine too")
    (folder / "file_0.html").symlink_to(outside)
    convert(recording, "--heatmap", folder)
    assert ((folder / "notes.txt").read_text(), outside.read_text()) == ("mine", "mine too")
    assert (folder / "file_0.html").read_text().startswith("<!doctype html>")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """An idle loop, a request that sleeps in a library, one that computes, and a very rare one."""
    folder = tmp_path_factory.mktemp("shop")
    app = folder / "shop.py"
    app.write_text("".join(f"line_{number}()\n" for number in range(1, 41)))
    library = "/usr/lib/python3.13"
    serve = Frame("serve", f"{library}/site-packages/server/main.py", 9)
    loop = [
        Frame("run_forever", f"{library}/asyncio/base_events.py", 600),
        Frame("select", f"{library}/selectors.py", 400),
    ]
    execute = Frame("execute", f"{library}/site-packages/psycopg/cursor.py", 70)
    total = [serve, Frame("total", app, 12, 10), Frame("<lambda>", app, 12, 12)]
    threads = {
        (100, "MainThread"): [Run(8000, loop, IN_LOOP)],
        (101, "worker"): [
            Run(1500, [serve, Frame("orders", app, 20, 18), execute], IDLE),
            Run(499, total),
            Run(1, [serve, Frame("rare", app, 30, 29)]),
        ],
    }
    return Composer().segment(threads).save(folder / "shop.ttop")


def hottest(browser):
    return [cells[0].split()[0] for cells in browser.rows("#hottest")]


@pytest.mark.parametrize("page", ["flame", "heatmap"])
def test_the_switches_of_the_live_view(browser, request, page, shop):
    request.getfixturevalue(page)(shop, state="")
    assert "80.0% idle, left out" in browser.texts("#facts li")
    assert hottest(browser) == ["execute", "<lambda>", "rare"]
    assert "75.0%" in browser.rows("#hottest")[0]
    browser.click("#idle")
    assert hottest(browser)[0] == "select"
    browser.click("#time option", "CPU")
    assert hottest(browser) == ["<lambda>", "rare"]
    browser.back()
    browser.back()
    browser.click("#own")
    assert hottest(browser) == ["orders", "<lambda>", "rare"]
    if page == "flame":
        assert row_of_frames(browser, 1) == {"orders": 75, "total": 25}
        assert row_of_frames(browser, 2)["<in psycopg execute>"] == 75
    else:
        browser.click("#hottest a", "orders")
        assert browser.texts(".chosen td")[:3] == ["1,500", "1,500", "75.0%"]
        assert browser.rows("#callees") == [["<in psycopg execute>", "1,500"]]


def test_a_lambda_is_no_recursion(browser, heatmap, shop):
    heatmap(shop)
    browser.click("#hottest a", "<lambda>")
    assert browser.rows("#callees") == [["<lambda> shop.py:12", "499"]]
    assert ["total shop.py:12", "499"] in browser.rows("#callers")


def test_the_flame_graph_by_keyboard(browser, flame, shop):
    flame(shop, state="")
    for _ in range(12):
        browser.press("TAB")
        if browser.evaluate("document.activeElement.className").startswith("frame"):
            break
    browser.press("ARROW_DOWN", "ARROW_DOWN", "ARROW_RIGHT")
    assert browser.focused() == "total"
    assert browser.rows("#panel")[-1] == ["100.0%", "12", "line_12()"]
    browser.press("ENTER")
    assert (browser.focused(), row_of_frames(browser, 2)) == ("total", {"total": 100})
    browser.press("ESCAPE", "TAB")
    assert browser.focused() == "execute"
    browser.press("ENTER")
    assert browser.texts(".frame.match") == ["execute"]


def test_the_heatmap_by_keyboard(browser, heatmap, shop):
    heatmap(shop)
    browser.find("#sort-path").send_keys("\n")
    assert [cells[0].split()[0] for cells in browser.rows("#files")][:2] == [
        "shop.py",
        "base_events.py",
    ]
    browser.press(*["TAB"] * 5, "ENTER")
    eventually(lambda: browser.texts("#heading") == ["shop.py"])
    browser.press(*["TAB"] * 8, "ARROW_DOWN")
    assert (browser.text("#detail h2"), browser.focused()[-9:]) == ("Line 20", "line_20()")


def test_a_narrow_match_is_zoomed_to(browser, flame, shop):
    flame(shop)
    search(browser, "rare")
    assert browser.texts(".frame.match") == ["rare"]
    browser.press(*["BACKSPACE"] * 4)
    assert row_of_frames(browser, 1) == {"run_forever": 80, "serve": 20}
    assert search(browser, "packages") == "No match"
    for _ in "plain", "inverted":
        browser.click("#hottest tr", "rare")
        assert browser.texts(".frame.match") == ["rare"]
        browser.click("#invert")


def test_back_and_reload_keep_the_choices(browser, flame, heatmap, shop):
    def shown():
        controls = browser.each("#thread, #search", "item.value")
        return controls, row_of_frames(browser, 2), browser.text("#matches")

    flame(shop)
    steps = []
    for step in (
        lambda: browser.click("#thread option", "worker"),
        lambda: browser.click(".frame", "total"),
        lambda: browser.find("#search").send_keys("lambda"),
    ):
        steps.append(shown())
        step()
    last = shown()
    assert last == (["lambda", "2"], {"total": 100}, "24.9% · 499 samples")
    browser.driver.refresh()
    assert shown() == last
    for earlier in reversed(steps):
        browser.back()
        assert shown() == earlier

    heatmap(shop)
    browser.click("#time option", "CPU")
    browser.click("#files a", "shop.py")
    assert browser.each("#time", "item.value") == ["cpu"]
    browser.back()
    assert (browser.each("#time", "item.value"), hottest(browser)[0]) == (["cpu"], "<lambda>")


@pytest.mark.parametrize("width", [390, 800, 1280])
def test_pages_fit_the_screen(browser, flame, heatmap, shop, width):
    def assert_fits(content):
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert browser.find(content).rect["y"] < 300

    with browser.device(width, touch=width < 500):
        flame(shop, state="")
        assert_fits("#graph")
        (browser.tap if width < 500 else browser.click)(".frame", "orders")
        eventually(lambda: "line_20()" in browser.text("#panel"))
        heatmap(shop)
        assert_fits("#files")
        assert (
            min(browser.each("#files td:first-child, #hottest td:first-child", "item.offsetWidth"))
            > 150
        )
        browser.click("#files a", "shop.py")
        assert_fits("#viewport")


def test_a_comparison_lists_every_change(browser, diff, tmp_path):
    before = release(tmp_path / "a.ttop", "/v1", 1, [], old=100)
    diff(before, release(tmp_path / "b.ttop", "/v1", 1, [], **{f"f{at}": 9 for at in range(25)}))
    browser.click("#grew .more", "Show all 25")
    assert len(browser.rows("#grew")) == 25
