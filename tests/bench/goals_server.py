"""What being profiled costs a real aiohttp server under load."""

import select
import socket
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

from harness import CACHE, PROGRAM
from measure import TACHYON_VERSION, report, target
from pseudoterminal import Pseudoterminal
from yardstick import command

LIVE_HZ = 200  # the live view's rate, which the peers are given too
CONNECTIONS = 8
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
LIVE, CONTROL = "the live view", "alone again (the noise)"


def load(port, count):
    """Sends that many requests. Returns the requests a second and the 99th percentile in ms."""
    with ExitStack() as stack:
        sent_at = {}
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            sent_at[connection] = time.perf_counter()
            connection.send(REQUEST)
        start, latencies = time.perf_counter(), []
        while len(latencies) < count:
            ready, _, _ = select.select(list(sent_at), [], [], 10)
            if not ready:
                raise RuntimeError("the server does not answer")
            for connection in ready:
                if not (data := connection.recv(65536)):
                    raise RuntimeError("the server hung up")
                if data.endswith(b"]"):
                    now = time.perf_counter()
                    latencies.append(now - sent_at.pop(connection))
                    if len(latencies) + len(sent_at) < count:
                        sent_at[connection] = now
                        connection.send(REQUEST)
        throughput = count / (time.perf_counter() - start)
    return throughput, 1000 * statistics.quantiles(latencies, n=100)[-1]


@contextmanager
def profiled_by(tool, pid):
    if tool == LIVE:
        with Pseudoterminal(PROGRAM, pid) as terminal:
            terminal.wait_for("run_forever")
            time.sleep(0.1)
            yield
    elif tool == CONTROL:
        yield
    else:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command(tool, pid, LIVE_HZ, 60, "stacks.txt"), **quiet) as peer:
            try:
                time.sleep(0.4)
                yield
                if peer.poll() is not None:
                    raise RuntimeError(f"{tool} ended early")
            finally:
                peer.kill()


def compare(version, rounds, requests):
    """Each run under a tool is set against the runs alone on either side, to cancel drift."""
    (packages,) = (CACHE / "envs/web/lib").glob("python3.13/site-packages")
    alone, losses, tails = [], defaultdict(list), defaultdict(list)
    with target("json_server.py", packages, version=version) as server:
        port = int(server.ready)
        load(port, requests)
        alone.append(load(port, requests))
        for turn in range(max(rounds.values())):
            for tool in (tool for tool, count in rounds.items() if turn < count):
                with profiled_by(tool, server.pid):
                    throughput, tail_ms = load(port, requests)
                alone.append(load(port, requests))
                losses[tool].append(100 - 200 * throughput / (alone[-1][0] + alone[-2][0]))
                tails[tool].append(tail_ms)
    throughput, tail_ms = map(statistics.median, zip(*alone))
    report(f"{version} alone: requests a second", throughput, beside={"p99": f"{tail_ms:.2f} ms"})
    for tool, lost in losses.items():
        beside = {"p99": f"{statistics.median(tails[tool]):.2f} ms"}
        beside["runs"] = f"{min(lost):.1f}% to {max(lost):.1f}%"
        goal = 1 if tool == LIVE else None
        what = f"{version}, {tool}: throughput lost"
        report(what, statistics.median(lost), "%", at_most=goal, beside=beside)


def bench_aiohttp():
    """A server on loopback, sampled at 200 Hz. On 3.15, for Tachyon, aiohttp is pure Python."""
    compare("3.13", {LIVE: 15, CONTROL: 7, "py-spy": 3, "Austin": 3}, 5000)
    compare(TACHYON_VERSION, {LIVE: 5, "Tachyon": 5}, 3000)
