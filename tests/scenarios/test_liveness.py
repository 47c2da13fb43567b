"""When a worker counts as gone: across failovers, stalls, reconnections and jumps of the clock."""

import time
from collections import Counter

import pytest

from tests.scenarios.staging import (
    QUICK_EXPIRY,
    SILENCE_MS,
    Line,
    Tap,
    commands,
    cut_from_peers,
    started,
    until_running,
)
from xce.model.commands import ExpireWorkers, WorkerId
from xce.model.jobs import JobState
from xce.model.messages import Submit
from xce.model.worker_messages import Contact, Heartbeat, Join, StartAttempt
from xce.model.workers import HostFacts, WorkerState
from xce.raft.messages import PreVote
from xce.raft.timing import HEARTBEAT_MS, STUCK_DISK_MS
from xce.worker import clock


def test_a_new_primary_gives_every_worker_a_full_grace_period():
    cluster = started(workers=1, settings=QUICK_EXPIRY)
    cluster.workers["w1"].crash(power=True)
    cluster.world.run_for(SILENCE_MS - 100)
    cluster.primary.crash()
    cluster.elect()
    cluster.world.run_for(SILENCE_MS - 10)
    assert commands(cluster, ExpireWorkers) == []
    cluster.until(lambda: commands(cluster, ExpireWorkers), within_ms=30)


def test_workers_try_every_controller_at_scattered_times_and_none_expires_in_a_long_outage():
    cluster = started(workers=8, settings=QUICK_EXPIRY)
    dials, dial = [], cluster.network.dial

    def record(process, number, address):
        dials.append((process.name, address, cluster.world.now))
        dial(process, number, address)

    for node in cluster.controllers.values():
        node.crash()
    cluster.world.run_for(4 * SILENCE_MS)
    cluster.network.dial = record
    cluster.world.run_for(SILENCE_MS)
    assert len({(name, address) for name, address, _ in dials}) == 8 * 3
    assert max(Counter(at for *_, at in dials).values()) <= 3
    for node in cluster.controllers.values():
        node.start()
    cluster.world.run_for(3 * SILENCE_MS)
    assert len(cluster.primary.core.replica.primary.fleet.reachable) == 8
    assert commands(cluster, ExpireWorkers) == []


def test_a_primary_whose_sync_hangs_steps_down():
    cluster = started(workers=1, settings=QUICK_EXPIRY)
    stuck = cluster.primary
    stuck.is_disk_stalled = True
    job_id = cluster.submit(2 * STUCK_DISK_MS)
    cluster.world.run_for(STUCK_DISK_MS - 2 * HEARTBEAT_MS)
    assert cluster.primary is stuck
    cluster.elect(besides=stuck, within_ms=4 * HEARTBEAT_MS)
    stuck.is_disk_stalled = False
    assert cluster.finish(job_id).state is JobState.SUCCEEDED
    assert commands(cluster, ExpireWorkers) == []


def test_an_expiry_that_a_replaced_primary_decided_dies_with_its_term():
    cluster = started(workers=1, settings=QUICK_EXPIRY)
    old, job_id = cluster.primary, until_running(cluster, cluster.submit(8000))
    cluster.settle()
    old.is_disk_stalled = True
    cluster.network.cut(old.name, "w1")
    cluster.world.run_for(SILENCE_MS - 400)
    cut_from_peers(cluster, old)
    fleet, log = old.core.replica.primary.fleet, old.raft.log
    cluster.until(lambda: not fleet.liveness.is_live("w1"))
    assert log.last_lsn == log.commit_lsn + 1
    cluster.elect(besides=old)
    cluster.network.heal()
    old.is_disk_stalled = False
    assert cluster.finish(job_id).state is JobState.SUCCEEDED
    assert commands(cluster, ExpireWorkers) == []


