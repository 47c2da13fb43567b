"""The state as of one LSN, as blocks of MessagePack: for snapshots, backups and digests."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

import msgspec

from xce.model import limits
from xce.model.access_messages import Change
from xce.model.attempts import Task
from xce.model.backups import BackupInfo, Lineage, Staging
from xce.model.claims import Claim, PastUse
from xce.model.config import Config
from xce.model.cron import CronEntry
from xce.model.errors import XceError
from xce.model.giving_way import give_way
from xce.model.jobs import Job
from xce.model.record import Record
from xce.model.services import Service
from xce.model.site import QueueSwitch
from xce.model.text import quoted
from xce.model.tiers import Quota
from xce.model.tokens import Token
from xce.model.version import STATE_VERSION
from xce.model.workers import Worker
from xce.state.clients import KnownClient, Remembered
from xce.state.job_pages import LentPages
from xce.state.job_table import is_plain
from xce.state.lending.images import (
    LendingRows,
    ReservationRows,
    lasting_parts,
    load_rows,
    passing_parts,
)
from xce.state.named_table import full_name
from xce.state.shapes import Shape
from xce.state.tables import Staged, State

# Encoding or loading a block holds the interpreter's lock, so blocks are small.
ROWS_PER_BLOCK = 250
BLOCK_BYTES = 1024 * 1024  # Unless one row alone is larger.
LARGE_ROWS_PER_BLOCK = 8


class Counters(Record, tag="counters"):
    version: int
    lsn: int
    now_ms: int
    last_job_id: int
    last_blob_id: int
    horizon_lsn: int
    config: Config
    lineage: Lineage
    switches: tuple[QueueSwitch, ...]
    last_service_id: int = 0
    last_lending_id: int = 0


class BlobRows(Record, tag="blobs"):
    rows: Sequence[tuple[int, bytes]]


class WorkerRows(Record, tag="workers"):
    rows: Sequence[Worker]


class JobRows(Record, tag="jobs"):
    rows: Sequence[Job]


class ClaimRows(Record, tag="claims"):
    rows: Sequence[Claim]


class TaskRows(Record, tag="tasks"):
    rows: Sequence[Task]


class PastUseRows(Record, tag="past_use"):
    rows: Sequence[PastUse]


class StartRows(Record, tag="starts"):
    """When each queue last started a job on each worker. The job may be long forgotten."""

    rows: Sequence[tuple[tuple[str, str], int]]


class ClientRows(Record, tag="clients"):
    rows: Sequence[KnownClient]


class ResultRows(Record, tag="results"):
    rows: Sequence[Remembered]


class TokenRows(Record, tag="tokens"):
    rows: Sequence[Token]


class ChangeRows(Record, tag="changes"):
    rows: Sequence[Change]


class ServiceRows(Record, tag="services"):
    rows: Sequence[Service]


class CronRows(Record, tag="cron"):
    rows: Sequence[CronEntry]


class QuotaRows(Record, tag="quotas"):
    rows: Sequence[Quota]


class StagedNext(Record, tag="staged"):
    """The blocks that follow are the image of a staged backup."""

    staging: Staging


_Rows = (
    BlobRows
    | WorkerRows
    | JobRows
    | ClaimRows
    | TaskRows
    | PastUseRows
    | StartRows
    | ClientRows
    | ResultRows
    | TokenRows
    | ChangeRows
    | ServiceRows
    | CronRows
    | QuotaRows
    | LendingRows
)
Block = Counters | _Rows | StagedNext
_decoder: msgspec.msgpack.Decoder[Block] = msgspec.msgpack.Decoder(Block)
decode_block = _decoder.decode


class NewerState(Exception):
    """The cluster's state is at a version that this release does not know."""

    def __init__(self, version: int, known: int) -> None:
        super().__init__(f"its state has version {version}, and this release knows up to {known}")


class UnusableState(XceError):
    def __init__(self, position: int, cause: Exception) -> None:
        super().__init__(
            f"block {position} of a snapshot passes its checksum, but is not one that this release "
            f"can use ({quoted(repr(cause))}). If a newer release wrote it, upgrade XCE here. If "
            "not, move the data directory aside, and let the other controllers fill a new one."
        )


