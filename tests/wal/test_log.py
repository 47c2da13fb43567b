import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulator.disk import PowerLoss, SimulatedDisk
from wal import (
    Damaged,
    DiskFailed,
    DiskFull,
    Locked,
    Log,
    NewerFormat,
    lock_directory,
    preamble,
    read_log,
    segment,
)

WAL = Path("/data/wal")


def new_log(seed=0, segment_bytes=10**6):
    disk = SimulatedDisk(random.Random(seed))
    log, _ = Log.open(WAL, disk, create=True)
    log.segment_bytes = segment_bytes
    return disk, log


def write(log, *batches, seal=True):
    for batch in batches:
        log.append(batch)
        log.sync()
    if seal:
        log.sync()


def filled_log():
    disk, log = new_log(segment_bytes=150)
    write(log, *([b"record %d" % number * 3] for number in range(8)))
    assert len(disk.names(WAL)) >= 3
    return disk


def test_real_files_keep_records_truncations_and_state(tmp_path):
    log, recovered = Log.open(tmp_path / "a" / "wal", create=True)
    assert (recovered.records, recovered.last_index) == ([], 0)
    log.append([b"one", b"", b"three"])
    log.set_state(b"voted")
    log.sync()
    log.truncate_after(2)
    log.append([b"other"])
    log.sync()
    log.append([b"never synced"])
    log.close()

    log, recovered = Log.open(tmp_path / "a" / "wal")
    log.close()
    assert (recovered.records, recovered.state) == ([b"one", b"", b"other"], b"voted")


def test_everything_since_the_last_sync_shares_one_sync():
    disk, log = new_log()
    before = disk.syncs
    for number in range(100):
        log.append([b"%d" % number])
    log.set_state(b"state")
    log.sync()
    assert disk.syncs == before + 1


changes = st.one_of(
    st.tuples(st.just("append"), st.lists(st.binary(max_size=150), min_size=1, max_size=3)),
    st.tuples(st.sampled_from(["truncate", "reset", "trim"]), st.integers(0, 5)),
    st.tuples(st.just("state"), st.binary(max_size=8)),
    st.tuples(st.just("sync"), st.none()),
    st.tuples(st.sampled_from(["power", "kill", "full"]), st.integers(0, 12)),
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(changes, min_size=10, max_size=40), st.integers(0, 1000))
def test_a_crash_at_any_call_leaves_the_last_sync_or_the_one_under_way(steps, seed):
    disk, log = new_log(seed, segment_bytes=200)
    records, last, state, trimmed = {}, 0, b"", 0
    synced = ({}, 0, b"")
    for step, value in steps:
        if step == "append":
            log.append(value)
            records |= {last + 1 + at: record for at, record in enumerate(value)}
            last += len(value)
        elif step == "truncate":
            last = max(trimmed, last - value)
            log.truncate_after(last)
            records = {index: record for index, record in records.items() if index <= last}
        elif step == "reset":
            records, last = {}, last + value
            log.reset(last)
        elif step == "state":
            state = value
            log.set_state(state)
        elif step in ("sync", "trim", "full"):
            if step == "full":
                disk.free_bytes = value * 20
                try:
                    log.sync()
                except DiskFull:
                    assert read_log(WAL, disk).last_index == synced[1]
                disk.free_bytes = None
            log.sync()
            synced = (dict(records), last, state)
            if step == "trim":
                trimmed = max(trimmed, last - value)
                log.trim_through(trimmed)
        else:
            allowed = [synced, (records, last, state)]
            disk.steps_until_power_loss = value
            try:
                log.sync()
                del allowed[0]
                log.trim_through(trimmed)
            except PowerLoss:
                pass
            disk.lose_power() if step == "power" else disk.end_process()
            log, recovered = Log.open(WAL, disk)
            log.segment_bytes = 200
            records = dict(enumerate(recovered.records, recovered.first_index))
            last, state = recovered.last_index, recovered.state
            synced = (dict(records), last, state)
            assert untrimmed(synced, trimmed) in [untrimmed(each, trimmed) for each in allowed]
            disk.lose_power()
            assert read_log(WAL, disk).records == recovered.records, "recovery must sync"


def untrimmed(model, trimmed):
    records, last, state = model
    return {index: record for index, record in records.items() if index > trimmed}, last, state


def test_a_torn_batch_is_dropped_even_when_later_sectors_arrived_without_earlier_ones():
    torn = 0
    for seed in range(60):
        disk, log = new_log(seed)
        write(log, [b"acknowledged"], seal=False)
        log.append([b"x" * 500])
        disk.steps_until_power_loss = 1
        with pytest.raises(PowerLoss):
            log.sync()
        disk.lose_power()

        log, recovered = Log.open(WAL, disk)
        assert recovered.records in ([b"acknowledged"], [b"acknowledged", b"x" * 500])
        torn += recovered.torn_tail is not None
        write(log, [b"next"])
        assert Log.open(WAL, disk)[1].records == [*recovered.records, b"next"]
    assert torn > 10


