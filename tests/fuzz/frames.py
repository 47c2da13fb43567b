"""A byte stream from a stranger. Its first byte says in what pieces it arrives."""

import contextlib
from random import Random

from tests.fuzz import mutation
from tests.fuzz.rig import can_travel
from tests.fuzz.stories import STORIES
from xce.model.messages import Credentials, Reply, Request
from xce.wire import bindings
from xce.wire.codec import decode, encode
from xce.wire.frames import BadFrame, FrameReader


def run(data):
    reader, frames = FrameReader(), []
    size = 1 + 8 * data[0] if data else 1
    with contextlib.suppress(BadFrame):
        for start in range(1, len(data), size):
            frames += map(decode, reader.feed(data[start : start + size]))
    return frames


def seeds():
    random, frames = Random(0), []
    for binding in (*bindings.REQUESTS, *bindings.REPLIES):
        bodies = (mutation.make(binding.record, random) for _ in range(1000))
        if binding.opcode == "reply":
            tries = (Reply(1, body) for body in bodies)
        else:
            tries = (Request(1, body, Credentials("host", "token")) for body in bodies)
        frames.append(encode(next(filter(can_travel, tries))))
    frames += [step.data for _, step in STORIES["base protocol"]]
    return [b"\x20" + frame for frame in frames]
