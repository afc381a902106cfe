"""Files for the tests of recordings and formats: reading ours by record/FORMAT, making Tachyon's."""

import json
import re
import struct
import subprocess
import zlib
from collections import Counter, namedtuple

from harness import ROOT, TESTS, parse_collapsed, python, top

FORMAT_1 = TESTS / "data" / "format1.ttop"
MODES = ["wall", "cpu", "gil", "exception"]
FORMATS = sorted(
    name
    for source in (ROOT / "src" / "export").rglob("*.c")
    for name in re.findall(r'const Format FORMAT_\w+ = {\s*\.name = "(.*)"', source.read_text())
)


def flags(format_name, baseline=FORMAT_1):
    return [f"--{format_name}", *([baseline] if format_name == "diff-flamegraph" else [])]


def replayed(path, *options):
    """The recording's collapsed stacks, and what was said about it."""
    done = top("replay", "--collapsed", "-o-", *options, path)
    return parse_collapsed(done.stdout), done.stderr


def jsonl_records(text):
    """The records with ids replaced by what they stand for, and lists by their lengths."""
    strings, frames, counts, outline = {}, {}, Counter(), []
    for record in map(json.loads, text.splitlines()):
        assert re.fullmatch("[0-9a-f]{32}", record.pop("run_id"))
        strings.update((item["str_id"], item["value"]) for item in record.get("strings", []))
        for frame in record.get("frames", []):
            number = frame.pop("frame_id")
            names = strings[frame.pop("path_str_id")], strings[frame.pop("func_str_id")]
            frames[number] = (*names, *frame.items())
        for entry in record.get("entries", []):
            counts[frames[entry["frame_id"]], "self"] += entry["self"]
            counts[frames[entry["frame_id"]], "cumulative"] += entry["cumulative"]
        outline.append([(k, len(v) if isinstance(v, list) else v) for k, v in record.items()])
    return outline, counts


Chunk = namedtuple("Chunk", "start end kind storage")


def chunks(data):
    found, at = [], 12
    while at < len(data):
        marker, kind, storage, size, _, body_sum, own_sum = struct.unpack_from("<4s2B4I", data, at)
        assert marker == b"\xf5CHK"
        assert own_sum == zlib.crc32(data[at : at + 18])
        assert body_sum == zlib.crc32(data[at + 22 : at + 22 + size])
        found.append(Chunk(at, at + 22 + size, kind, storage))
        at += 22 + size
    return found


def chunk(kind, storage, body, plain_size):
    header = struct.pack(
        "<4s2B3I", b"\xf5CHK", kind, storage, len(body), plain_size, zlib.crc32(body)
    )
    return header + struct.pack("<I", zlib.crc32(header)) + body


def tachyon(*arguments, **options):
    command = [python("3.15"), "-m", "profiling.sampling", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def varint(value):
    head = bytearray()
    while value >= 0x80:
        head.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(head) + bytes([value])


def zigzag(value):
    return varint(value << 1 if value >= 0 else ~value << 1 | 1)


class TachyonFile:
    """Builds an uncompressed .bin. A frame is (file, function, line); stacks are root first."""

    HOLDS_GIL = 1

    def __init__(self, order="<"):
        self.order = order
        self.records = bytearray()
        self.strings, self.frames, self.threads = {}, {}, set()
        self.count = 0

    def _record(self, tid, kind, body, count=1):
        self.records += struct.pack(self.order + "QIB", tid, 0, kind) + body
        self.threads.add(tid)
        self.count += count

    def _frames(self, stack):
        numbers = [self.frames.setdefault(frame, len(self.frames)) for frame in reversed(stack)]
        return b"".join(map(varint, [len(stack), *numbers]))

    def sample(self, tid, stack, gap_us=1000, status=0):
        self._record(tid, 1, varint(gap_us) + bytes([status]) + self._frames(stack))

    def push(self, tid, kept, stack):
        self._record(tid, 2, varint(1000) + b"\0" + varint(kept) + self._frames(stack))

    def pop_push(self, tid, popped, stack):
        self._record(tid, 3, varint(1000) + b"\0" + varint(popped) + self._frames(stack))

    def repeat(self, tid, count, gap_us=1000, status=0):
        self._record(tid, 0, varint(count) + (varint(gap_us) + bytes([status])) * count, count)

    def _string(self, text):
        encoded = text if isinstance(text, bytes) else text.encode()
        return varint(self.strings.setdefault(encoded, len(self.strings)))

    def write(self, path, version=1, count=None, interval_us=1000):
        frames = b"".join(
            self._string(file) + self._string(name) + zigzag(line) + b"\0\1\0\xff"
            for file, name, line in self.frames
        )
        strings = b"".join(varint(len(text)) + text for text in self.strings)
        strings_at = 64 + len(self.records)
        frames_at = strings_at + len(strings)
        fields = [0x54414348, version, 3, 15, 1, 0, 5000, interval_us, count or self.count]
        fields += [len(self.threads), strings_at, frames_at, 0, 1]
        header = struct.pack(self.order + "II4B3QI2Q2I", *fields)
        sizes = len(self.strings), len(self.frames), frames_at + len(frames) + 32
        footer = struct.pack(self.order + "IIQ16x", *sizes)
        path.write_bytes(header + self.records + strings + frames + footer)
        return path
