"""A stencil and the library must agree on every frame, sound or not."""

from random import Random

import pytest

from xce.model.messages import Reply, Request, Submitted
from xce.model.worker_messages import Contact, Heartbeat
from xce.raft.messages import Append, AppendReply, Entry, EntryKind
from xce.wire import codec
from xce.wire.frames import BadFrame
from xce.wire.loading import OPCODES


def frames(random):
    numbers = [random.choice([0, 1, 2**64 - 1, random.getrandbits(64)]) for _ in range(8)]
    payloads = [random.randbytes(random.choice([0, 1, 7, 8, 3000])) for _ in range(3)]
    entries = tuple(Entry(1, 2, EntryKind.COMMAND, each) for each in payloads)
    for some in ((), entries[:1], entries):
        append = Append(*numbers[:4], some, *numbers[4:])
        yield Request(0, append, None, OPCODES["replEntry"])
    yield Request(0, AppendReply(numbers[0], True, *numbers[1:3]), None, OPCODES["replAck"])
    yield Reply(numbers[0], Submitted(numbers[1]), OPCODES["jobsub"])
    yield Request(numbers[0], Heartbeat(), None, OPCODES["heartbeat"])
    yield Reply(numbers[0], Contact(*numbers[1:6], (), numbers[6]), OPCODES["heartbeat"])


def outcome(decode, data):
    try:
        return decode(data)
    except BadFrame:
        return BadFrame


@pytest.mark.parametrize("seed", range(10))
def test_each_reads_what_the_other_wrote_and_damage_alike(seed):
    random, stencils = Random(seed), codec._stencils()
    for frame in frames(random):
        data = stencils.write(frame)
        assert stencils.read(data) == codec._decode(data) == frame
        assert codec.decode(codec._encode(frame)) == frame
        for place in range(min(len(data), 250)):
            damaged = bytearray(data)
            damaged[place] ^= 1 << random.randrange(8)
            for each in (bytes(damaged), data[:place], data + bytes(place)):
                assert outcome(codec.decode, each) == outcome(codec._decode, each)
