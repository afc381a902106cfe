"""Wraps a static file in a wheel and in an OCI image archive, beside it.

Usage: archives.py FILE VERSION x86_64|aarch64. The same file always gives the same bytes.
"""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
SUMMARY = "top for a running Python program"
OCI_CPUS = {"x86_64": "amd64", "aarch64": "arm64"}

Files = dict[str, bytes]


def mode_of(name: str) -> int:
    return 0o755 if name.endswith("/tachyon-top") else 0o644


def write_wheel(
    folder: Path, program: Path, licences: bytes, version: str, platforms: list[str]
) -> str:
    """Returns its name. `licences` are those of what is linked in, if anything is."""
    stem = f"tachyon_top-{version}"
    files = {f"{stem}.data/scripts/tachyon-top": program.read_bytes()}
    for page in sorted(SOURCE.glob("man/tachyon-top.?")):
        files[f"{stem}.data/data/share/man/man{page.suffix[1:]}/{page.name}"] = page.read_bytes()
    if licences:
        files[f"{stem}.dist-info/licenses/LICENCES.txt"] = licences
    files[f"{stem}.dist-info/METADATA"] = (
        f"Metadata-Version: 2.1\nName: tachyon-top\nVersion: {version}\nSummary: {SUMMARY}\n"
        "Description-Content-Type: text/plain\n\n"
    ).encode() + (SOURCE / "README").read_bytes()
    files[f"{stem}.dist-info/WHEEL"] = (
        "Wheel-Version: 1.0\nGenerator: tachyon-top\nRoot-Is-Purelib: false\n"
        + "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    ).encode()
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    wheel = f"{stem}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(folder / wheel, "w") as out:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode_of(name)) << 16
            out.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def tar_of(files: Files, folders: dict[str, int]) -> bytes:
    with io.BytesIO() as memory:
        with tarfile.open(fileobj=memory, mode="w", format=tarfile.USTAR_FORMAT) as out:
            for name, mode in folders.items():
                entry = tarfile.TarInfo(name)
                entry.type, entry.mode = tarfile.DIRTYPE, mode
                out.addfile(entry)
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(data), mode_of(name)
                out.addfile(entry, io.BytesIO(data))
        return memory.getvalue()


def write_image(program: Path, licences: bytes, version: str, cpu: str) -> None:
    files: Files = {}

    def add_blob(kind: str, data: bytes) -> dict[str, object]:
        digest = hashlib.sha256(data).hexdigest()
        files[f"blobs/sha256/{digest}"] = data
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}

    def encode(value: object) -> bytes:
        return json.dumps(value).encode()

    contents = {"bin/tachyon-top": program.read_bytes(), "LICENCES.txt": licences}
    layer = add_blob("layer.v1.tar", tar_of(contents, {"bin": 0o755, "tmp": 0o1777}))
    platform = {"architecture": OCI_CPUS[cpu], "os": "linux"}
    run = {"Cmd": ["tachyon-top"], "Env": ["PATH=/bin", "LANG=C.UTF-8"], "WorkingDir": "/tmp"}
    root = {"type": "layers", "diff_ids": [layer["digest"]]}
    config = add_blob("config.v1+json", encode({**platform, "config": run, "rootfs": root}))
    layer_path, config_path = files
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": config,
        "layers": [layer],
    }
    image = add_blob("manifest.v1+json", encode(manifest))
    image |= {"platform": platform, "annotations": {"org.opencontainers.image.ref.name": version}}
    files["index.json"] = encode({"schemaVersion": 2, "manifests": [image]})
    files["oci-layout"] = encode({"imageLayoutVersion": "1.0.0"})
    # `docker load` takes the name from this.
    tags = [f"tachyon-top:{version}"]
    files["manifest.json"] = encode(
        [{"Config": config_path, "RepoTags": tags, "Layers": [layer_path]}]
    )
    program.with_name(f"{program.name}.oci.tar").write_bytes(tar_of(files, {}))


def main() -> None:
    program = Path(sys.argv[1])
    licences = program.with_name("LICENCES.txt").read_bytes()
    version, cpu = sys.argv[2:4]
    platforms = [f"{system}_{cpu}" for system in ("manylinux2014", "musllinux_1_1")]
    write_wheel(program.parent, program, licences, version, platforms)
    write_image(program, licences, version, cpu)


if __name__ == "__main__":
    main()
