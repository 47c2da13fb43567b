"""Cutting a stream into frames."""

import struct
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.strategies import quick
from xce.wire.frames import SEGMENTS, BadFrame, FrameReader, split_segments


def framed(*segments):
    sizes = [len(segment) // 8 for segment in segments]
    header = struct.pack(f"<{1 + len(sizes)}I", len(sizes) - 1, *sizes)
    return header + bytes(len(header) % 8) + b"".join(segments)


words = st.lists(st.binary(min_size=8, max_size=8), max_size=3).map(b"".join)
segment_lists = st.lists(words, min_size=1, max_size=5)


@quick(100)
@given(st.lists(segment_lists, max_size=4), st.lists(st.integers(0, 300), max_size=10))
def test_any_split_of_the_stream_gives_the_same_frames(messages, cuts):
    frames = [framed(*segments) for segments in messages]
    stream = b"".join(frames)
    for edges in ([0, *sorted(cuts), None], range(len(stream) + 1)):
        reader = FrameReader()
        found = [
            frame for start, end in pairwise(edges) for frame in reader.feed(stream[start:end])
        ]
        assert found == frames
    assert [split_segments(frame) for frame in frames] == messages


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (struct.pack("<II", 0, 2**32 - 1), "the limit is 64"),
        (struct.pack("<II", 0, 8), "declares 72 bytes"),
        (struct.pack("<4I", 2, 3, 3, 1), "declares 72 bytes"),
        (struct.pack("<4I", 1, 2**31, 2**31, 0), "the limit is 64"),
        (struct.pack("<II", SEGMENTS, 0), "513 segments"),
        (struct.pack("<II", 2**32 - 1, 0), "4294967296 segments"),
        (b"GET / HTTP/1.1\r\n", "segments"),
    ],
)
def test_a_header_alone_is_enough_to_refuse_a_frame(header, words):
    with pytest.raises(BadFrame, match=words):
        list(FrameReader(64).feed(header))


def test_a_frame_may_be_as_large_as_the_limit():
    frame = framed(bytes(56))
    assert list(FrameReader(64).feed(frame)) == [frame]


def test_the_limit_is_read_again_for_each_frame():
    small, large = framed(bytes(8)), framed(bytes(800))
    reader = FrameReader(16)
    frames = reader.feed(small + large + large)
    assert next(frames) == small
    reader.limit = 1000
    assert next(frames) == large
    reader.limit = 16
    with pytest.raises(BadFrame):
        next(frames)


def test_frames_left_unread_come_first_next_time():
    first, second, third = (framed(bytes([number]) * 8) for number in range(3))
    reader = FrameReader()
    assert next(reader.feed(first + second)) == first
    assert list(reader.feed(third)) == [second, third]
