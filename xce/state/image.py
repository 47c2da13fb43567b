"""The state as of one LSN, as blocks of MessagePack: for snapshots, backups and digests."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from xce.model.claims import Claim
from xce.model.config import Config
from xce.model.jobs import Job
from xce.model.record import Record
from xce.model.version import STATE_VERSION
from xce.model.workers import Worker
from xce.state.clients import KnownClient, Remembered
from xce.state.tables import State

# Encoding or loading a block holds the interpreter's lock, so blocks are small.
ROWS_PER_BLOCK = 250
BLOBS_PER_BLOCK = 8


class Counters(Record, tag="counters"):
    version: int
    lsn: int
    now_ms: int
    last_job_id: int
    last_blob_id: int
    horizon_lsn: int
    config: Config


class BlobRows(Record, tag="blobs"):
    rows: Sequence[tuple[int, bytes]]


class WorkerRows(Record, tag="workers"):
    rows: Sequence[Worker]


class JobRows(Record, tag="jobs"):
    rows: Sequence[Job]


class ClaimRows(Record, tag="claims"):
    rows: Sequence[Claim]


class ClientRows(Record, tag="clients"):
    rows: Sequence[KnownClient]


class ResultRows(Record, tag="results"):
    rows: Sequence[Remembered]


_Rows = BlobRows | WorkerRows | JobRows | ClaimRows | ClientRows | ResultRows
_decoder: msgspec.msgpack.Decoder[Counters | _Rows] = msgspec.msgpack.Decoder(Counters | _Rows)


class NewerState(Exception):
    """The cluster's state is at a version that this release does not know."""

    def __init__(self, version: int) -> None:
        super().__init__(f"state version {version}, and this release knows up to {STATE_VERSION}")


@dataclass(frozen=True, slots=True)
class Image:
    """Shares only immutable records with the state, so another thread may encode it."""

    counters: Counters
    tables: tuple[_Rows, ...]

    @staticmethod
    def of(state: State) -> "Image":
        jobs, blobs, clients = state.jobs, state.blobs, state.clients
        counters = Counters(
            state.version,
            state.lsn,
            state.now_ms,
            jobs.last_id,
            blobs.last_id,
            clients.horizon_lsn,
            state.config,
        )
        tables = (
            BlobRows(list(blobs.contents.items())),
            WorkerRows(list(state.workers.values())),
            JobRows(list(jobs.rows.values())),
            ClaimRows(list(state.ledger.claims.values())),
            ClientRows(list(clients.known.values())),
            ResultRows(list(clients.results.values())),
        )
        return Image(counters, tables)

    def blocks(self) -> Iterator[bytes]:
        yield msgspec.msgpack.encode(self.counters)
        for table in self.tables:
            size = BLOBS_PER_BLOCK if isinstance(table, BlobRows) else ROWS_PER_BLOCK
            for start in range(0, len(table.rows), size):
                part = msgspec.structs.replace(table, rows=table.rows[start : start + size])
                yield msgspec.msgpack.encode(part)

    def digest(self) -> str:
        """Equal on every controller at equal LSN: tables keep the order that the log gave them."""
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()


def restore(blocks: Iterable[bytes]) -> State:
    state = State()
    for position, block in enumerate(blocks):
        # Before the typed decoding, which a newer version's added fields would fail.
        if position == 0 and (version := msgspec.msgpack.decode(block)[1]) > STATE_VERSION:
            raise NewerState(version)
        _load(state, _decoder.decode(block))
        state.changed_jobs, state.changed_workers = [], []
    state.jobs.sort_finished()
    return state


def _load(state: State, block: Counters | _Rows) -> None:
    match block:
        case Counters():
            state.version, state.lsn, state.now_ms = block.version, block.lsn, block.now_ms
            state.jobs.last_id, state.blobs.last_id = block.last_job_id, block.last_blob_id
            state.clients.horizon_lsn = block.horizon_lsn
            state.set_config(block.config)
        case BlobRows():
            for blob_id, content in block.rows:
                state.blobs.record(blob_id, content)
        case WorkerRows():
            for worker in block.rows:
                state.put_worker(worker)
        case JobRows():
            for job in block.rows:
                state.add_job(job)
        case ClaimRows():
            for claim in block.rows:
                state.ledger.record(claim)
        case ClientRows():
            state.clients.known.update((client.id, client) for client in block.rows)
        case ResultRows():
            state.clients.results.update(((row.client, row.sequence), row) for row in block.rows)
