"""What being profiled costs a real aiohttp server under load."""

import math
import select
import signal
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from harness import CACHE, PROGRAM
from measure import TACHYON_VERSION, report, target
from pseudoterminal import Pseudoterminal
from yardstick import command

LIVE_HZ = 200  # the live view's rate, which the peers are given too
CONNECTIONS = 8
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


@dataclass
class Run:
    seconds: float
    latencies: list


def tail_ms(runs):
    """The 99th percentile."""
    return 1000 * statistics.quantiles([it for run in runs for it in run.latencies], n=100)[-1]


def load(port, count):
    """Sends that many requests."""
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
        return Run(time.perf_counter() - start, latencies)


@contextmanager
def live_view(pid, *options):
    """Yields a way to have it at work for a moment. It is stopped otherwise, so that its moments can
    be too short for the machine's speed to drift."""
    with Pseudoterminal(PROGRAM, *options, pid) as terminal:
        terminal.wait_for("json_server.py")

        @contextmanager
        def at_work():
            terminal.process.send_signal(signal.SIGCONT)
            yield
            terminal.process.send_signal(signal.SIGSTOP)

        with at_work():
            time.sleep(0.1)
        yield at_work


@contextmanager
def peer(tool, pid):
    """A new one each time: after a stop it would make up for the samples that it missed."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(tool, pid, LIVE_HZ, 60, "stacks.txt"), **quiet) as process:
        try:
            time.sleep(0.4)
            yield
            if process.poll() is not None:
                raise RuntimeError(f"{tool} ended early")
        finally:
            process.kill()


def compare(what, at_work, port, runs, requests, goal=None):
    """Each run under the tool is set against the runs alone on either side, to cancel drift."""
    alone, under = [load(port, requests)], []
    for _ in range(runs):
        with at_work():
            under.append(load(port, requests))
        alone.append(load(port, requests))
    losses = [
        100 - 100 * (before.seconds + after.seconds) / 2 / run.seconds
        for before, run, after in zip(alone, under, alone[1:])
    ]
    # The median's standard error, from the quartiles, which a few spoilt runs do not move.
    low, loss, high = statistics.quantiles(losses)
    beside = {"+-": 2 * 0.93 * (high - low) / math.sqrt(runs)}
    beside["p99"] = f"{tail_ms(under):.2f} ms against {tail_ms(alone):.2f} ms"
    beside["alone"] = f"{requests / statistics.median(run.seconds for run in alone):,.0f} a second"
    report(f"{what}: throughput lost", loss, "%", at_most=goal, beside=beside)
    if goal:
        longer = 100 * tail_ms(under) / tail_ms(alone) - 100
        report(f"{what}: 99th percentile, longer by", longer, "%", at_most=2 * goal)


def bench_aiohttp():
    """A server on loopback, sampled at 200 Hz. On 3.15, for Tachyon, aiohttp is pure Python."""
    (packages,) = (CACHE / "envs/web/lib").glob("python3.13/site-packages")
    for version, peers in ("3.13", ["py-spy", "Austin"]), (TACHYON_VERSION, ["Tachyon"]):
        with target("json_server.py", packages, version=version) as server:
            port = int(server.ready)
            load(port, 5000)
            compare(f"{version}, no tool", nullcontext, port, 50, 300)
            with live_view(server.pid) as at_work:
                compare(f"{version}, the live view", at_work, port, 250, 300, goal=1)
            with live_view(server.pid, "--capture", "preempt") as at_work:
                compare(f"{version}, preempting", at_work, port, 80, 300)
            for tool in peers:
                compare(f"{version}, {tool}", partial(peer, tool, server.pid), port, 15, 1000)
