"""The history through crashes, snapshots, lost disks and restores, on the simulated cluster."""

import pytest
from msgspec.structs import replace

from tests.history.scene import SETTINGS, ask, assert_whole, forget, gaps, run_jobs, with_history
from tests.operations.test_seeding import Disaster
from tests.scenarios.staging import Line, Tap, drop, lose_power_now, noted
from tests.simulator.admin import find_backup, perform, stage
from xce.controller.core import archive, history_feed, history_peers
from xce.history import copying
from xce.history.tasks import LANES
from xce.model.admin_messages import CreateBackup, PruneJobs, Restore, SnapshotTaken, TakeSnapshot
from xce.model.backups import RestoreStep
from xce.model.errors import Status
from xce.model.history_messages import FetchHistory, HistoryRows, ListHistory, SummariseUsage
from xce.model.jobs import JobAction, JobState
from xce.model.messages import ControlJobs, ListJobs, Submit
from xce.raft.messages import Append

WRITES, REPORTS, LOOKUPS = LANES


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_controller_loses_nothing_whenever_its_power_fails(seed):
    cluster = with_history(1, seed)
    node, random = cluster.primary, cluster.world.random
    node.history.task_ms = (1, 60)
    for _ in range(4):
        run_jobs(cluster, 2)
        cluster.client.begin(TakeSnapshot())
        cluster.world.run_for(random.randint(0, 40))
        node.crash(power=True)
        node.start()
        assert not gaps(node)
    assert_whole(cluster)


def test_a_controller_that_installs_a_snapshot_copies_what_it_skipped_in_pages(monkeypatch):
    monkeypatch.setattr(copying, "ROWS_PER_PAGE", 2)
    cluster = with_history()
    cluster.network.uses_codec = True
    behind, tap = cluster.standbys[0], Tap(cluster)
    cluster.network.filters.append(lambda _, target, __: target == behind.name)
    run_jobs(cluster, 5)
    cluster.world.run_for(1000)
    forget(cluster, besides=behind)
    cluster.network.heal()
    assert_whole(cluster)
    assert noted(behind, "installed a snapshot")
    assert len([each for each in tap.sent(HistoryRows, target=behind) if each.body.next]) >= 2


@pytest.mark.parametrize("victim", ["asker", "giver"])
def test_a_wiped_controller_is_refilled_though_either_side_crashes_half_way(monkeypatch, victim):
    monkeypatch.setattr(copying, "ROWS_PER_PAGE", 1)
    cluster = with_history()
    forget(cluster)
    wiped, tap = cluster.standbys[0], Tap(cluster)
    wiped.wipe()
    drop(cluster, FetchHistory, lambda request: request.cursor)
    wiped.start()
    cluster.until(lambda: any(each.body.cursor for each in tap.sent(FetchHistory)))
    cluster.settle()
    giver = next(each.target for each in tap.sent(FetchHistory) if each.body.cursor)
    node = wiped if victim == "asker" else cluster.controllers[giver]
    assert gaps(wiped)
    node.crash(power=True)
    cluster.network.heal()
    if victim == "giver":
        cluster.until(lambda: not gaps(wiped))
    node.start()
    assert_whole(cluster)


def test_a_gap_is_owned_up_to_and_a_job_in_it_is_not_denied_while_a_fill_may_come(monkeypatch):
    monkeypatch.setattr(history_peers, "HOPE_MS", 2000)
    cluster = with_history()
    forget(cluster)
    drop(cluster, HistoryRows)
    node = cluster.primary
    node.history.connection.execute("UPDATE jobs SET view = x'00' WHERE job = 1")
    assert ask(cluster, node, "find", [1]).status is Status.OVERLOADED
    cluster.until(lambda: noted(node, "the history is damaged"))
    (recent,) = run_jobs(cluster, 1)

    assert "still copying" in Line(cluster, node).ask(ListJobs((1,))).message
    assert ask(cluster, node, "recall", [], [], "root", ["job1"], []).status is Status.OVERLOADED
    assert [view.id for view in ask(cluster, node, "find", [recent])] == [recent]
    assert "still copying" in cluster.client.call(SummariseUsage()).warning
    cluster.world.run_for(2000)
    assert ask(cluster, node, "find", [1]) == []
    assert "lacks LSN 1 to" in cluster.client.call(ListHistory()).warning
    cluster.network.heal()
    assert_whole(cluster)


def test_a_gap_that_nobody_can_fill_delays_nobody_and_expires_with_the_rest():
    cluster = with_history(1, settings=SETTINGS + 'history_retain = "5s"\n')
    forget(cluster)
    (node := cluster.primary).crash()
    node.history.set_aside()
    node.start()
    cluster.settle()
    assert Line(cluster, node).ask(ListJobs((1,))).status is Status.NOT_FOUND
    (old,) = run_jobs(cluster, 1)
    page = cluster.client.call(ListHistory())
    assert [view.id for view in page.jobs] == [old] and "lacks LSN" in page.warning
    cluster.world.run_for(6000)
    (new,) = run_jobs(cluster, 1)
    cluster.until(lambda: not gaps(node))
    page = cluster.client.call(ListHistory())
    assert [view.id for view in page.jobs] == [new] and not page.warning


