"""Tokens, tickets and each user's limits, through failovers, snapshots and restores."""

import pytest
from msgspec.structs import replace

from tests.scenarios.staging import (
    SMALL_LOG,
    Line,
    Tap,
    cut_from_peers,
    drop,
    leave_behind,
    started,
    until_running,
    usurp,
)
from tests.simulator.admin import find_backup, perform, stage
from tests.simulator.cluster import SimulatedCluster
from xce.model import limits, tickets
from xce.model.access_messages import CreateToken, ListChanges, ListTokens, RevokeToken
from xce.model.admin_messages import CreateBackup, Restore, TransferPrimary
from xce.model.attempts import AttemptResult, Ending
from xce.model.backups import RestoreStep
from xce.model.errors import Status
from xce.model.identity import RequestId, Role
from xce.model.jobs import IndexRange, JobAction, JobFilter, JobSpec, JobState, Variant
from xce.model.messages import (
    ControlJobs,
    Done,
    ListJobs,
    ListQueues,
    Ping,
    Probe,
    Submit,
    SubmitMany,
    Submitted,
    WaitJobs,
)
from xce.model.site_messages import ControlQueue, QueueAction
from xce.model.tokens import hash_token
from xce.model.worker_messages import Contact, Heartbeat, Join, Report
from xce.model.workers import HostFacts
from xce.policy import retention
from xce.raft.messages import Append
from xce.state import audit_table
from xce.state.allowances import stored_bytes
from xce.state.image import Image, restore

DAY_MS = 24 * 3_600_000
HELD = JobSpec((b"run",), hold=True)


def create(cluster, secret, role=Role.USER, ttl_ms=DAY_MS, only="", digest=None):
    request = CreateToken(digest or hash_token(secret), secret, role, ttl_ms, only)
    return cluster.client.call(request).token


def id_of(secret):
    return hash_token(secret)[:12]


def status_of(cluster, secret, node=None, name="line"):
    answer = Line(cluster, node or cluster.primary, secret, name).ask(Ping())
    return getattr(answer, "status", Status.OK)


def test_a_revocation_closes_connections_everywhere_and_outlasts_a_snapshot_and_a_failover():
    cluster = started(settings=SMALL_LOG)
    gone, _ = create(cluster, "gone"), create(cluster, "kept")
    cluster.settle()
    lines = [Line(cluster, node, "gone") for node in cluster.controllers.values()]
    assert [line.ask(Ping()) for line in lines] == [Done()] * 3
    for token_id in (gone.id, id_of("user")):
        assert cluster.client.call(RevokeToken(token_id)).token.revoked_by == "root"
    cluster.until(lambda: not any(line.is_open for line in lines), within_ms=200)
    behind = leave_behind(cluster, chunks=1)
    behind.start()
    cluster.settle()
    assert cluster.client.call(TransferPrimary(behind.name)) == Done()
    assert [status_of(cluster, each) for each in ("gone", "user", "kept")] == [
        *[Status.UNAUTHENTICATED] * 2,
        Status.OK,
    ]
    views = {each.token.user: each.is_valid for each in cluster.client.call(ListTokens()).tokens}
    assert (views["gone"], views["user"], views["kept"], views["root"]) == (
        False,
        False,
        True,
        True,
    )
    changes = cluster.client.call(ListChanges()).changes
    assert changes[0].text == f"asked to make {behind.name} the primary"
    assert [each.text.split()[0] for each in changes[1:]] == [
        *("revoked", "revoked", "created", "created", "applied")
    ]
    assert {(each.user, each.token) for each in changes} == {("root", id_of("admin"))}


def test_a_write_that_follows_a_revocation_in_the_log_is_refused():
    cluster = started()
    admin, user = Line(cluster, cluster.primary), Line(cluster, cluster.primary, "user")
    assert admin.ask(Ping()) == user.ask(Ping())
    lsn = cluster.primary.raft.log.last_lsn
    drop(cluster, Append, lambda append: append.entries)
    admin.send(RevokeToken(id_of("user")))
    cluster.until(lambda: cluster.primary.raft.log.last_lsn == lsn + 1)
    user.send(Submit(HELD))
    cluster.until(lambda: cluster.primary.raft.log.last_lsn == lsn + 2)
    cluster.network.heal()
    cluster.settle()
    assert not cluster.primary.state.jobs.rows


