"""Apache with mod_wsgi, whose master loads libpython and starts no interpreter."""

import json
import os
import socket
import tempfile
import urllib.request
from pathlib import Path

import pytest
from harness import missing, top
from processes import dump, family, functions
from terminal import eventually

APACHE = Path("/usr/sbin/apache2")
MODULES = Path("/usr/lib/apache2/modules")
APPLICATION = """
import os, time

def application(environ, start_response):
    start_response("200 OK", [])
    yield b"%d\\n" % os.getpid()
    charge_card()

def charge_card():
    time.sleep(100)
"""
MODES = {
    "embedded": "",
    "daemon": "WSGIDaemonProcess shop threads=2\nWSGIProcessGroup shop\nWSGIRestrictEmbedded On",
}


@pytest.fixture(params=MODES)
def apache(request):
    """The master, and the worker that is in the middle of a request."""
    if not APACHE.exists() or not (MODULES / "mod_wsgi.so").exists():
        missing("apache2 with mod_wsgi")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # its workers give up root
        Path(folder, "shop.wsgi").write_text(APPLICATION)
        modules = ["mpm_event", "authz_core", "wsgi"]
        lines = [f"LoadModule {name}_module {MODULES}/mod_{name}.so" for name in modules]
        lines += ["User www-data", "Group www-data"] * (os.geteuid() == 0)
        lines += [f"Listen 127.0.0.1:{address[1]}", "ServerName localhost", "ErrorLog log"]
        lines += ["PidFile pid", "DefaultRuntimeDir .", f"WSGISocketPrefix {folder}/wsgi"]
        lines += ["StartServers 2", MODES[request.param], f"WSGIScriptAlias / {folder}/shop.wsgi"]
        Path(folder, "conf").write_text("\n".join(lines) + "\n")
        with family(APACHE, "-d", folder, "-f", "conf", "-DFOREGROUND") as master:

            def listens():
                with socket.socket() as client:
                    return client.connect_ex(address) == 0

            eventually(lambda: Path(folder, "pid").exists() and listens())
            client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with client.open(f"http://127.0.0.1:{address[1]}/", timeout=30) as response:
                yield request.param, master.pid, int(response.readline())


def test_the_master_leads_to_its_workers(apache):
    mode, master, worker = apache

    def charging(dumped):
        return [each["pid"] for each in dumped["threads"] if "charge_card" in functions(each)]

    eventually(lambda: charging(dump(master, "--subprocesses")) == [worker])
    if mode == "daemon":
        assert json.loads(top("dump", "--json", master).stdout)["pid"] == worker
    else:
        assert f" {worker} " in top("dump", master, status=1).stderr