@dataclass(frozen=True, slots=True)
class Image:
    """Shares only immutable records with the state, so another thread may encode it."""

    parts: tuple[Block | LentPages, ...]

    @staticmethod
    def of(state: State) -> "Image":
        clients = state.clients
        parts = (
            *Image.for_backup(state).parts,
            WorkerRows(list(state.workers.values())),
            ClaimRows(list(state.ledger.claims.values())),
            TaskRows(list(state.tasks)),
            PastUseRows(list(state.ledger.past.rows.values())),
            StartRows(list(state.jobs.last_start_ms.items())),
            ClientRows(list(clients.known.values())),
            ResultRows(list(clients.results.values())),
            ChangeRows(list(state.audit)),
            *passing_parts(state.lending),
        )
        if staged := state.staged:
            return Image(
                (*parts, StagedNext(staged.staging), *Image.for_backup(staged.tables).parts)
            )
        return Image(parts)

    @staticmethod
    def for_backup(state: State) -> "Image":
        """Only what a restore brings back."""
        jobs, blobs = state.jobs, state.blobs
        counters = Counters(
            state.version,
            state.lsn,
            state.now_ms,
            jobs.last_id,
            blobs.last_id,
            state.clients.horizon_lsn,
            state.config,
            state.lineage,
            tuple(state.switches.values()),
            state.services.last_id,
            state.lending.last_id,
        )
        parts = (
            counters,
            BlobRows(list(blobs.contents.items())),
            jobs.rows.lend(),
            TokenRows(list(state.tokens.rows.values())),
            ServiceRows(list(state.services.rows.values())),
            CronRows(list(state.cron.rows.values())),
            QuotaRows(list(state.ledger.granted.values())),
            *lasting_parts(state.lending),
        )
        return Image(parts)

    def blocks(self) -> Iterator[bytes]:
        for part in self.parts:
            if isinstance(part, Counters | StagedNext):
                yield msgspec.msgpack.encode(part)
                continue
            if isinstance(part, LentPages):
                for rows in part.encodable():
                    yield from _encode_rows(JobRows(rows), 0, len(rows))
                continue
            are_large = isinstance(part, BlobRows | ServiceRows | CronRows | ReservationRows)
            size = LARGE_ROWS_PER_BLOCK if are_large else ROWS_PER_BLOCK
            for start in range(0, len(part.rows), size):
                yield from _encode_rows(part, start, min(start + size, len(part.rows)))

    def digest(self) -> str:
        """Equal on every controller at equal LSN: tables keep the order that the log gave them."""
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()


def _encode_rows(table: _Rows, start: int, end: int) -> Iterator[bytes]:
    block = msgspec.msgpack.encode(msgspec.structs.replace(table, rows=table.rows[start:end]))
    if len(block) <= BLOCK_BYTES or end - start == 1:
        yield block
        give_way()
    else:
        del block
        yield from _encode_rows(table, start, (start + end) // 2)
        yield from _encode_rows(table, (start + end) // 2, end)


def describe_backup(state: State, cluster_name: str, cluster_id: str, history: int) -> BackupInfo:
    created = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=state.now_ms)
    backup_id = f"{created:%Y%m%dT%H%M%SZ}-{state.lsn}"
    jobs = len(state.jobs.rows)
    return BackupInfo(backup_id, cluster_name, cluster_id, history, state.lsn, state.now_ms, jobs)


def restore(blocks: Iterable[bytes]) -> State:
    state = target = State()
    for position, data in enumerate(blocks):
        try:
            # Before the typed decoding, which a newer version's added fields would fail.
            if position == 0 and (version := msgspec.msgpack.decode(data)[1]) > STATE_VERSION:
                raise NewerState(version, STATE_VERSION)
            block = decode_block(data)
            if isinstance(block, StagedNext):
                target = State()
                state.staged = Staged(block.staging, target)
            else:
                load_block(target, block)
        except (NewerState, MemoryError):
            raise
        except Exception as error:  # To check each row first would slow every start.
            raise UnusableState(position, error) from error
        target.clear_changes()
        give_way()
    return state


def load_block(state: State, block: Counters | _Rows) -> None:
    match block:
        case Counters():
            state.version, state.lsn, state.now_ms = block.version, block.lsn, block.now_ms
            state.jobs.last_id, state.blobs.last_id = block.last_job_id, block.last_blob_id
            state.clients.horizon_lsn, state.lineage = block.horizon_lsn, block.lineage
            state.set_config(block.config)
            state.switches = {switch.queue: switch for switch in block.switches}
            state.services.last_id = block.last_service_id
            state.lending.last_id = block.last_lending_id
        case BlobRows():
            for blob_id, content in block.rows:
                state.blobs.record(blob_id, content)
        case WorkerRows():
            for worker in block.rows:
                if worker.facts.gpus > limits.GPUS:  # Each takes memory.
                    raise ValueError("a worker has too many GPUs")
                state.put_worker(worker)
        case JobRows():
            for are_plain, run in groupby(block.rows, is_plain):
                if are_plain:
                    jobs = list(run)
                    state.load_plain_jobs(jobs, list(map(Shape.of, jobs)))
                else:
                    for job in run:
                        state.load_job(job)
        case ClaimRows():
            for claim in block.rows:
                state.ledger.record(claim)
        case TaskRows():
            for task in block.rows:
                state.put_task(task)
        case PastUseRows():
            state.ledger.past.rows.update((row.name, row) for row in block.rows)
        case StartRows():
            state.jobs.last_start_ms.update(block.rows)
        case TokenRows():
            for token in block.rows:
                state.tokens.put(token)
        case ServiceRows():
            for service in block.rows:
                state.services.put(service)
        case CronRows():
            for entry in block.rows:
                name = full_name(entry.owner, entry.definition.environment, entry.definition.name)
                state.cron.rows[name] = entry
        case QuotaRows():
            state.ledger.granted.update((quota.owner, quota) for quota in block.rows)
        case ChangeRows():
            for change in block.rows:
                state.audit.add(change)
        case ClientRows():
            state.clients.known.update((client.id, client) for client in block.rows)
        case ResultRows():
            state.clients.results.update(((row.client, row.sequence), row) for row in block.rows)
        case _:
            load_rows(state.lending, block)
