"""Harm to a stopped controller's files. Each function says what it did."""

import shutil
from itertools import pairwise

from wal import segment
from xce.storage.identity import LOG, SNAPSHOTS


def flip_log_byte(directory, random):
    path = random.choice(_segments(directory))
    # Damage to the very last batch passes for a torn write, which is a stated risk.
    return _flip(path, random.randrange(_batches(path)[-1].offset), random)


def flip_snapshot_byte(directory, random):
    path = max((directory / SNAPSHOTS).glob("*.snapshot"))  # A start reads no older one.
    return _flip(path, random.randrange(path.stat().st_size), random)


def delete_segment(directory, random):
    """To lose the oldest is only to trim it, and one that was never announced holds nothing."""
    paths = _segments(directory)
    announced = [
        path
        for earlier, path in pairwise(paths)
        if _batches(earlier)[-1].operations == [[segment.Operation.CONTINUE]]
    ]
    path = random.choice(announced or paths[:1])
    path.unlink()
    return f"deleted {path.name}"


def wipe(directory, random):
    shutil.rmtree(directory)
    if random.random() < 0.5:
        return "removed the directory"
    directory.mkdir()
    return "emptied the directory"


def _segments(directory):
    return sorted((directory / LOG).glob("*.wal"))


def _batches(path):
    data = path.read_bytes()
    found = segment.scan(data, segment.decode_header(path, data).salt)
    return [each for each in found if isinstance(each, segment.Batch)]


def _flip(path, offset, random):
    data = bytearray(path.read_bytes())
    data[offset] ^= random.randint(1, 255)
    path.write_bytes(data)
    return f"changed byte {offset} of {path.name}"
