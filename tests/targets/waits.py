"""A thread in every kind of wait. It prints, by thread name, what each should be said to wait for."""

import fcntl
import inspect
import json
import logging
import os
import queue
import select
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

FOLDER = sys.argv[1]
expected = {}
keep = []
never = threading.Event()


def spawn(name, function, *arguments, **facts):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    expected[name] = facts
    thread.start()
    return thread


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def after(flag):
    while not flag():
        time.sleep(0.001)


class Bank:
    audit = threading.Lock()

    def __init__(self):
        self.lock = threading.RLock()
        self.shards = [threading.Lock() for _ in range(3)]

    def enter(self):
        with self.lock:
            pass

    def enter_shard(self):
        self.shards[2].acquire(timeout=900)

    def enter_audit(self):
        with self.audit:
            pass


accounts = {"savings": threading.Lock()}
tokens = {"s3cret": threading.Lock()}
bank = Bank()
guarded = threading.Lock()
taken_bare = threading.Lock()
ready = threading.Condition(threading.Lock())
slots = threading.Semaphore(0)
meeting = threading.Barrier(2)
inbox, outbox, simple = queue.Queue(), queue.Queue(1), queue.SimpleQueue()
lines = {}


@contextmanager
def guard():
    lines["guarded"] = next_line()
    with guarded:
        yield


def hold():
    lines["savings"] = next_line()
    with accounts["savings"], tokens["s3cret"]:
        for _ in range(1):
            try:
                lines["bank"] = next_line()
                with bank.lock, bank.shards[2], Bank.audit, guard():
                    taken_bare.acquire()
                    never.wait()
            finally:
                pass


def enter_account(key):
    with accounts[key]:
        pass


def enter_token():
    with tokens["s3cret"]:
        pass


def enter_guard():
    guarded.acquire()


def await_ready():
    with ready:
        ready.wait()


def lock_threads():
    holder = spawn("holder", hold, kind="event", on="never")
    after(taken_bare.locked)

    def held(line):
        return {"kind": "lock", "held_by": holder.native_id, "line": lines[line]}

    spawn("keyed", enter_account, "savings", on="accounts['savings']", **held("savings"))
    spawn("secret", enter_token, on="tokens[...]", **held("savings"))
    spawn("reentrant", bank.enter, on="self.lock", timeout=False, **held("bank"))
    spawn("indexed", bank.enter_shard, on="self.shards[2]", timeout=True, **held("bank"))
    spawn("of class", bank.enter_audit, on="self.audit", **held("bank"))
    spawn("in generator", enter_guard, on="guarded", **held("guarded"))
    spawn("no holder", lambda: taken_bare.acquire(), kind="lock", on="taken_bare", held_by=None)
    spawn("condition", await_ready, kind="condition", on="ready")
    spawn("semaphore", lambda: slots.acquire(), kind="semaphore", on="slots")
    spawn("barrier", lambda: meeting.wait(), kind="barrier", on="meeting")
    spawn("get", lambda: inbox.get(), kind="queue", on="inbox", idle=True)
    spawn("simple get", lambda: simple.get(), kind="queue", on="simple", idle=True)
    outbox.put(0)
    spawn("put", lambda: outbox.put(1), kind="queue", on="outbox", idle=False)
    spawn("join", lambda: holder.join(), kind="join", on="holder", held_by=holder.native_id)
    spawn("sleep", lambda: time.sleep(900), kind="sleep")


def library_threads():
    class Slow(logging.Handler):
        def emit(self, record):
            keep.append("emitting")
            never.wait()

    logger = logging.getLogger("slow")
    logger.addHandler(Slow())
    emitter = spawn("emitter", logger.error, "one", kind="event")
    after(lambda: "emitting" in keep)
    spawn("logging", logger.error, "two", kind="lock", on="Slow.lock", held_by=emitter.native_id)

    with open(f"{FOLDER}/slow_module.py", "w") as file:
        file.write("import __main__\n__main__.keep.append('importing')\n__main__.never.wait()\n")
    sys.path.insert(0, FOLDER)
    importer = spawn("importer", lambda: __import__("slow_module"), kind="event")
    after(lambda: "importing" in keep)
    facts = {"kind": "import", "on": "slow_module", "held_by": importer.native_id}
    spawn("import", lambda: __import__("slow_module"), **facts)

    pool = ThreadPoolExecutor(1, "pool")
    worker = pool.submit(threading.get_native_id).result()
    job = pool.submit(never.wait)
    after(job.running)
    spawn("future", lambda: job.result(), kind="future", on="job", held_by=worker)


def connected(family, address):
    listener = socket.create_server(address, family=family)
    client = socket.socket(family)
    client.connect(listener.getsockname())
    keep.extend([listener, client, listener.accept()[0]])
    return listener, client, keep[-1]


def socket_threads():
    listener, client, served = connected(socket.AF_INET, ("127.0.0.1", 0))
    peer = "{}:{}".format(*listener.getsockname())
    spawn("tcp", lambda: client.recv(1), kind="socket", on=peer, timeout=False, idle=False)
    spawn("served", lambda: served.recv(1), kind="socket", idle=True)
    spawn("accept", listener.accept, kind="socket", on=peer, idle=True)
    timed = socket.create_connection(
        connected(socket.AF_INET, ("127.0.0.1", 0))[0].getsockname(), 900
    )
    peer = "{}:{}".format(*timed.getpeername())
    spawn("timed", timed.makefile().readline, kind="socket", on=peer, timeout=True)

    listener, six, _ = connected(socket.AF_INET6, ("::1", 0))
    spawn("tcp6", lambda: six.recv(1), kind="socket", on=f"[::1]:{listener.getsockname()[1]}")

    datagrams, other = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    other.bind(("127.0.0.1", 0))
    datagrams.connect(other.getsockname())
    keep.append(other)
    spawn("udp", lambda: datagrams.recv(1), kind="socket", on="{}:{}".format(*other.getsockname()))

    local = connected(socket.AF_UNIX, f"{FOLDER}/db socket")[1]
    spawn("unix", lambda: local.recv(1), kind="socket", on=f"{FOLDER}/db socket", idle=False)
    spawn("poll", lambda: select.select([datagrams, other], [], []), kind="poll")


def process_threads():
    reader, writer = os.pipe()
    name = f"pipe:[{os.fstat(reader).st_ino}]"
    spawn("pipe", lambda: os.read(reader, 1), kind="pipe", on=name)
    os.mkfifo(f"{FOLDER}/fifo")
    spawn("open", lambda: open(f"{FOLDER}/fifo"), kind="file", on=f"{FOLDER}/fifo")  # noqa: SIM115

    locked = os.open(f"{FOLDER}/locked", os.O_CREAT | os.O_RDWR)
    # It ends with this process, whose pipe it reads.
    code = "import fcntl, sys; f = open(sys.argv[1]); fcntl.flock(f, 2); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, "-Sc", code, f"{FOLDER}/locked"], **pipes)
    child.stdout.readline()
    facts = {"kind": "file lock", "on": f"{FOLDER}/locked", "held_by": child.pid}
    spawn("flock", lambda: fcntl.flock(locked, fcntl.LOCK_EX), **facts)
    spawn("child", child.wait, kind="child", held_by=child.pid)


lock_threads()
library_threads()
socket_threads()
process_threads()
print(json.dumps(expected), flush=True)
sys.stdin.read()
os._exit(0)