def test_an_expiry_of_an_earlier_join_does_nothing():
    cluster = started(workers=1, settings=QUICK_EXPIRY)
    worker, workers = cluster.workers["w1"], cluster.checker.state.workers
    earlier = WorkerId("w1", workers["w1"].incarnation)
    worker.crash()
    cluster.until(lambda: workers["w1"].state is WorkerState.UNAVAILABLE)
    worker.start()
    cluster.until(lambda: workers["w1"].state is WorkerState.OK)
    primary, joined = cluster.primary, workers["w1"]
    primary.handle(primary.core.replica.primary.consensus.write, ExpireWorkers((earlier,)))
    cluster.until(lambda: len(commands(cluster, ExpireWorkers)) == 2)
    assert workers["w1"] == joined


def test_a_workers_newer_connection_wins_and_no_close_loses_a_job():
    cluster = started()
    join = Join(HostFacts(2, 1), "journal")
    older, newer = (Line(cluster, cluster.primary, "worker") for _ in range(2))
    older.ask(join)
    first = cluster.submit()
    cluster.until(lambda: older.orders)
    assert older.is_open and isinstance(newer.ask(join), Contact)
    second = cluster.submit()
    assert isinstance(newer.ask(Heartbeat()), Contact) and not older.is_open
    assert [(type(order), order.job_id) for order in newer.orders] == [
        (StartAttempt, first),
        (StartAttempt, second),
    ]
    newer.end()
    cluster.world.run_for(5000)
    assert not cluster.primary.core.replica.primary.fleet.reachable
    assert [cluster.job(each).state for each in (first, second)] == [JobState.RUNNING] * 2


@pytest.mark.parametrize("jump_ms", [-(10**8), 10**8])
def test_a_jump_of_the_wall_clock_fires_no_timeout_and_turns_no_recorded_time_back(jump_ms):
    cluster = started(workers=1, settings=QUICK_EXPIRY)
    old, first = cluster.primary, cluster.submit(5000, time_limit_ms=6000)
    term = old.raft.term
    for process in (*cluster.controllers.values(), *cluster.workers.values()):
        process.wall_offset_ms = jump_ms
    cluster.world.run_for(100)  # The clock is read once in each turn.
    second = cluster.submit(hold=True)
    cluster.world.run_for(2 * SILENCE_MS)
    assert (cluster.primary, old.raft.term) == (old, term)
    for node in cluster.standbys:
        node.wall_offset_ms = 0
    old.crash()
    third = cluster.submit(hold=True)
    assert cluster.finish(first).state is JobState.SUCCEEDED
    times = [cluster.job(each).submitted_ms for each in (first, second, third)]
    assert times == sorted(times) and (times[1] - times[0] > 10**7) == (jump_ms > 0)
    assert commands(cluster, ExpireWorkers) == []


def test_a_workers_clock_is_the_one_that_counts_suspensions(monkeypatch):
    monkeypatch.setattr(time, "clock_gettime_ns", {time.CLOCK_BOOTTIME: 7_000_000}.get)
    assert clock.now_ms() == 7


def test_a_standby_that_stood_still_reads_its_sockets_before_it_calls_an_election():
    cluster = started()
    standby, tap = cluster.standbys[0], Tap(cluster)
    standby.freeze()
    cluster.world.run_for(1500)
    assert standby.raft.deadline < standby.now
    standby.thaw()
    cluster.world.run_for(1000)
    assert tap.sent(PreVote) == [] and cluster.is_settled()
    assert 1000 < standby.status.longest_stall_ms <= 1500


def test_a_primary_that_stood_still_does_not_blame_its_workers_for_the_silence():
    cluster = started(1, workers=1, settings=QUICK_EXPIRY)
    job_id, primary = until_running(cluster, cluster.submit(10_000)), cluster.primary
    primary.freeze()
    cluster.client.begin(Submit(cluster.spec()))
    cluster.world.run_for(4 * SILENCE_MS)
    assert primary.core.replica.primary.fleet.liveness.deadline(primary.state) < primary.now
    primary.thaw()
    assert cluster.finish(job_id).state is JobState.SUCCEEDED
    assert commands(cluster, ExpireWorkers) == []
