"""The keeper's journal: its records in a `wal` log, under an identity that never changes."""

from pathlib import Path
from random import Random

import msgspec

import wal
from xce.model.errors import XceError
from xce.model.record import Record
from xce.worker.core.history import History, JournalRecord
from xce.worker.core.unwritten import Batch

MAGIC = "XCEWORKR"
FORMAT_VERSION = 1
SEGMENT_BYTES = 128 * 1024

_encode = msgspec.msgpack.Encoder().encode
_decode_record = msgspec.msgpack.Decoder(JournalRecord).decode


class Owner(Record):
    cluster_id: str  # Empty if the worker's settings give none.
    worker: str

    def check(self, claimant: "Owner", data_dir: Path) -> None:
        """Refuse a worker that is not the one that this data directory was made for."""
        if self.cluster_id and claimant.cluster_id and self.cluster_id != claimant.cluster_id:
            raise XceError(
                f"{data_dir} belongs to another cluster ({self.cluster_id}, not "
                f"{claimant.cluster_id}). Nothing was changed. Use that cluster's worker.toml, "
                "or another --data-dir."
            )
        if self.worker != claimant.worker:
            raise XceError(
                f"{data_dir} belongs to the worker {self.worker}, not {claimant.worker}. Nothing "
                f"was changed. Use --name {self.worker}, or another --data-dir."
            )


class Label(Record):
    """The log's `state` value. Its first two fields keep their places in every format."""

    magic: str
    version: int
    journal: str
    owner: Owner


class JournalUnwritable(XceError):
    """The disk is full or failing. A later try may work."""


class Journal:
    """The caller keeps other processes out of the directory."""

    @classmethod
    def open(
        cls,
        directory: Path,
        owner: Owner | None,
        random: Random,
        files: wal.FileSystem = wal.OS_FILES,
    ) -> tuple["Journal", History]:
        """Recover or create the journal. With no `owner`, accept any journal and create none.

        A journal that is foreign, damaged or too new raises `XceError` and is left as it is.
        """
        try:
            label = _read_label(directory, files) if exists(directory, files) else None
            is_new = label is None
            if label and owner:
                label.owner.check(owner, directory.parent)
            if label is None:
                if owner is None:
                    raise XceError(f"{directory.parent} holds no worker's journal.")
                label = Label(MAGIC, FORMAT_VERSION, f"{random.getrandbits(128):032x}", owner)
            journal = cls(directory, label, files)
            # Replayed again, since the first reading may have seen pages that the disk lost.
            recovered = journal._open_log(create=is_new)
            if is_new:
                journal.write(Batch((), rewrite=True))
            return journal, _replay(recovered.records)
        except wal.NewerFormat as error:
            raise _too_new(directory, error.found, error.known) from error
        except (wal.Damaged, msgspec.DecodeError, KeyError) as error:
            raise XceError(
                f"The worker's journal in {directory} is damaged: {error}. Nothing was changed. "
                f"Move {directory.parent} aside and start again; the cluster will then mark the "
                "jobs that it held as lost."
            ) from error
        except (wal.WalError, OSError) as error:
            raise JournalUnwritable(f"The worker's journal can't be opened: {error}.") from error

    def __init__(self, directory: Path, label: Label, files: wal.FileSystem) -> None:
        self.label = label
        self._directory, self._files = directory, files
        self._log: wal.Log | None = None

    def write(self, batch: Batch) -> None:
        """Make the batch durable, or raise `JournalUnwritable`. After that, only a rewrite is
        safe: it starts from what the disk really holds, and replaces all of it."""
        try:
            if self._log is None:
                assert batch.rewrite
                self._open_log(create=False)
            log = self._log
            assert log is not None
            before = log.last_index
            if batch.rewrite:
                log.reset(before)
                log.set_state(_encode(self.label))
            log.append([_encode(record) for record in batch.records])
            log.sync()
            if batch.rewrite:
                log.trim_through(before)
        except (wal.WalError, OSError) as error:
            self.close()
            raise JournalUnwritable(str(error)) from error

    def seal(self) -> None:
        """Mark the last batch as synced, so that damage to it is not taken for a torn write."""
        try:
            if self._log is not None and not self._log.is_sealed:
                self._log.sync()
        except wal.WalError as error:
            raise JournalUnwritable(str(error)) from error

    def close(self) -> None:
        log, self._log = self._log, None
        if log is not None:
            log.close()

    def _open_log(self, *, create: bool) -> wal.Recovered:
        self._log, recovered = wal.Log.open(self._directory, self._files, create=create)
        self._log.segment_bytes = SEGMENT_BYTES
        return recovered


def exists(directory: Path, files: wal.FileSystem = wal.OS_FILES) -> bool:
    return files.exists(directory) and any(name.endswith(".wal") for name in files.names(directory))


def _read_label(directory: Path, files: wal.FileSystem) -> Label | None:
    """Check the whole journal, changing nothing."""
    recovered = wal.read_log(directory, files)
    if recovered.damage:
        raise recovered.damage[0]
    if not recovered.state and not recovered.records:
        return None  # Its creation was cut short.
    match msgspec.msgpack.decode(recovered.state):
        case [magic, int(version), *_] if magic == MAGIC:
            if version > FORMAT_VERSION:
                raise _too_new(directory, version, FORMAT_VERSION)
        case _:
            raise XceError(f"{directory} is not a worker's journal. Use another --data-dir.")
    _replay(recovered.records)
    return msgspec.msgpack.decode(recovered.state, type=Label)


def _replay(records: list[bytes]) -> History:
    history = History()
    for record in records:
        history.apply(_decode_record(record))
    return history


def _too_new(directory: Path, found: int, known: int) -> XceError:
    return XceError(
        f"The worker's journal in {directory} has format {found}, and this release reads formats "
        f"up to {known}. Nothing was changed. Upgrade XCE on this host."
    )
