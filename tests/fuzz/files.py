"""Damaged files. An odd first byte has the checksums repaired, so that the rest gets past them."""

import contextlib
import struct
from pathlib import Path
from random import Random

import msgpack
from crc32c import crc32c

import wal
from tests.simulator.disk import SimulatedDisk
from wal import preamble, segment

DIRECTORY = Path("/data")
MAGIC = b"FUZZING\n"
_CONTINUE = msgpack.packb([[segment.Operation.CONTINUE]])


def _disk():
    files = SimulatedDisk(Random(0))
    wal.make_directory(DIRECTORY, files)
    return files


def _wants_repair(data):
    return bool(data and data[0] % 2)


def _repaired(segments):
    chain = 0
    for number, damaged in enumerate(segments, 1):
        data = segment.encode_header(segment.Header(number, 0, chain))
        for batch in damaged.split(segment._MARKER)[1:]:
            body = batch[segment.BATCH_HEADER_SIZE - len(segment._MARKER) :]
            after = crc32c(body, chain)
            fields = segment._BATCH.pack(segment._MARKER, len(body), chain, after)
            data += preamble.with_checksum(fields, segment._seed(0, len(data))) + body
            chain = chain if body == _CONTINUE else after
        yield data


def run_log(data):
    """A log that opens must take a record, and give all of them back. Return what it held."""
    files = _disk()
    segments = [segment.MAGIC + each for each in data[1:].split(segment.MAGIC)[1:]]
    for number, content in enumerate(_repaired(segments) if _wants_repair(data) else segments, 1):
        file = files.create(DIRECTORY / segment.file_name(number))
        file.write(0, content)
        file.sync()
    try:
        log, recovered = wal.Log.open(DIRECTORY, files)
    except wal.WalError:
        return None
    assert all(isinstance(each, bytes) for each in (recovered.state, *recovered.records))
    log.append([b"next"])
    log.sync()
    again = wal.read_log(DIRECTORY, files)
    assert (again.damage, again.records) == ([], [*recovered.records, b"next"])
    return recovered.records


def log_seeds():
    files = _disk()
    log, _ = wal.Log.open(DIRECTORY, files, create=True)
    log.segment_bytes = 150
    for change, argument in [
        (log.append, [b"gone"]),
        (log.reset, 7),
        (log.set_state, b"state"),
        (log.append, [b"one", b"two", b"three"]),
        (log.truncate_after, 9),
    ]:
        change(argument)
        log.sync()
    whole = b"".join(files.contents(DIRECTORY).values())
    return [b"\0" + whole, b"\1" + whole, b"\0" + whole + b"torn"]


def _blocks_in(data):
    offset = preamble.SIZE
    while offset + 8 < len(data):
        (length,) = struct.unpack_from("<I", data, offset)
        yield data[offset + 8 : offset + 8 + length]
        offset += 8 + length


def run_snapshot_file(data):
    """As from a peer: it is taken in, checked and read. Return its blocks."""
    snapshots = wal.Snapshots(DIRECTORY, MAGIC, 1, _disk())
    content = data[1:]
    if _wants_repair(data):
        blocks = list(_blocks_in(content))
        snapshots.write(1, blocks)
        assert list(snapshots.read(1)) == blocks
        return blocks
    snapshots.receive_chunk(0, content)
    with contextlib.suppress(wal.WalError):
        snapshots.finish_receiving(1)
    return list(snapshots.read(1)) if snapshots.indexes() else None


def snapshot_file_seeds():
    snapshots = wal.Snapshots(DIRECTORY, MAGIC, 1, _disk())
    whole = snapshots.read_chunk(1, 0, snapshots.write(1, [b"one", b"", b"three"]))
    return [b"\0" + whole, b"\1" + whole]
