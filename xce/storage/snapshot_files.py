"""Snapshots of the state: where in the log each stands, and then the state's own blocks."""

from collections.abc import Collection
from contextlib import closing
from itertools import chain
from pathlib import Path

import msgspec

import wal
from xce.raft.effects import Snapshot, SnapshotPoint
from xce.raft.messages import CHUNK_BYTES, SnapshotChunk
from xce.state.image import Image, restore
from xce.state.tables import State
from xce.storage.identity import SNAPSHOTS

_MAGIC, _FORMAT = b"XCE-SNP\n", 1


class SnapshotFiles:
    def __init__(self, directory: Path, files: wal.FileSystem) -> None:
        self.store = wal.Snapshots(directory / SNAPSHOTS, _MAGIC, _FORMAT, files)

    def save(self, point: SnapshotPoint, image: Image) -> Snapshot:
        blocks = chain([msgspec.msgpack.encode(point)], image.blocks())
        return Snapshot(point, self.store.write(point.lsn, blocks))

    def load(self, lsn: int) -> tuple[Snapshot, State]:
        with closing(self.store.read(lsn)) as blocks:
            point = msgspec.msgpack.decode(next(blocks), type=SnapshotPoint)
            state = restore(blocks)
        if not lsn == point.lsn == state.lsn:
            raise wal.Damaged(self.store.path(lsn), 0, f"the file holds LSN {point.lsn}")
        return Snapshot(point, self.store.size(lsn)), state

    def check(self, lsn: int) -> SnapshotPoint:
        blocks = self.store.read(lsn)
        first = next(blocks)
        for _ in blocks:
            pass
        return msgspec.msgpack.decode(first, type=SnapshotPoint)

    def fill(self, chunk: SnapshotChunk) -> SnapshotChunk:
        """Raises `Damaged` before a transfer begins, since the receiver would refuse its end."""
        if chunk.offset == 0:
            self.check(chunk.lsn)
        data = self.store.read_chunk(chunk.lsn, chunk.offset, CHUNK_BYTES)
        return msgspec.structs.replace(chunk, data=data)

    def receive(self, chunk: SnapshotChunk) -> tuple[Snapshot, State] | None:
        """Store a chunk. With the last, check the file, make it durable and load it."""
        self.store.receive_chunk(chunk.offset, chunk.data)
        if chunk.offset + len(chunk.data) < chunk.size:
            return None
        self.store.finish_receiving(chunk.lsn)
        return self.load(chunk.lsn)

    def prune(self, keep: int, in_use: Collection[int]) -> int:
        """Delete all but the latest `keep`, and return the LSN that the log may be trimmed to."""
        lsns = self.store.indexes()
        for lsn in lsns[:-keep]:
            if lsn not in in_use:
                self.store.remove(lsn)
        # The log behind each kept snapshot lets it stand in for a later one that is damaged.
        return lsns[-keep:][0] if lsns else 0
