"""The store on a real disk: replays, copies, pruning, damage and a lack of space."""

import sqlite3
from contextlib import closing
from random import Random
from threading import Event, Thread

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.history.records import attempt, job
from xce.history import copying, usage, writing
from xce.history.schema import NewerHistory
from xce.history.spans import common, merged, without
from xce.history.tasks import LANES, Batch, Copied, FindJobs, ReadHistory
from xce.model.errors import Status
from xce.model.history_messages import FetchHistory, ListHistory, SummariseUsage
from xce.model.messages import Reply
from xce.wire.codec import decode, encode

SPANS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5)


def rows_of(store):
    with closing(sqlite3.connect(store.path)) as connection:
        queries = (f"SELECT * FROM {table} ORDER BY 1, 2, 3, 4" for table in ("jobs", "attempts"))
        return [connection.execute(query).fetchall() for query in queries]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SPANS, SPANS)
def test_spans_behave_as_sets_of_lsns(some, others):
    def lsns(spans):
        return {lsn for after, through in spans for lsn in range(after + 1, through + 1)}

    assert lsns(without(some, others)) == lsns(some) - lsns(others)
    assert lsns(common(merged(some), merged(others))) == lsns(some) & lsns(others)
    assert merged(some) == merged((lsn - 1, lsn) for lsn in lsns(some))


@pytest.mark.parametrize("seed", range(3))
def test_entries_and_copies_give_the_same_rows_in_any_order(new_store, monkeypatch, seed):
    monkeypatch.setattr(copying, "ROWS_PER_PAGE", 2)
    random, runs, batches = Random(seed), {}, []
    for lsn in range(1, 31):
        ended = []
        for job_id in random.sample(range(1, 20), random.randint(0, 5)):  # Most finish again.
            earlier = runs.get(job_id, ())
            runs[job_id] = (*earlier, attempt(lsn * 1000, number=len(earlier) + 1))
            ended.append(job(job_id, lsn * 1000, attempts=runs[job_id], project=f"p{lsn}"))
        batches.append(Batch((lsn - 1, lsn), 0, [(lsn, ended)]))
    first, second = new_store("first"), new_store("second")
    first.write(*batches)
    assert first.usage()[0].run_ms == 100 * sum(map(len, runs.values()))

    second.write(*random.sample(batches[:10] * 2, 20))
    *_, held = second.copy_from(first, 8, 22)
    assert held == ((0, 22),)
    assert second.write(*reversed(batches[20:])).held == ((0, 30),)
    assert rows_of(second) == rows_of(first)


def test_a_copy_holds_each_lsn_only_once_all_its_rows_have_come(new_store, monkeypatch):
    monkeypatch.setattr(copying, "ROWS_PER_PAGE", 2)
    first, second = new_store("first"), new_store("second")
    for job_ids in ([1], [2, 3, 4, 5], [6], [7]):
        first.log(*map(job, job_ids))
    assert list(second.copy_from(first, 0, 4)) == [((0, 1),), ((0, 1),), ((0, 2),), ((0, 4),)]
    assert first.ask(FetchHistory(3, 5)).status is Status.NOT_FOUND


def test_a_page_counts_for_nothing_if_it_is_bad_or_its_forerunners_are_gone(new_store):
    first, second = new_store("first"), new_store("second")
    first.log(job(1))
    rows = first.ask(FetchHistory(0, 1)).rows
    for bad in (b"junk", rows.replace(b"true", b"trve"), rows[:1] + b"\2" + rows[2:]):
        written = second.write(copied=Copied(bad, 0, 0))
        assert (written.is_copy_refused, written.held, second.ids()) == (True, (), [])
    assert second.write(copied=Copied(rows, 0, generation=1)).held == ()


def test_pruning_goes_in_slices_and_writes_off_a_gap_once_it_is_as_old(store, monkeypatch):
    monkeypatch.setattr(writing, "PRUNED_PER_WRITE", 2)
    store.lsn = 10
    store.log(*(job(number, number * 1000) for number in range(1, 6)), time_ms=5000)
    assert [store.write(prune_before_ms=4000).has_more_to_prune for _ in "12"] == [True, False]
    assert (store.ids(), store.usage()[0].run_ms) == ([5, 4], 200)
    assert store.write(prune_before_ms=5000).held == ((10, 11),)
    assert store.write(prune_before_ms=5001).held == ((0, 11),)


