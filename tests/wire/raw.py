"""Builds and reads frames with pycapnp alone, as another program would."""

import struct

from xce.model.messages import Reply
from xce.wire.codec import decode, encode
from xce.wire.loading import ROOT


def raw_frame(**fields):
    return ROOT.new_message(**fields).to_bytes()


def body_of(opcode, **fields):
    return decode(raw_frame(opcode=opcode, **fields)).body


def fields_of(frame):
    with ROOT.from_bytes(encode(frame)) as root:
        return root.to_dict()


def answer(body):
    return fields_of(Reply(1, body))["reply"]


def with_union_tag(frame, tag):
    """The same one-segment frame, with another member chosen in the root's union."""
    data = bytearray(frame)
    struct.pack_into("<H", data, 16 + 2 * ROOT.schema.node.struct.discriminantOffset, tag)
    return bytes(data)
