"""What controllers say to each other. The link tells the receiver who sent each message."""

from enum import IntEnum
from typing import dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True)
class Value(msgspec.Struct, frozen=True, gc=False, array_like=True, forbid_unknown_fields=True):
    """Immutable, and stored by position: add fields only at the end, with a default."""


class EntryKind(IntEnum):
    NO_OP = 0
    COMMAND = 1
    MEMBERSHIP = 2


class Entry(Value):
    term: int
    lsn: int
    kind: EntryKind
    payload: bytes = b""


class Append(Value):
    """Entries that follow (`previous_lsn`, `previous_term`). Without entries, a heartbeat."""

    term: int
    history: int  # See `Membership.history`.
    previous_lsn: int
    previous_term: int
    entries: tuple[Entry, ...]
    commit_lsn: int
    round: int  # The leader's counter, which the reply repeats to confirm reads.
    # What the receiver has acknowledged in this term, and under which incarnation. A receiver
    # that no longer has it has lost synced data.
    matched_lsn: int
    incarnation: int


class AppendReply(Value):
    term: int
    accepted: bool
    # If accepted, the end of the prefix that is both synced and known to match the leader's log.
    # If not, the `previous_lsn` that did not match.
    lsn: int
    round: int
    # If not accepted: the last entry that may still match.
    hint_lsn: int = 0
    hint_term: int = 0
    dropped_tail: bool = False  # Recovery dropped entries that it had acknowledged.
    is_stuck: bool = False  # Its disk is full or hangs, so it answers but can't help to commit.


class PreVote(Value):
    term: int  # The term that the sender would stand in.
    history: int
    last_lsn: int
    last_term: int


class PreVoteReply(Value):
    term: int  # The term asked about if granted, else the refuser's own.
    granted: bool


class Vote(Value):
    term: int
    history: int
    last_lsn: int
    last_term: int


class VoteReply(Value):
    term: int
    granted: bool


class TakeOver(Value):
    """The leader asks a voter that has its whole log to stand for election now."""

    term: int
    history: int


CHUNK_BYTES = 64 * 1024


class SnapshotChunk(Value):
    """(`term`, `lsn`) names the transfer: a leader has one snapshot file per LSN."""

    term: int
    history: int
    lsn: int
    last_term: int  # Of the entry at `lsn`.
    size: int
    offset: int
    data: bytes


class SnapshotChunkReply(Value):
    term: int
    lsn: int
    next_offset: int
    in_order: bool  # False asks the leader to go on from `next_offset`.


class Survey(Value):
    """The first founder asks whether the receiver has ever held an entry."""

    round: int


class SurveyReply(Value):
    term: int
    round: int
    empty: bool


Message = (
    Append
    | AppendReply
    | PreVote
    | PreVoteReply
    | Vote
    | VoteReply
    | TakeOver
    | SnapshotChunk
    | SnapshotChunkReply
    | Survey
    | SurveyReply
)