@pytest.mark.parametrize("then", ["space returns", "it crashes", "too much waits"])
def test_a_history_with_no_space_stops_neither_jobs_nor_snapshots(monkeypatch, then):
    if then == "too much waits":
        monkeypatch.setattr(history_feed, "UNWRITTEN_JOBS", 2)
    cluster = with_history()
    node = cluster.primary
    node.history.is_full = True
    run_jobs(cluster)
    forget(cluster)
    assert len(noted(node, "snapshots go ahead of it")) == 1
    assert "can't write its history" in cluster.client.call(ListHistory()).warning
    assert ask(cluster, node, "find", [4]).status is Status.OVERLOADED
    if then == "it crashes":
        lose_power_now(node)
        node.start()
    assert bool(gaps(node)) == (then != "space returns")
    node.history.is_full = False
    cluster.until(lambda: noted(node, "can be written again") or then == "it crashes")
    assert_whole(cluster)


def test_a_snapshot_waits_for_a_silent_history_but_not_for_ever():
    cluster = with_history(1, settings=None)
    node, began = cluster.primary, cluster.world.now
    node.history.stalled_lanes.add(WRITES)
    assert isinstance(Line(cluster, node).ask(TakeSnapshot()), SnapshotTaken)
    assert cluster.world.now - began >= history_feed.SILENT_DISK_MS
    assert noted(node, "snapshots go ahead of it")
    node.history.stalled_lanes.clear()
    cluster.until(lambda: noted(node, "can be written again"))
    assert_whole(cluster)


def test_reports_queue_up_to_a_bound_and_hold_back_no_look_up():
    cluster = with_history(1)
    forget(cluster)
    node = cluster.primary
    node.history.stalled_lanes.add(REPORTS)
    *lines, late = [
        Line(cluster, node, each) for each in ("user", "layout", "guest", "synthesis", "admin")
    ]
    waiting = []
    for line in lines:
        share = archive.OPEN_REPORTS // archive.SHARES
        waiting += [(line, line.send(SummariseUsage())) for _ in range(share)]
        assert line.ask(SummariseUsage()).status is Status.OVERLOADED
    assert late.ask(SummariseUsage()).status is Status.OVERLOADED
    assert line.ask(ListJobs((1,))).jobs[0].state is JobState.SUCCEEDED
    node.history.stalled_lanes.clear()
    assert {line.answer(seq).rows[0].jobs for line, seq in waiting} == {3}


def test_an_answer_that_comes_as_the_role_is_lost_leads_to_no_write():
    cluster = with_history()
    forget(cluster)
    old, other = cluster.primary, cluster.standbys[0]
    old.history.stalled_lanes.add(LOOKUPS)
    line, tap = Line(cluster, old), Tap(cluster)
    submit = line.send(Submit(cluster.spec(after="done(1)")))
    cluster.world.run_for(200)
    last_lsn = old.raft.log.last_lsn
    heartbeat = replace(tap.sent(Append)[-1].body, term=old.raft.term + 1)
    old.raft.on_message(other.raft.me, heartbeat, old.now)
    old.history.stalled_lanes.clear()
    old.handle(old.history.complete, LOOKUPS)
    assert old.raft.log.last_lsn == last_lsn
    assert line.answer(submit).status is Status.NOT_PRIMARY


def test_no_token_lets_a_client_fetch_or_give_rows():
    cluster = with_history(1)
    for message in (FetchHistory(0, 5), HistoryRows(0, 5, b"")):
        assert Line(cluster, cluster.primary).ask(message).status is Status.UNSUPPORTED


def test_a_finished_job_that_is_requeued_is_one_job_with_all_its_attempts():
    cluster = with_history()
    assert_whole(cluster)
    cluster.client.call(ControlJobs(JobAction.REQUEUE, (1,)))
    assert len(cluster.finish(1).attempts) == 2
    (old := cluster.primary).crash(power=True)
    cluster.elect()
    old.start()
    assert_whole(cluster)


def test_a_restore_takes_nothing_from_the_history_and_counts_nothing_twice():
    cluster = with_history()
    info = cluster.client.call(CreateBackup()).backups[0].info
    cluster.client.call(ControlJobs(JobAction.REQUEUE, (1,)))
    cluster.finish(1)
    run_jobs(cluster)
    jobs, staged = list(cluster.checker.jobs.values()), []
    perform(cluster.client, stage(info, find_backup(cluster, info)), staged.append)
    cluster.until(lambda: staged)
    assert cluster.client.call(Restore(RestoreStep.COMMIT)).jobs == 3
    assert_whole(cluster, jobs)
    forget(cluster)
    (wiped := cluster.standbys[0]).wipe()
    wiped.start()
    assert_whole(cluster, jobs)


def test_a_seeded_cluster_begins_with_the_backups_finished_jobs():
    disaster = Disaster()
    cluster = disaster.cluster
    finished = cluster.finish(cluster.submit())
    disaster.info = cluster.client.call(CreateBackup()).backups[0].info
    disaster.blocks = find_backup(cluster, disaster.info)
    disaster.found_again(awaits_restore=True)
    disaster.commit()
    assert cluster.client.call(PruneJobs(0)).count == 1
    assert cluster.client.call(ListJobs((finished.id,))).jobs[0].attempts == finished.attempts
