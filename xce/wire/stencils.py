"""A short cut for the commonest frames, which differ only in a few numbers.

The library encodes one specimen of each kind, with marks for numbers. After that, such a frame is
the specimen's words with other numbers in the marks' places. Any frame that is not exactly that
goes through the library.
"""

import struct
from collections.abc import Callable, Sequence
from operator import itemgetter

import msgspec

from xce.model.messages import Frame, Reply, Request, Submitted
from xce.model.worker_messages import Contact, Heartbeat
from xce.raft.messages import Append, AppendReply, Entry, EntryKind
from xce.wire.frames import WORD_BYTES
from xce.wire.loading import OPCODES

KINDS = (Append, AppendReply, Submitted, Heartbeat, Contact)
_MARKS = [0x0123456789ABCD00 + number for number in range(10)]
_SEGMENT_SIZE_BIT, _LIST_SIZE_BIT = 32, 35  # Where a header and a list pointer hold their sizes.
_APPEND, _ACKNOWLEDGE, _SUBMIT, _BEAT = map(
    OPCODES.__getitem__, ("replEntry", "replAck", "jobsub", "heartbeat")
)
_pack_entries = msgspec.msgpack.Encoder().encode
_unpack_entries = msgspec.msgpack.Decoder(tuple[Entry, ...]).decode


def _words(data: bytes) -> list[int]:
    return list(struct.unpack(f"<{len(data) // WORD_BYTES}Q", data))


class _Stencil:
    def __init__(self, words: Sequence[int], count: int) -> None:
        marks = _MARKS[:count]
        fixed = [place for place, word in enumerate(words) if word not in marks]
        self._layout = struct.Struct(f"<{len(words)}Q")
        self._fixed_of = itemgetter(*fixed)
        self._fixed = self._fixed_of(words)
        # With one position, `itemgetter` would give no tuple.
        self._numbers_of = itemgetter(*map(words.index, marks * 2 if count == 1 else marks))
        sources = [*marks, *self._fixed]
        self._in_place = itemgetter(*map(sources.index, words))
        self.size = self._layout.size

    def write(self, numbers: tuple[int, ...]) -> bytes:
        return self._layout.pack(*self._in_place(numbers + self._fixed))

    def read(self, data: bytes) -> tuple[int, ...] | None:
        if len(data) < self.size:
            return None
        words = self._layout.unpack_from(data)
        return self._numbers_of(words) if self._fixed_of(words) == self._fixed else None


def _append(numbers: Sequence[int], entries: tuple[Entry, ...]) -> Request:
    term, history, previous_lsn, previous_term, commit_lsn, round, matched, incarnation = numbers[
        :8
    ]
    body = Append(
        term, history, previous_lsn, previous_term, entries, commit_lsn, round, matched, incarnation
    )
    return Request(0, body, None, _APPEND)


def _contact(numbers: Sequence[int]) -> Reply:
    seq, term, interval_ms, lease_ms, retain_ms, history, spread_ms = numbers[:7]
    return Reply(
        seq, Contact(term, interval_ms, lease_ms, retain_ms, history, (), spread_ms), _BEAT
    )


class Stencils:
    """`write` and `read` return `None` for a frame that no stencil fits."""

    def __init__(self, encode: Callable[[Frame], bytes]) -> None:
        first, second, third, *_ = _MARKS
        self._submitted = _Stencil(_words(encode(Reply(first, Submitted(second), _SUBMIT))), 2)
        accepted = Request(0, AppendReply(first, True, second, third))
        self._accepted = _Stencil(_words(encode(accepted)), 3)
        self._beat = _Stencil(_words(encode(Request(first, Heartbeat()))), 1)
        self._contact = _Stencil(_words(encode(_contact(_MARKS))), 7)
        heartbeat = _words(encode(_append(_MARKS, ())))
        self._heartbeat = _Stencil(heartbeat, 8)
        # Entries follow the same words, of which the header and one pointer tell their size.
        entries = (Entry(0, 0, EntryKind.NO_OP),)
        words = _words(encode(_append(_MARKS, entries)))[: len(heartbeat)]
        (pointer,) = (at for at in range(1, len(words)) if words[at] != heartbeat[at])
        self._header = heartbeat[0]
        self._pointer = words[pointer] - (len(_pack_entries(entries)) << _LIST_SIZE_BIT)
        words[0], words[pointer] = _MARKS[8:]
        self._entries = _Stencil(words, 10)

    def write(self, frame: Frame) -> bytes | None:
        body = frame.body
        try:
            if isinstance(frame, Reply):
                if type(body) is Submitted and frame.opcode == _SUBMIT and not body.warning:
                    return self._submitted.write((frame.seq, body.job_id))
                if type(body) is Contact and frame.opcode == _BEAT:
                    *numbers, sensors, spread_ms, doomed = msgspec.structs.astuple(body)
                    if not (sensors or doomed):
                        return self._contact.write((frame.seq, *numbers, spread_ms))
            elif type(body) is Heartbeat and not frame.credentials:
                return self._beat.write((frame.seq,))
            elif frame.seq or frame.credentials:
                return None
            elif type(body) is Append:
                return self._write_append(body)
            elif type(body) is AppendReply and body == AppendReply(
                body.term, True, body.lsn, body.round
            ):
                return self._accepted.write((body.term, body.lsn, body.round))
        except struct.error:  # The library says what is wrong with it.
            pass
        return None

    def read(self, data: bytes) -> Frame | None:
        size = len(data)
        if size == self._accepted.size and (numbers := self._accepted.read(data)):
            term, lsn, round = numbers
            return Request(0, AppendReply(term, True, lsn, round), None, _ACKNOWLEDGE)
        if size == self._submitted.size and (numbers := self._submitted.read(data)):
            return Reply(numbers[0], Submitted(numbers[1]), _SUBMIT)
        if size == self._beat.size and (numbers := self._beat.read(data)):
            return Request(numbers[0], Heartbeat(), None, _BEAT)
        if size == self._contact.size and (numbers := self._contact.read(data)):
            return _contact(numbers)
        if size == self._heartbeat.size and (numbers := self._heartbeat.read(data)):
            return _append(numbers, ())
        if numbers := self._entries.read(data):
            start, length = self._entries.size, numbers[9] >> _LIST_SIZE_BIT
            if (
                length
                and numbers[8:] == self._sizes(length)
                and 0 <= size - start - length < WORD_BYTES
                and not size % WORD_BYTES
            ):
                return _append(numbers, _unpack_entries(memoryview(data)[start : start + length]))
        return None

    def _write_append(self, body: Append) -> bytes:
        numbers = (
            body.term,
            body.history,
            body.previous_lsn,
            body.previous_term,
            body.commit_lsn,
            body.round,
            body.matched_lsn,
            body.incarnation,
        )
        if not body.entries:
            return self._heartbeat.write(numbers)
        data = _pack_entries(body.entries)
        head = self._entries.write(numbers + self._sizes(len(data)))
        return b"".join((head, data, bytes(-len(data) % WORD_BYTES)))

    def _sizes(self, length: int) -> tuple[int, int]:
        words = -(-length // WORD_BYTES)
        return self._header + (words << _SEGMENT_SIZE_BIT), self._pointer + (
            length << _LIST_SIZE_BIT
        )