def test_a_standby_that_has_not_heard_of_a_token_sends_its_holder_to_the_primary():
    cluster = started()
    standby = cluster.standbys[0]
    cluster.network.cut(cluster.primary.name, standby.name)
    create(cluster, "new")
    assert status_of(cluster, "new", standby) is Status.NOT_PRIMARY
    assert cluster.new_client(token="new", only=standby.name).call(Submit(HELD)).job_id == 1
    assert cluster.new_client(token="wrong").call(ListQueues()).status is Status.UNAUTHENTICATED


def test_a_primary_that_has_been_replaced_does_not_call_a_new_token_unknown():
    cluster = started()
    cut_from_peers(cluster, old := cluster.primary)
    new = usurp(cluster, old)
    request = CreateToken(hash_token("new"), "new", Role.USER, DAY_MS)
    assert Line(cluster, new).ask(request).token and old.is_primary
    assert status_of(cluster, "new", old) in (Status.NOT_PRIMARY, Status.FENCED)


def test_the_last_admins_token_stays():
    cluster = started()
    assert "last admin" in str(cluster.client.call(RevokeToken(id_of("admin"))))
    create(cluster, "second", Role.ADMIN)
    assert cluster.client.call(RevokeToken(id_of("admin"))).token.revoked_ms


def test_a_restore_rewinds_no_revocation_and_seeding_brings_them_along():
    cluster = started()
    later = create(cluster, "later")
    cluster.client.call(RevokeToken(id_of("user")))
    info = cluster.client.call(CreateBackup()).backups[0].info
    blocks = find_backup(cluster, info)
    cluster.client.call(RevokeToken(later.id))
    for target in (cluster, SimulatedCluster(seed=1).start()):
        staged = []
        perform(target.client, stage(info, blocks), staged.append)
        target.until(staged.__len__)
        assert target.client.call(Restore(RestoreStep.COMMIT, new_cluster=True)).backup == info
        assert {status_of(target, each) for each in ("user", "later")} == {Status.UNAUTHENTICATED}


def test_a_ticket_is_good_for_one_user_from_one_host_for_ten_minutes():
    cluster = started()
    signer, primary = tickets.Signer("key"), cluster.primary
    create(cluster, "host", Role.HOST, digest=signer.digest)
    now_ms, lifetime_ms = primary.wall_ms, tickets.LIFETIME_MS
    good = signer.sign("alice", now_ms - lifetime_ms + 1000)
    line = Line(cluster, primary, good)
    assert cluster.job(line.ask(Submit(HELD)).job_id).user == "alice"
    assert line.ask(ListTokens()).status is Status.FORBIDDEN
    for bad in (
        good.replace(b"alice".hex(), b"bob".hex()),
        signer.sign("alice", now_ms - lifetime_ms),
        signer.sign("alice", now_ms + 2 * tickets.EARLY_MS),
        signer.sign("", now_ms),
        tickets.Signer("other key").sign("alice", now_ms),
        tickets.Signer("worker").sign("alice", now_ms),
        signer.digest,
        tickets.PREFIX,
    ):
        assert status_of(cluster, bad) is Status.UNAUTHENTICATED
    cluster.until(lambda: not line.is_open, within_ms=1100)


