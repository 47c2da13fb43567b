"""Raft's entries and hard state, as records and the state value of a `wal.Log`."""

import msgspec

import wal
from xce.raft.effects import AppendEntries, HardState, LogBatch, RestartAfter, TruncateAfter
from xce.raft.messages import Entry

_encode = msgspec.msgpack.Encoder().encode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


def stage(log: wal.Log, batch: LogBatch) -> None:
    """Hand a batch to the log, whose next `sync` makes it durable as one."""
    for change in batch.changes:
        match change:
            case AppendEntries():
                if change.entries[0].lsn != log.last_index + 1:
                    raise AssertionError(f"{change.entries[0].lsn} can't follow {log.last_index}")
                log.append([_encode(entry) for entry in change.entries])
            case TruncateAfter():
                log.truncate_after(change.lsn)
            case RestartAfter():
                log.reset(change.lsn)
    if batch.hard_state:
        log.set_state(_encode(batch.hard_state))


def entries_of(recovered: wal.Recovered, from_lsn: int = 0) -> list[Entry]:
    skipped = max(0, from_lsn - recovered.first_index)
    return [_decode_entry(record) for record in recovered.records[skipped:]]


def hard_state_of(recovered: wal.Recovered) -> HardState:
    return (
        msgspec.msgpack.decode(recovered.state, type=HardState) if recovered.state else HardState()
    )
