"""The user's own code: the first screen of real servers, and the scope in every format."""

import gzip
import http.client
import http.server
import json
import os
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from harness import PROGRAM, TARGETS, parse_collapsed, python, tool, top
from processes import family
from terminal import Terminal

SHOP = TARGETS / "shop"
SLOW_SECONDS = 0.4


class Warehouse(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.set()
        time.sleep(SLOW_SECONDS)
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nin stock")


@pytest.fixture
def warehouse():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Warehouse) as server:
        server.asked = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        server.env = {
            **os.environ,
            "WAREHOUSE_PORT": str(server.server_port),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        yield server
        server.shutdown()


@contextmanager
def customers(port):
    """One customer asks for each page in turn, until the block ends."""
    done = threading.Event()

    def ask(page):
        while not done.wait(0.05):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
            with suppress(OSError, http.client.HTTPException):
                connection.request("GET", page)
                connection.getresponse().read()
            connection.close()

    for page in ("/orders", "/prices"):
        threading.Thread(target=ask, args=[page], daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def web_server(warehouse, launcher, *arguments):
    """Starts it by its launcher in bin/, on a socket of ours. `{}` stands for the descriptor."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [argument.format(listener.fileno()) for argument in arguments]
        options = {"cwd": SHOP, "env": warehouse.env, "pass_fds": [listener.fileno()]}
        with (
            family(tool("apps", launcher), *words, **options) as server,
            customers(listener.getsockname()[1]),
        ):
            assert warehouse.asked.wait(30)
            yield server


def waiting_line(file):
    lines = (SHOP / file).read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith("for the warehouse"))


def assert_names_the_handler(terminal, module, line):
    """The first row is the handler, and the second its slow line."""
    rows = rf"YOUR CODE.*\n *[\d.]+% .*▾ orders {module}\.py:\d+\n.* {line}"
    return terminal.wait_for(rows, rf" prices {module}\.py", r"\b[1-9]\d?% idle left out")


BLOCKING_LINE = rf"ask_the_warehouse backend.py:{waiting_line('backend.py')}, in http"


@pytest.mark.parametrize("worker", [["-ksync", "-w3"], ["-kgthread", "--threads=4"]], ids=min)
def test_the_first_screen_names_a_slow_django_view(warehouse, worker):
    command = ["gunicorn", "-bfd://{}", "--no-control-socket", *worker, "django_shop"]
    with (
        web_server(warehouse, *command) as server,
        Terminal([PROGRAM, server.pid]) as terminal,
    ):
        assert_names_the_handler(terminal, "django_shop", BLOCKING_LINE)
        terminal.resize(160, 24)
        terminal.press("3")
        terminal.wait_for("NOW IN", r"%.* arbiter\.py:", without=r"%.* gunicorn:\d")
        terminal.press("1", "u")
        terminal.wait_for(r"SELF%", r"readinto\b.* socket\.py", without="YOUR CODE")


def test_the_first_screen_names_a_fastapi_handler_that_only_awaits(warehouse):
    line = rf"orders fastapi_shop.py:{waiting_line('fastapi_shop.py')}, in asyncio read"
    with (
        web_server(warehouse, "uvicorn", "--fd={}", "--log-level=error", "fastapi_shop:app") as app,
        Terminal([PROGRAM, app.pid]) as terminal,
    ):
        assert_names_the_handler(terminal, "fastapi_shop", line)
        terminal.press("4")
        terminal.wait_for(r"^orders\b.* orders \S*shop\.py")


def test_the_first_screen_names_a_slow_celery_task(warehouse, tmp_path):
    (tmp_path / "queue").mkdir()
    env = {**warehouse.env, "BROKER_FOLDER": str(tmp_path / "queue"), "C_FORCE_ROOT": "1"}
    subprocess.run([python("apps"), "celery_shop.py"], cwd=SHOP, env=env, check=True)
    command = [tool("apps", "celery"), "--quiet", "-A", "celery_shop", "worker", "-c2"]
    with family(*command, cwd=SHOP, env=env) as worker:
        assert warehouse.asked.wait(30)
        with Terminal([PROGRAM, worker.pid]) as terminal:
            assert_names_the_handler(terminal, "celery_shop", BLOCKING_LINE)


INSTALLED = {
    "driver/__init__.py": "from driver.wire import wait\ndef execute():\n    wait()\n",
    "driver/wire.py": "import time\ndef wait():\n    time.sleep(999)\n",
    "my_app/views.py": "import driver\ndef orders():\n    driver.execute()\n",
}
MAIN = """import concurrent.futures, sys, time
sys.path.insert(0, sys.argv[1])
import my_app.views
def serve():
    my_app.views.orders()
pool = concurrent.futures.ThreadPoolExecutor()
pool.submit(int).result()
time.sleep(0.1)
print("ready", flush=True)
serve()
"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """One thread waits in a library, beneath an installed application. A pool's thread is idle."""
    folder = tmp_path_factory.mktemp("own")
    for name, text in INSTALLED.items():
        path = folder / "venv" / "site-packages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (folder / "main.py").write_text(MAIN)
    with family(python(), folder / "main.py", folder / "venv" / "site-packages") as target:
        target.stdout.readline()
        top("attach", "--binary", "-o", folder / "run.ttop", "-d0.4", "-r200", target.pid)
    return folder / "run.ttop"


def stacks(recording, *options):
    """The commonest stack of each thread."""
    counts = parse_collapsed(top("replay", "--collapsed", "-o-", *options, recording).stdout)
    return set({stack[0]: ";".join(stack[1:]) for stack, _ in counts.most_common()[::-1]}.values())


SERVE = "main.py:<module>:10;main.py:serve:5"


def test_library_time_is_charged_to_the_users_line_and_idle_time_can_be_left_out(recording):
    assert stacks(recording, "--own-code") == {f"{SERVE};<in driver execute>", "<in threading>"}
    assert stacks(recording, "--own-code", "--no-idle") == {f"{SERVE};<in driver execute>"}
    [working] = stacks(recording, "--no-idle")
    assert working.endswith("wire.py:wait:3")
    assert len(stacks(recording)) == 2


def test_the_user_says_which_code_is_theirs(recording):
    packages = recording.parent / "venv" / "site-packages"
    for own in ["my_app", "my-app", "other,my_app.views", f"{packages}/my_app/"]:
        found = stacks(recording, "--own-code", "--no-idle", "--own", own)
        assert found == {f"{SERVE};views.py:orders:3;<in driver execute>"}, own
    for own in ["my", recording.parent]:  # a folder does not take in its environment
        found = stacks(recording, "--own-code", "--no-idle", "--own", own)
        assert found == {f"{SERVE};<in driver execute>"}, own
    for own, is_known in ("my_app", True), (recording.parent, True), ("my_apq", False):
        errors = top("replay", "--own-code", "--own", own, recording).stderr
        assert (f"--own {own} matched no file" in errors) != is_known


@pytest.mark.parametrize("name", ["pstats", "gecko", "perfetto", "jsonl", "pprof"])
def test_every_format_has_the_scope(recording, tmp_path, name):
    """But for the pages, which hold everything and have switches."""

    def written(*options):
        path = tmp_path / f"out{len(options)}"
        top("replay", f"--{name}", "-o", path, *options, recording)
        data = path.read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data

    whole, scoped = written(), written("--own-code", "--no-idle")
    assert b"main.py" in scoped
    for left_out in (b"wire.py", b"futures/thread.py"):
        assert left_out in whole
        assert left_out not in scoped


def test_the_table_ranks_the_users_line(recording):
    table = top("replay", "--own-code", "--no-idle", recording).stdout
    assert re.search(r"^ *(\d+)/\1 +100\.0 .*main\.py:5\(serve\)", table, re.MULTILINE), table


def test_keys_switch_the_scope_and_a_quick_export_keeps_everything(recording, tmp_path):
    with Terminal([PROGRAM, "replay", "--live", recording], cwd=tmp_path) as terminal:
        terminal.wait_for(r"100% .* serve main.py:5, in driver execute", "50% idle left out")
        terminal.press("2")
        terminal.wait_for("<in driver execute>", without="wire.py")
        terminal.press("e", "Down", "Down", "Down", "Down", "Enter")
        terminal.wait_for("wrote collapsed")
        [exported] = tmp_path.iterdir()
        assert "wire.py:wait" in exported.read_text()
        assert "thread.py:_worker" in exported.read_text()
        terminal.press("1", "z")
        terminal.wait_for(r"50\.0% .* serve main.py:5", r"50\.0% .*outside your code")
        terminal.press("u")
        terminal.wait_for(r"50\.0% .* _worker", r"50\.0% .* wait\b.* wire\.py")


def test_replay_reports_the_findings_of_the_run(start, tmp_path):
    target = start("faults.py", "deadlock", "faulty")
    top("attach", "--binary", "-o", tmp_path / "run.ttop", "-d0.6", target.pid)
    done = top("replay", "--collapsed", "-o/dev/null", "--stats=-", tmp_path / "run.ttop")
    assert "finding: Deadlock: 2 tasks" in done.stderr
    assert json.loads(done.stdout)["findings"][0].startswith("Deadlock: 2 tasks")
