"""Cuts a byte stream into the frames of Cap'n Proto's standard, unpacked stream framing."""

import struct
from collections.abc import Iterator

from xce.model import limits

WORD_BYTES = 8
SEGMENTS = 512  # Per frame. Cap'n Proto's own stream readers stop here too.

_FIRST_WORD = struct.Struct("<II")


class BadFrame(Exception):
    """Bytes that are not a frame, or a frame over a limit. The stream is of no further use."""


def _frame_size(head: bytes | bytearray) -> int | None:
    """The length of the frame that starts `head`, or None while its header is incomplete."""
    if len(head) < WORD_BYTES:
        return None
    first_word: tuple[int, ...] = _FIRST_WORD.unpack_from(head)
    further_segments, words = first_word
    if not further_segments:
        return WORD_BYTES * (1 + words)
    if further_segments >= SEGMENTS:
        raise BadFrame(
            f"the frame declares {further_segments + 1} segments, and the limit is {SEGMENTS}"
        )
    header_words = 1 + (further_segments + 1) // 2
    if len(head) < WORD_BYTES * header_words:
        return None
    words += sum(struct.unpack_from(f"<{further_segments}I", head, WORD_BYTES))
    return WORD_BYTES * (header_words + words)


def split_segments(frame: bytes) -> list[bytes]:
    """The segments of exactly one whole frame."""
    if _frame_size(frame) != len(frame):
        raise BadFrame(f"the frame's header does not declare the {len(frame)} bytes that it has")
    count = 1 + _FIRST_WORD.unpack_from(frame)[0]
    if count == 1:
        return [frame[WORD_BYTES:]]
    segments, start = [], WORD_BYTES * (1 + count // 2)
    for words in struct.unpack_from(f"<{count}I", frame, 4):
        segments.append(frame[start : start + WORD_BYTES * words])
        start += WORD_BYTES * words
    return segments


class FrameReader:
    """Holds only bytes that have arrived: a declared length is checked, never allocated."""

    def __init__(self, limit: int = limits.FRAME_BYTES) -> None:
        self.limit = limit  # May change between two frames of one `feed`.
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        """The frames that are now whole. Those left unread come first in the next call."""
        self._buffer += data
        return self._whole_frames()

    def __len__(self) -> int:
        return len(self._buffer)

    def has_whole_frame(self) -> bool:
        size = _frame_size(self._buffer)
        return size is not None and size <= len(self._buffer)

    def _whole_frames(self) -> Iterator[bytes]:
        buffer = self._buffer
        while (size := _frame_size(buffer)) is not None:
            if size > self.limit:
                raise BadFrame(f"the frame declares {size} bytes, and the limit is {self.limit}")
            if len(buffer) < size:
                return
            frame = bytes(buffer[:size])
            del buffer[:size]  # A bytearray drops its front without moving the rest.
            yield frame
