"""Plays a recording of rbkit's server back on loopback."""

import gzip
import json
import struct
import threading
from contextlib import contextmanager

import msgpack
import zmq

from support import outside

RECORDINGS = outside.PROJECT / "tests" / "capture" / "rbkit"


def truth(version):
    return json.loads((RECORDINGS / f"rbkit-{version}.truth.json").read_text())


def exchanges(version):
    """Each recorded command, its reply, and the frames published before the next command."""
    data = gzip.decompress((RECORDINGS / f"rbkit-{version}.frames.gz").read_bytes())
    found, at = [], 0
    while at < len(data):
        tag, size = struct.unpack_from(">cI", data, at)
        frame = data[at + 5 : at + 5 + size]
        at += 5 + size
        if tag == b"C":
            found.append([frame])
        else:
            found[-1].append(frame)
    return found


class Replay:
    """A command that is next in the recording gets its reply and frames; any other, only a reply."""

    def __init__(self, version, edit):
        self.commands = []
        self.script = exchanges(version)
        self.handshake = self.script.pop(0)[1]
        self.edit = edit
        self.done = threading.Event()
        self.context = zmq.Context()
        self.context.linger = 0
        self.events, self.requests = self.context.socket(zmq.XPUB), self.context.socket(zmq.REP)
        ports = [socket.bind_to_random_port("tcp://127.0.0.1") for socket in (self.events, self.requests)]
        self.address = "rbkit://127.0.0.1:{}:{}".format(*ports)

    def serve(self):
        subscribed = False
        while not self.done.is_set():
            if not self.requests.poll(20):
                continue
            command = self.requests.recv()
            self.commands.append(command.decode())
            if command == b"handshake":
                self.requests.send(self.handshake)
                continue
            subscribed = subscribed or (self.events.poll(10_000) and self.events.recv())
            if self.script[0][0] == b"start_memory_profile" != command:
                self.script.pop(0)
            frames = self.script.pop(0)[2:] if self.script[0][0] == command else []
            for frame in frames:
                for edited in self.edit(msgpack.unpackb(frame, strict_map_key=False), frame):
                    self.events.send(edited)
            self.requests.send(b"ok")


@contextmanager
def replaying(version="2.1", edit=lambda message, frame: [frame]):
    replay = Replay(version, edit)
    thread = threading.Thread(target=replay.serve)
    thread.start()
    try:
        yield replay
    finally:
        replay.done.set()
        thread.join()
        replay.context.destroy()
