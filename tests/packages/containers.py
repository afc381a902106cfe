"""Runs our image under runc, with the seccomp rules and capabilities that Podman and CRI-O give."""

import json
import os
import subprocess
from pathlib import Path

import tomllib
from processes import need

DEFAULTS = Path("/usr/share/containers")
SETTINGS = tomllib.loads((DEFAULTS / "containers.conf").read_text())
DEFAULT_CAPABILITIES = SETTINGS["containers"]["default_capabilities"]


def default_seccomp(capabilities):
    """An engine chooses among the profile's rules by the CPU and the capabilities."""
    profile = json.loads((DEFAULTS / "seccomp.json").read_text())

    def names(rule, key):
        return {name for listed in (rule.get(key) or {}).values() for name in listed}

    ours = {"amd64", *capabilities}
    rules = [
        rule
        for rule in profile["syscalls"]
        if not names(rule, "excludes") & ours
        and (not names(rule, "includes") or names(rule, "includes") & ours)
    ]
    return {**profile, "syscalls": rules}


class Runtime:
    def __init__(self, folder, archive, tag):
        self.folder = folder
        self.runc = [need("runc"), "--root", folder / "state"]
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
        unpack = [need("umoci"), "unpack", "--image", f"{folder}:{tag}", folder / "image"]
        subprocess.run(unpack, check=True)
        self.names = []

    def command(self, *arguments, capabilities=None, beside=None, user=0, folders=(), tty=False):
        """Runs a new container, by default the image's own command. `beside` is a PID."""
        name = f"tachyon-top-test-{os.getpid()}-{len(self.names)}"
        self.names.append(name)
        granted = [f"CAP_{it}" for it in capabilities or DEFAULT_CAPABILITIES]
        config = json.loads((self.folder / "image/config.json").read_text())
        config["root"]["path"] = str(self.folder / "image/rootfs")
        process = config["process"]
        process["args"] = list(map(str, arguments)) or process["args"]
        process["terminal"] = tty
        process["user"] = {"uid": user, "gid": user}
        sets = ["bounding"] if user else ["bounding", "effective", "permitted"]
        process["capabilities"] = dict.fromkeys(sets, granted)
        for path in folders:
            config["mounts"].append(
                {"destination": path, "source": path, "options": ["bind", "ro"]}
            )
        config["linux"]["seccomp"] = default_seccomp(granted)
        for namespace in config["linux"]["namespaces"]:
            if beside and namespace["type"] == "pid":
                namespace["path"] = f"/proc/{beside}/ns/pid"
        (self.folder / name).mkdir()
        (self.folder / name / "config.json").write_text(json.dumps(config))
        return [*self.runc, "run", "--bundle", self.folder / name, name]

    def pid_of(self, command):
        return json.loads(subprocess.check_output([*self.runc, "state", command[-1]]))["pid"]

    def delete_all(self):
        for name in reversed(self.names):
            subprocess.run([*self.runc, "delete", "--force", name], capture_output=True)
