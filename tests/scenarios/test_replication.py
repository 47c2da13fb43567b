"""Writes on the simulated cluster: power loss, changes of term, and a standby that lags."""

import ast
from pathlib import Path

import pytest

import xce
from tests.scenarios.staging import Line, Tap, lose_power_now, noted, started
from xce.model.errors import Status
from xce.model.messages import Ping, Submit
from xce.raft.messages import Append, Vote
from xce.raft.replication import APPEND_BYTES, UNACKNOWLEDGED_BYTES


@pytest.mark.parametrize("controllers", [1, 3, 5])
@pytest.mark.parametrize("slow", ["primary", "standbys"])
def test_a_job_survives_when_all_lose_power_at_its_acknowledgement(controllers, slow):
    cluster = started(controllers)
    nodes, primary = list(cluster.controllers.values()), cluster.primary
    for node in nodes:
        node.sync_ms = (300, 300) if (node is primary) == (slow == "primary") else (1, 1)
    for node in cluster.standbys[: controllers // 2]:  # So that every other sync is needed.
        node.crash()
    job_id = cluster.submit()
    for node in nodes:
        lose_power_now(node)
    for node in nodes:
        node.start()
    lsn = len(cluster.checker.committed)
    assert 2 * sum(node.raft.log.last_lsn >= lsn for node in nodes) > controllers
    cluster.settle()
    assert all(job_id in node.state.jobs.rows for node in nodes)


def test_a_write_in_the_turn_that_ends_the_term_is_refused_and_not_appended():
    cluster = started()
    primary, rival = cluster.primary, cluster.standbys[0]
    line, log = Line(cluster, primary), primary.raft.log
    line.ask(Ping())
    last_lsn, request = log.last_lsn, line.request(Submit(cluster.spec()))
    vote = Vote(primary.raft.term + 1, log.membership.history, log.last_lsn, log.last_term)
    primary.raft.on_message(rival.raft.me, vote, primary.now)
    assert primary.core.replica.primary, "no flush may come between the two"
    primary.handle(primary.on_frame, line.ends[1].peer.number, request)
    assert line.answer(request.seq).status is Status.NOT_PRIMARY
    assert log.last_lsn == last_lsn


def test_no_step_of_consensus_can_be_suspended():
    root = Path(xce.__file__).parent
    paths = [*root.glob("raft/*.py"), *root.glob("controller/core/*.py")]
    assert len(paths) > 20
    for path in paths:
        kinds = {type(node) for node in ast.walk(ast.parse(path.read_text()))}
        assert not kinds & {ast.AsyncFunctionDef, ast.Await}, path


def test_a_standby_that_stops_reading_costs_bounded_memory_and_no_delay_then_gets_a_snapshot():
    cluster = started(settings='[persist]\nsnapshot_wal_size = "1M"')
    primary, stuck, world = cluster.primary, cluster.standbys[0], cluster.world
    environment = b"A=%s\0" % (b"a" * 400_000)

    def timed_submit():
        began = world.now
        cluster.submit(hold=True, environment=environment)
        return world.now - began

    usual_ms, tap = timed_submit(), Tap(cluster)
    stuck.freeze()
    assert max(timed_submit() for _ in range(15)) <= usual_ms + 1
    world.run_for(1000)
    assert max(timed_submit() for _ in range(4)) <= usual_ms + 1
    world.run_for(100)
    sent = [entry for each in tap.sent(Append, primary, stuck) for entry in each.body.entries]
    size = sum(len(entry.payload) for entry in sent)
    assert UNACKNOWLEDGED_BYTES - APPEND_BYTES < size <= UNACKNOWLEDGED_BYTES + APPEND_BYTES
    assert primary.raft.log.base_lsn > sent[-1].lsn
    stuck.thaw()
    cluster.settle()
    assert noted(stuck, "installed a snapshot") and cluster.primary is primary