def test_any_flipped_bit_in_sealed_history_is_refused_with_its_place_and_nothing_changes():
    disk = filled_log()
    files = disk.contents()
    seal_size = segment.BATCH_HEADER_SIZE + 1
    for path, data in files.items():
        for offset in range(len(data) - (seal_size if path == max(files) else 0)):
            disk.flip_bit(path, offset)
            damaged = disk.contents()
            with pytest.raises(Damaged) as refusal:
                Log.open(WAL, disk)
            assert refusal.value.path == path
            assert 0 <= offset - refusal.value.offset < 80
            assert disk.contents() == damaged
            disk.flip_bit(path, offset)


def test_damage_does_not_hide_later_damage():
    disk, log = new_log()
    write(log, *([b"x" * 100] for _ in range(5)))
    (path,) = disk.contents()
    disk.flip_bit(path, 150)
    disk.flip_bit(path, 550)
    first, second = read_log(WAL, disk).damage
    assert first.offset <= 150 < second.offset <= 550


def test_a_missing_or_shortened_segment_is_damage():
    for position in range(1, len(filled_log().names(WAL))):
        disk = filled_log()
        missing = WAL / disk.names(WAL)[position]
        disk.remove(missing)
        with pytest.raises(Damaged, match="missing") as refusal:
            Log.open(WAL, disk)
        assert refusal.value.path == missing

    disk = filled_log()
    first = disk.open(WAL / disk.names(WAL)[0])
    first.truncate(first.size() - segment.BATCH_HEADER_SIZE - 3)
    with pytest.raises(Damaged, match="ends early"):
        Log.open(WAL, disk)


def test_a_segment_of_another_log_breaks_the_chain():
    disk = filled_log()
    other, log = new_log(segment_bytes=150)
    write(log, *([b"RECORD %d" % number * 3] for number in range(8)))
    path = WAL / disk.names(WAL)[1]
    disk.create(path).write(0, other.contents()[path])
    with pytest.raises(Damaged, match="chain breaks"):
        Log.open(WAL, disk)


def test_a_log_that_lost_every_segment_is_not_taken_for_a_new_one():
    disk = filled_log()
    for path in disk.contents():
        disk.remove(path)
    with pytest.raises(Damaged, match="no segments"):
        Log.open(WAL, disk)


@pytest.mark.parametrize("seal", [True, False])
def test_a_seal_decides_whether_a_damaged_last_batch_is_refused_or_dropped(seal):
    disk, log = new_log()
    write(log, [b"early"], [b"the last batch"], seal=seal)
    ((path, data),) = disk.contents().items()
    disk.flip_bit(path, data.index(b"the last batch"))
    if seal:
        with pytest.raises(Damaged):
            Log.open(WAL, disk)
    else:
        recovered = Log.open(WAL, disk)[1]
        assert (recovered.records, recovered.torn_tail.path) == ([b"early"], path)


def test_a_record_that_holds_a_copy_of_the_log_does_not_pass_for_a_later_batch():
    disk, log = new_log()
    write(log, [b"first"])
    ((path, data),) = disk.contents().items()
    write(log, [data], seal=False)
    disk.flip_bit(path, len(data) + 5)
    assert Log.open(WAL, disk)[1].records == [b"first"]


def test_a_failed_sync_is_never_retried_and_its_cached_pages_are_not_trusted():
    disk, log = new_log()
    write(log, [b"safe"])
    log.append([b"only in the cache"])
    disk.failing_syncs = 1
    for _ in range(2):
        with pytest.raises(DiskFailed):
            log.sync()
    disk.end_process()
    assert Log.open(WAL, disk)[1].records == [b"safe"]


def test_trimming_deletes_segments_and_keeps_the_rest_and_the_state():
    disk, log = new_log(segment_bytes=150)
    log.set_state(b"set long ago")
    write(log, *([b"%d" % number * 40] for number in range(1, 10)))
    before = len(disk.names(WAL))
    log.trim_through(6)
    recovered = Log.open(WAL, disk)[1]
    assert len(disk.names(WAL)) < before
    assert 1 < recovered.first_index <= 7
    assert (recovered.last_index, recovered.state) == (9, b"set long ago")


def test_a_newer_format_is_refused_by_name_and_left_alone():
    disk = filled_log()
    disk.open(max(disk.contents())).write(0, preamble.encode(segment.MAGIC, 2))
    before = disk.contents()
    with pytest.raises(NewerFormat, match="format 2"):
        Log.open(WAL, disk)
    assert disk.contents() == before


def test_a_directory_has_one_owner_and_a_child_process_does_not_keep_the_lock(tmp_path):
    with lock_directory(tmp_path):
        with pytest.raises(Locked):
            lock_directory(tmp_path)
        command = [sys.executable, "-c", "print(flush=True); input()"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        child = subprocess.Popen(command, close_fds=False, **pipes)
        child.stdout.readline()
    with child, lock_directory(tmp_path):
        assert child.poll() is None
        child.communicate(b"\n")
    assert list(tmp_path.iterdir()) == []
