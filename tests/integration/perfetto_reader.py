"""Reads a Perfetto trace as its importer would, and fails on whatever that would lose."""

import subprocess
import tempfile
from collections import defaultdict, namedtuple
from functools import cache

from harness import TESTS, missing

STATE_CLEARED, NEEDS_STATE = 1, 2

Frame = namedtuple("Frame", "name path line kind mapping address")
Sample = namedtuple("Sample", "source time pid tid task frames weight")
Slice = namedtuple("Slice", "name start end notes frames")
Task = namedtuple("Task", "iid name parent kind")


@cache
def message_class(name):
    try:
        from google.protobuf import descriptor_pb2, message_factory

        with tempfile.NamedTemporaryFile() as compiled:
            command = ["protoc", "-o", compiled.name, "perfetto.proto"]
            subprocess.run(command, cwd=TESTS / "data", check=True)
            files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read())
    except (ImportError, FileNotFoundError):
        missing("protobuf-compiler or python3-protobuf")
    return message_factory.GetMessages(files.file)[name]


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def on_the_wire(data, *path):
    """The values at a path of field numbers: integers for varints, and bytes for the others."""
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        if tag >> 3 == path[0]:
            yield from on_the_wire(value, *path[1:]) if path[1:] else [value]


class Sequence:
    def __init__(self, packet):
        assert packet.sequence_flags == STATE_CLEARED, "a sequence starts by clearing its state"
        defaults = packet.trace_packet_defaults.stack_sample_defaults
        assert defaults.source, "the viewer lists samples by their source"
        assert defaults.primary_descriptor.name, "weights need a descriptor"
        assert defaults.primary_descriptor.HasField("unit")
        self.source = defaults.source
        self.tables = defaultdict(dict)
        self.frames = cache(self.read_frames)

    def intern(self, data):
        for field, entries in data.ListFields():
            for entry in entries:
                assert entry.iid >= 1, "iids start at 1"
                assert entry.iid not in self.tables[field.name], "an iid never changes"
                self.tables[field.name][entry.iid] = entry

    def get(self, table, iid):
        assert iid in self.tables[table], f"{table} {iid} is used before it is defined"
        return self.tables[table][iid]

    def text(self, table, iid):
        return self.get(table, iid).str.decode()

    def frame(self, iid):
        frame = self.get("frames", iid)
        path = mapping = None
        if frame.HasField("source_path_iid"):
            path = self.text("source_paths", frame.source_path_iid)
        if frame.mapping_id:
            parts = self.get("mappings", frame.mapping_id).path_string_ids
            mapping = "".join("/" + self.text("mapping_paths", part) for part in parts)
        line = frame.line_number if frame.HasField("line_number") else None
        kind = frame.Kind.Name(frame.kind) if frame.HasField("kind") else frame.kind_str
        name = self.text("function_names", frame.function_name_id)
        return Frame(name, path, line, kind, mapping, frame.rel_pc)

    def read_frames(self, iid):
        frames = tuple(map(self.frame, self.get("callstacks", iid).frame_ids))
        assert frames, "an empty callstack loses the sample"
        return frames

    def task(self, iid):
        if not iid:
            return None
        context = self.get("async_contexts", iid)
        assert context.parent_iid < iid, "parents come first"
        return Task(iid, context.name, self.task(context.parent_iid), context.kind)


class Trace:
    """`slices` are by (tid, track's name), and `counters` by (pid, track's name)."""

    def __init__(self, path):
        self.data = path.read_bytes()
        assert self.data[0] == 0x0A
        trace = message_class("Trace").FromString(self.data)
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == len(self.data), "every field and value is in the schema"
        self.sequences, self.tracks, self.open, self.free_from = {}, {}, {}, {}
        self.samples, self.processes, self.threads = [], {}, {}
        self.slices, self.counters = defaultdict(list), defaultdict(list)
        for packet in trace.packet:
            self.add_packet(packet)
        assert not self.open, "every slice ends"

    def add_packet(self, packet):
        number = packet.trusted_packet_sequence_id
        assert number, "every packet has a sequence"
        if number not in self.sequences or packet.sequence_flags == STATE_CLEARED:
            self.sequences[number] = Sequence(packet)
            return
        assert packet.sequence_flags == NEEDS_STATE
        sequence = self.sequences[number]
        if packet.HasField("interned_data"):
            sequence.intern(packet.interned_data)
        assert packet.HasField("timestamp") and packet.timestamp < 2**63
        if packet.HasField("track_descriptor"):
            self.add_track(packet.track_descriptor)
        elif packet.HasField("track_event"):
            self.add_event(sequence, packet.timestamp, packet.track_event)
        else:
            self.add_sample(sequence, packet.timestamp, packet.stack_sample)

    def add_track(self, track):
        assert track.uuid, "a uuid is mandatory"
        earlier = self.tracks.setdefault(track.uuid, track)
        assert earlier.parent_uuid == track.parent_uuid, "no track is given another parent"
        if track.HasField("process"):
            assert track.process.pid > 0
            self.processes[track.process.pid] = track.process.process_name
        elif track.HasField("thread"):
            key = track.thread.pid, track.thread.tid
            assert key[0] in self.processes and key[1] > 0
            assert key == (earlier.thread.pid, earlier.thread.tid)
            if earlier is track and key in self.threads:  # it stands for a new thread with that id
                assert self.threads[key] != track.thread.thread_name, "one uuid for each thread"
            self.threads[key] = track.thread.thread_name
        else:
            assert track.name and track.parent_uuid in self.tracks, "parents are declared first"

    def add_event(self, sequence, time, event):
        uuid = event.track_uuid
        assert uuid in self.tracks, "tracks are declared first"
        track = self.tracks[uuid]
        parent = self.tracks[track.parent_uuid]
        assert event.HasField("type")
        assert track.HasField("counter") == (event.type == event.COUNTER)
        assert time >= self.free_from.get(uuid, 0), "a track's events never overlap"
        self.free_from[uuid] = time
        if event.type == event.COUNTER:
            assert event.HasField("counter_value")
            self.counters[parent.process.pid, track.name].append((time, event.counter_value))
        elif event.type == event.SLICE_BEGIN:
            assert uuid not in self.open
            name = event.name or sequence.text("event_names", event.name_iid)
            notes = {
                note.name: getattr(note, note.WhichOneof("value"))
                for note in event.debug_annotations
            }
            frames = sequence.frames(event.callstack_iid) if event.callstack_iid else ()
            self.open[uuid] = Slice(name, time, None, notes, frames)
        else:
            assert uuid in self.open, "an unmatched end counts as data loss"
            ended = self.open.pop(uuid)._replace(end=time)
            self.slices[parent.thread.tid, track.name].append(ended)

    def add_sample(self, sequence, time, sample):
        context = sample.task_context
        assert context.pid in self.processes
        assert not context.tid or (context.pid, context.tid) in self.threads
        assert sample.HasField("primary_weight"), "a weight has no default"
        task, frames = sequence.task(context.async_id), sequence.frames(sample.callstack_iid)
        ids = context.pid, context.tid
        self.samples.append(
            Sample(sequence.source, time, *ids, task, frames, sample.primary_weight)
        )