def test_the_status_warns_admins_of_daemons_tokens_and_users_of_their_own():
    cluster = started()
    create(cluster, "far", Role.WORKER, 100 * DAY_MS)
    near, own = create(cluster, "near", Role.WORKER, 2 * DAY_MS), create(cluster, "own")
    for secret, token in (("admin", near), ("own", own)):
        (expiry,) = Line(cluster, cluster.primary, secret).ask(Probe()).expiries
        assert token.id in expiry.what and expiry.at_ms == token.expires_ms
    create(cluster, "brief", ttl_ms=DAY_MS // 2)
    assert Line(cluster, cluster.primary, "brief").ask(Probe()).expiries == ()


def test_a_stolen_join_token_can_neither_pose_as_a_live_worker_nor_end_its_jobs():
    cluster = started(workers=1)
    job_id = until_running(cluster, cluster.submit(duration_ms=60_000))
    (view,) = cluster.new_client(token="user").call(ListJobs((job_id,))).jobs
    shown = Join(HostFacts(2, 2**30), view.attempts[0].journal)
    for _ in range(2):  # Also before the worker has found the next primary.
        thief = Line(cluster, cluster.primary, "worker", "w1")
        assert thief.ask(shown).status is Status.CONFLICT
        other = Line(cluster, cluster.primary, "worker", "w2")
        assert isinstance(other.ask(shown), Contact)
        assert other.ask(Report((AttemptResult(job_id, 1, Ending.EXITED, 0),))) == Done()
        assert cluster.job(job_id).state is JobState.RUNNING
        cluster.workers["w1"].crash()
        (old := cluster.primary).crash()
        cluster.elect(besides=old)
        old.start()
        cluster.settle()
    create(cluster, "rack", Role.WORKER, only="rack1-*")
    assert status_of(cluster, "rack", name="rack1-7") is Status.OK
    assert status_of(cluster, "rack", name="rack2-7") is Status.FORBIDDEN


def test_a_user_has_only_so_many_jobs_waiting():
    cluster = started(settings="each_user.max_pending = 3")
    user = cluster.new_client(token="user")
    user.call(Submit(replace(HELD, array=(IndexRange(1, 1_000_000),))))
    assert "user has 1 job waiting" in str(
        user.call(SubmitMany((HELD,), (Variant(0, (b"run",)),) * 3))
    )
    assert len(user.call(SubmitMany((HELD,), (Variant(0, (b"run",)),) * 2)).job_ids) == 2
    assert "may have 3 (`max_pending`)" in str(user.call(Submit(HELD)))
    assert cluster.submit(hold=True) and user.call(ControlJobs(JobAction.CANCEL, (1,))).count
    assert isinstance(user.call(Submit(HELD)), Submitted)
    assert "`max_pending`" in str(user.call(ControlJobs(JobAction.REQUEUE, (1,))))


def test_a_users_jobs_take_only_so_much_memory_and_a_snapshot_counts_the_same():
    cluster = started(settings='each_user.max_stored = "1M"')
    user, state = cluster.new_client(token="user"), cluster.primary.state
    scripts = [replace(HELD, script=bytes([65 + each]) * 400_000) for each in range(3)]
    assert [type(user.call(Submit(each))) for each in scripts[:2]] == [Submitted] * 2
    long_array = replace(HELD, arguments=(b"x" * 2000,), array=(IndexRange(1, 1000),))
    for spec in (scripts[2], long_array):
        assert "more than 1M on the controllers" in str(user.call(Submit(spec)))
    assert cluster.submit(script=scripts[2].script)
    copy = restore(Image.of(state).blocks())
    assert 800_000 < stored_bytes(state, "user") == stored_bytes(copy, "user") < 802_000


def test_a_user_over_the_rate_is_refused_at_once_and_nobody_else():
    cluster = started(settings="each_user.requests_per_second = 10")
    lines = [Line(cluster, cluster.primary, "user") for _ in range(2)]
    sent = [(line, line.send(ListQueues())) for _ in range(25) for line in lines]
    refusals = [each for line, seq in sent if hasattr(each := line.answer(seq), "status")]
    assert len(refusals) == 10 and "more than 10 requests a second" in refusals[0].message
    for line in lines:
        line.ends[1].close()
    cluster.world.run_for(5)
    assert Line(cluster, cluster.primary, "user").ask(ListQueues()).status is Status.OVERLOADED
    assert Line(cluster, cluster.primary, "guest").ask(ListQueues()).queues
    worker = Line(cluster, cluster.primary, "worker")
    worker.ask(Join(HostFacts(1, 1)))
    assert {
        type(worker.answer(each)) for each in [worker.send(Heartbeat()) for _ in range(50)]
    } == {Contact}
    assert cluster.new_client(token="user").call(ListQueues()).queues  # It waits by itself.


def test_what_a_user_has_open_is_weighed_over_all_their_connections(monkeypatch):
    monkeypatch.setattr(limits, "OPEN_WEIGHT_PER_USER", 2500)
    cluster = started()
    wait = WaitJobs((cluster.submit(hold=True),) * 1000, 60_000)
    lines = [Line(cluster, cluster.primary, "user") for _ in range(3)]
    for line in lines[:2]:
        line.send(wait)
        line.ask(Ping())
    assert lines[2].ask(wait).status is Status.OVERLOADED
    lines[0].ends[1].close()
    cluster.world.run_for(10)
    assert lines[2].ask(replace(wait, wait_ms=1)).jobs == ()


@pytest.mark.parametrize(
    "body",
    [ControlJobs(JobAction.HOLD, (), filter=JobFilter()), ListJobs(), WaitJobs((1,) * 999, 0)],
)
def test_an_honest_request_overtakes_a_flood_from_many_connections(body):
    cluster = started()
    cluster.submit(hold=True)
    floods = [Line(cluster, cluster.primary, "user", f"flood{each}") for each in range(20)]
    honest, tap = Line(cluster, cluster.primary, "guest", "honest"), Tap(cluster)
    sent = [(line, line.send(body)) for line in floods for _ in range(5)]
    honest.ask(Submit(HELD) if isinstance(body, ControlJobs) else body)
    assert not any(hasattr(line.answer(seq), "status") for line, seq in sent)
    answered = [each.target for each in tap.frames if each.target[0] in "fh"]
    assert answered.index("honest") <= 4


def test_writes_that_wait_their_turn_are_answered_when_the_term_ends():
    cluster = started()
    line, old = Line(cluster, cluster.primary, "user"), cluster.primary
    for node in cluster.standbys:
        cluster.network.cut(old.name, node.name)
    sent = [line.send(ControlJobs(JobAction.HOLD, (), filter=JobFilter())) for _ in range(4)]
    statuses = [line.answer(seq).status for seq in sent]
    assert statuses[0] is Status.OUTCOME_UNKNOWN
    assert set(statuses[1:]) <= {Status.NOT_PRIMARY, Status.FENCED}


def test_a_client_that_hoards_results_is_forgotten_before_any_other(monkeypatch):
    monkeypatch.setattr(retention, "REMEMBERED_RESULTS", 20)
    monkeypatch.setattr(retention, "HOARDERS_PER_ENTRY", 1)
    cluster = started()
    cluster.submit(hold=True)
    line, clients = Line(cluster, cluster.primary, "user"), cluster.primary.state.clients
    for sequence in range(1, 25):
        line.ask(Submit(HELD, RequestId(77, sequence, 1, 1)))
    cluster.until(lambda: 77 not in clients.known)
    assert len(clients.known) == len(clients.results) == 1


def test_workers_leave_room_for_users_and_users_for_admins(monkeypatch):
    cluster = started()
    count = len(cluster.primary.core.replica.admission.callers)
    monkeypatch.setattr(limits, "WORKER_CONNECTIONS", count + 1)
    monkeypatch.setattr(limits, "CONNECTIONS", count + 2)
    statuses = [status_of(cluster, each) for each in ("worker", "worker", "user", "user", "admin")]
    assert statuses == [Status.OK, Status.OVERLOADED] * 2 + [Status.OK]


def test_nobody_else_can_push_an_admins_change_out_of_the_record(monkeypatch):
    monkeypatch.setattr(audit_table, "CHANGES_KEPT", 2)
    cluster = started(settings='queues.normal.operators = ["user"]')
    user = cluster.new_client(token="user")
    for _ in range(3):
        user.call(ControlQueue(QueueAction.OPEN, "normal"))
    changes = cluster.client.call(ListChanges()).changes
    assert [each.user for each in changes] == ["user", "user", "root"]


def test_silent_connections_make_way_for_new_ones(monkeypatch):
    monkeypatch.setattr(limits, "STRANGERS", 4)
    cluster = started()
    silent = [Line(cluster, cluster.primary) for _ in range(4)]
    assert status_of(cluster, "user") is Status.OK
    assert [line.is_open for line in silent] == [False, True, True, True]
