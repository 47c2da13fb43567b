import itertools
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulator.disk import PowerLoss, SimulatedDisk
from wal import Damaged, DiskFull, NewerFormat, Snapshots

BLOCKS = [b"first" * 30, b"", b"last"]


def store(disk, version=1):
    snapshots = Snapshots(Path("/new/parent/snapshots"), b"TESTSNAP", version, disk)
    snapshots.prepare()
    return snapshots


def new_disk(seed=0):
    return SimulatedDisk(random.Random(seed))


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.binary(max_size=200)), st.integers(1, 100))
def test_a_snapshot_copied_in_chunks_reads_back_the_same(blocks, chunk_size):
    source, target = store(new_disk()), store(new_disk())
    for offset in range(0, source.write(7, blocks), chunk_size):
        target.receive_chunk(offset, source.read_chunk(7, offset, chunk_size))
    target.finish_receiving(7)
    assert list(target.read(7)) == blocks


def test_a_file_survives_power_loss_once_written_and_is_never_seen_in_part():
    for seed, steps in itertools.product(range(10), range(12)):
        disk = new_disk(seed)
        snapshots = store(disk)
        snapshots.write(1, [b"old"])
        disk.steps_until_power_loss = steps
        try:
            snapshots.write(2, BLOCKS)
            allowed = [[[b"old"], BLOCKS]]
        except PowerLoss:
            allowed = [[[b"old"]], [[b"old"], BLOCKS]]
        disk.lose_power()
        snapshots = store(disk)
        assert [list(snapshots.read(index)) for index in snapshots.indexes()] in allowed
        assert len(disk.contents()) == len(snapshots.indexes())
    assert len(allowed) == 1, "the steps must reach past the end of the write"


def test_any_flipped_bit_or_lost_end_is_damage():
    disk = new_disk()
    snapshots = store(disk)
    size = snapshots.write(1, BLOCKS)
    for offset in range(size):
        disk.flip_bit(snapshots.path(1), offset)
        with pytest.raises(Damaged):
            list(snapshots.read(1))
        disk.flip_bit(snapshots.path(1), offset)
    for shorter in reversed(range(size)):
        disk.open(snapshots.path(1)).truncate(shorter)
        with pytest.raises(Damaged):
            list(snapshots.read(1))


def test_chunks_of_two_snapshots_never_make_one():
    source, target = store(new_disk()), store(new_disk())
    size = source.write(1, [b"a" * 50, b"b" * 50])
    source.write(2, [b"c" * 50, b"b" * 50])
    target.receive_chunk(0, source.read_chunk(2, 0, 74))
    target.receive_chunk(74, source.read_chunk(1, 74, size))
    with pytest.raises(Damaged):
        target.finish_receiving(1)
    assert target.indexes() == []


def test_a_full_disk_keeps_the_previous_snapshot_and_leaves_no_part_behind():
    disk = new_disk()
    snapshots = store(disk)
    snapshots.write(1, [b"old"])
    before = disk.contents()
    disk.free_bytes = 40
    with pytest.raises(DiskFull):
        snapshots.write(2, BLOCKS)
    assert disk.contents() == before


def test_a_newer_snapshot_is_not_mistaken_for_damage():
    disk = new_disk()
    store(disk, version=2).write(1, BLOCKS)
    with pytest.raises(NewerFormat):
        list(store(disk).read(1))
