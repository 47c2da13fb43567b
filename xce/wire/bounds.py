"""Keeps the work of decoding a frame in proportion to its size."""

from xce.wire.frames import WORD_BYTES, BadFrame

NESTING_DEPTH = 16
# In all the lists of one request together. A record counts once for each of its fields.
VALUES_PER_REQUEST = 128 * 1024
VALUES_PER_JOIN = 512 * 1024  # It may list every task of a job.


class NotServed(Exception):
    """A frame is well formed, but holds something that this build does not know or honour.

    The argument names that thing, as a noun phrase.
    """


def traversal_words(frame_bytes: int) -> int:
    """Many pointers may share one target, which would make a small frame a huge record.

    The codec follows nearly every pointer once, so twice the frame is ample.
    """
    return 2 * frame_bytes // WORD_BYTES + 64


class Allowance:
    """How many values the lists of one frame may still yield.

    A list may declare millions of items that take no space. An honest item takes at least half
    a word for each of its values, with some slack for short lists of small numbers.
    """

    __slots__ = ("_affordable", "_cap", "_spent")

    def __init__(self, frame_bytes: int, cap: int | None) -> None:
        self._affordable = 2 * frame_bytes // WORD_BYTES + 64
        self._cap = cap
        self._spent = 0

    def spend(self, values: int) -> None:
        self._spent += values
        if self._spent > self._affordable:
            raise BadFrame("the frame's lists declare more items than it can hold")
        if self._cap and self._spent > self._cap:
            raise NotServed(f"a request with more than {self._cap} values in its lists")