HARMS = {
    "junk": lambda data: b"junk" * 2000,
    "cut short": lambda data: data[:5000],
    "zeroed pages": lambda data: data[:8192] + bytes(len(data) - 8192),
    "a changed byte": lambda data: data.replace(b"true", b"trve"),
    "a renamed column": lambda data: data.replace(b"checksum", b"checksun"),
    "a name that is no text": lambda data: data.replace(
        b"CREATE TABLE gaps", b"CREATE T\xffBLE gaps"
    ),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_is_set_aside_and_an_empty_one_takes_its_place(new_store, harm):
    store = new_store()
    store.log(job(1))
    store.history.close()
    store.path.write_bytes(damaged := HARMS[harm](store.path.read_bytes()))
    store = new_store()
    if not (written := store.opened).warning:
        read = store.history.read(ReadHistory(0, ListHistory()))
        assert read.found_damage and read.answer.status is Status.OVERLOADED
        written = store.write()
    assert "aside-1" in written.warning and (written.held, written.generation) == ((), 1)
    assert (store.path.parents[1] / "aside-1" / store.path.name).read_bytes() == damaged
    assert store.log(job(2)).held == ((0, 1),) and store.ids() == [2]


def test_no_changed_byte_raises_or_gives_an_answer_that_cannot_be_sent(new_store):
    store, random = new_store(), Random(1)
    store.log(job(1, name="one"), job(2))
    store.history.close()
    sound, noticed = store.path.read_bytes(), 0
    for offset in random.sample([at for at, byte in enumerate(sound) if byte and at > 99], 60):
        store.path.write_bytes(sound[:offset] + random.randbytes(1) + sound[offset + 1 :])
        store = new_store()
        for question in (ListHistory(), SummariseUsage(by_user=True, by_queue=True)):
            answer = store.ask(question)
            assert decode(encode(Reply(1, answer))).body == answer
        noticed += store.log(job(3)).generation
        store.history.close()
    assert 0 < noticed < 60


def test_a_fault_that_is_not_the_files_own_sets_nothing_aside(store, monkeypatch):
    store.log(job(1))
    monkeypatch.setattr(usage, "_JOB_SUMS", "no_such_column")
    assert "no such column" in store.ask(SummariseUsage()).message
    assert (store.write().generation, store.ids()) == (0, [1])


def test_a_file_is_private_and_lasts_but_not_into_another_data_directory(new_store):
    store = new_store()
    store.log(job(1))
    assert {path.stat().st_mode & 0o777 for path in store.path.parent.iterdir()} == {0o600}
    store.history.close()
    store = new_store()
    assert (store.opened.held, store.ids()) == (((0, 1),), [1])
    store.history.close()
    assert "another data directory" in new_store(incarnation=8).opened.warning


def test_a_newer_format_is_refused_and_left_alone(store, new_store):
    store.history.close()
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = store.path.read_bytes()
    with pytest.raises(NewerHistory, match="format 2, and this release knows 1"):
        new_store()
    assert store.path.read_bytes() == before


def test_a_write_that_finds_no_space_stores_nothing_and_can_be_repeated(store):
    store.log(job(1))
    writer = store.history._connections[LANES[0]]
    writer.execute("PRAGMA max_page_count = 1")
    batch = Batch((1, 2), 0, [(2, [job(2), job(3, arguments=(b"a" * 50_000,))])])
    assert "full" in store.write(batch).problem
    assert store.ids() == [1]
    writer.execute("PRAGMA max_page_count = 1000")
    assert store.write(batch).held == ((0, 2),) and store.ids() == [3, 2, 1]


def test_a_long_report_holds_back_neither_writes_nor_look_ups(store, monkeypatch):
    store.log(job(1))
    has_begun, may_end, answers, summarise = Event(), Event(), [], usage.summarise

    def slowly(connection, query):
        summarise(connection, query)
        has_begun.set()
        may_end.wait(60)
        return summarise(connection, query)

    monkeypatch.setattr(usage, "summarise", slowly)
    report = Thread(target=lambda: answers.append(store.ask(SummariseUsage())))
    report.start()
    try:
        assert has_begun.wait(60)
        assert not store.log(job(2)).problem
        assert [view.id for view in store.ask(FindJobs((2,)))] == [2]
        assert not answers
    finally:
        may_end.set()
        report.join()
    assert answers[0].rows[0].jobs == 1
