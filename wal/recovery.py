"""Reading a log back, without changing it.

| What is found                                        | Verdict                            |
|------------------------------------------------------|------------------------------------|
| An unreadable batch with nothing after it            | A torn tail: never reported synced |
| An unreadable batch, then any sign of a later one    | Damage                             |
| A batch or segment that does not continue the chain  | Damage                             |
| A gap in the segments' numbers, or a lost last one   | Damage                             |
| A last segment that the one before does not announce | Left by a crash: it holds nothing  |
"""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wal import segment
from wal.errors import Damaged
from wal.filesystem import OS_FILES, FileSystem
from wal.segment import Batch, Operation, Operations, Unreadable


class TornTail(NamedTuple):
    path: Path
    offset: int
    size: int


@dataclass
class Recovered:
    """What a log holds. The records may begin before the index that it was trimmed to."""

    first_index: int = 1
    records: list[bytes] = field(default_factory=list)
    state: bytes = b""
    torn_tail: TornTail | None = None
    damage: list[Damaged] = field(default_factory=list)  # The records stop at the first.

    @property
    def last_index(self) -> int:
        return self.first_index + len(self.records) - 1


@dataclass
class SegmentFile:
    path: Path
    header: segment.Header
    size: int
    batches: list[Batch]
    unreadable: list[Unreadable]

    @property
    def is_continued(self) -> bool:
        return bool(self.batches) and self.batches[-1].operations == [[Operation.CONTINUE]]

    @property
    def is_unused(self) -> bool:
        return len(self.batches) == 1 and not self.unreadable


@dataclass
class Layout:
    """What a writer must know to go on from where the log ends."""

    # Each segment's number, and the log's last index when it was begun.
    beginnings: list[tuple[int, int]] = field(default_factory=list)
    salt: int = 0
    end: int = 0
    chain: int = 0
    is_sealed: bool = True
    unannounced: Path | None = None


def read_log(directory: Path, files: FileSystem = OS_FILES) -> Recovered:
    """Check every segment and return what they hold, with all damage listed instead of raised."""
    return read_layout(directory, files)[0]


def read_layout(directory: Path, files: FileSystem) -> tuple[Recovered, Layout]:
    recovered, layout = Recovered(), Layout()
    numbers = segment.numbers_in(files.names(directory)) if files.exists(directory) else []
    if not numbers:
        recovered.damage.append(Damaged(directory, 0, "the log has no segments"))
        return recovered, layout

    def load(number: int) -> SegmentFile | Damaged:
        try:
            return _load(directory / segment.file_name(number), number, files)
        except Damaged as damage:
            return damage

    last = load(numbers[-1])
    for position, number in enumerate(numbers):
        if position and number != numbers[position - 1] + 1:
            recovered.damage.append(_missing(directory, numbers[position - 1] + 1))
        current = last if number == numbers[-1] else load(number)
        if isinstance(current, Damaged):
            recovered.damage.append(current)
            continue
        if (
            number == numbers[-1] - 1
            and not current.is_continued
            and isinstance(last, SegmentFile)
            and last.is_unused
            and current.batches
            and last.header.chain == current.batches[-1].chain_after
        ):
            layout.unannounced = last.path
        is_last = current is last or layout.unannounced is not None
        _replay(current, recovered, layout, is_last=is_last)
        if is_last:
            if current.is_continued:
                recovered.damage.append(_missing(directory, number + 1))
            break
    return recovered, layout


def _missing(directory: Path, number: int) -> Damaged:
    return Damaged(directory / segment.file_name(number), 0, "the segment is missing")


def _load(path: Path, number: int, files: FileSystem) -> SegmentFile:
    with closing(files.open(path)) as file:
        data = file.read(0, file.size())
    header = segment.decode_header(path, data)
    if header.number != number:
        raise Damaged(path, 0, f"the file holds segment {header.number}")
    found = list(segment.scan(data, header.salt))
    # The first batch is written along with the header, before the file gets its name.
    if not found or not isinstance(found[0], Batch):
        raise Damaged(path, segment.HEADER_SIZE, "the segment's first batch is damaged")
    batches = [item for item in found if isinstance(item, Batch)]
    unreadable = [item for item in found if isinstance(item, Unreadable)]
    return SegmentFile(path, header, len(data), batches, unreadable)


def _replay(file: SegmentFile, recovered: Recovered, layout: Layout, *, is_last: bool) -> None:
    damage: list[Damaged] = []
    for offset, problem, was_synced in file.unreadable:
        if was_synced or not is_last:
            damage.append(Damaged(file.path, offset, problem))
        else:
            recovered.torn_tail = TornTail(file.path, offset, file.size - offset)
    if not (is_last or file.is_continued or damage):
        damage.append(Damaged(file.path, file.size, "the segment ends early"))
    if not layout.beginnings:
        layout.chain = file.header.chain  # The anchor, since earlier segments may be trimmed.
        recovered.first_index = file.batches[0].operations[0][1] + 1

    for batch in file.batches:
        if recovered.damage or (damage and damage[0].offset < batch.offset):
            break
        if batch.chain_before != layout.chain:
            damage.insert(0, Damaged(file.path, batch.offset, "the checksum chain breaks"))
            break
        # The next segment is begun before it is announced, so the chain skips the announcement.
        if batch.operations != [[Operation.CONTINUE]]:
            layout.chain = batch.chain_after
        _perform(batch.operations, recovered)
    recovered.damage += damage

    layout.beginnings.append((file.header.number, file.batches[0].operations[0][1]))
    layout.salt, layout.end = file.header.salt, file.batches[-1].end
    layout.is_sealed = len(file.batches) == 1 or not file.batches[-1].operations


def _perform(operations: Operations, log: Recovered) -> None:
    for operation in operations:
        match operation:
            case [Operation.APPEND, _, records]:
                log.records += records
            case [Operation.TRUNCATE, last_index] if last_index >= log.first_index:
                del log.records[last_index - log.first_index + 1 :]
            case [Operation.TRUNCATE | Operation.RESET, last_index]:
                log.first_index, log.records = last_index + 1, []
            case [Operation.BEGIN, _, state] | [Operation.STATE, state]:
                log.state = state
