"""Each key of the fixed tables, such as `[workers]`, changes what a running cluster does."""

import pytest

from tests.scenarios.staging import Line, Tap, files_of, fill_log, noted, started, until_running
from xce.controller.core.lending.attendance import BURST_SECONDS
from xce.model.attempts import AttemptId
from xce.model.config_keys import SECTIONS
from xce.model.errors import Refusal
from xce.model.history_messages import ListHistory
from xce.model.jobs import JobSpec, JobState
from xce.model.messages import ApplyConfig, Done, ListWorkers, Ping, ShowConfig, Submit
from xce.model.sessions import OpenSession, SessionId, SessionKind, Terms
from xce.model.worker_messages import Heartbeat
from xce.model.workers import Gate, WorkerState


def time_until(cluster, condition):
    began = cluster.world.now
    cluster.until(condition)
    return cluster.world.now - began


def next_heartbeat(cluster):
    tap = Tap(cluster)
    return time_until(cluster, lambda: tap.sent(Heartbeat))


def between_heartbeats(cluster):
    next_heartbeat(cluster)
    return next_heartbeat(cluster)


def until_unavailable(cluster):
    next_heartbeat(cluster)
    cluster.workers["w1"].crash()
    workers = cluster.primary.state.workers
    return time_until(cluster, lambda: workers["w1"].state is WorkerState.UNAVAILABLE)


def until_sealed(cluster):
    cluster.submit(hold=True)
    files = cluster.primary.files
    syncs = files.syncs
    return time_until(cluster, lambda: files.syncs > syncs)


def shortest_slow_sync(cluster):
    node = cluster.primary
    for duration_ms in range(1, 100):
        node.sync_ms = (duration_ms, duration_ms)
        cluster.submit(hold=True)
        if node.status.slow_syncs:
            assert noted(node, "over `sync_timeout`")
            return duration_ms
    return None


def next_snapshot(cluster):
    node = cluster.primary
    lsn = node.status.snapshot_lsn
    cluster.submit(hold=True)
    cluster.until(lambda: node.status.snapshot_lsn > lsn)


def between_snapshots(cluster):
    next_snapshot(cluster)
    began = cluster.world.now
    next_snapshot(cluster)
    return cluster.world.now - began


def bytes_before_a_snapshot(cluster):
    log = cluster.primary.raft.log
    while not log.snapshot.size:
        fill_log(cluster, 1)
    return sum(len(entry.payload) for entry in cluster.checker.committed[: log.snapshot.point.lsn])


def snapshots_on_disk(cluster):
    node = cluster.primary
    for _ in range(6):
        node.handle(node.core.replica.snapshotter.want)
        cluster.submit(hold=True)
        cluster.world.run_for(50)
    return len(files_of(node, ".snapshot"))


def until_job_forgotten(cluster):
    job = cluster.finish(cluster.submit())
    return time_until(cluster, lambda: job.id not in cluster.primary.state.jobs.rows)


def until_worker_forgotten(cluster):
    until_unavailable(cluster)
    return time_until(cluster, lambda: not cluster.primary.state.workers)


def until_lost(cluster):
    job_id = until_running(cluster, cluster.submit(10**6))
    until_unavailable(cluster)
    return time_until(cluster, lambda: cluster.job(job_id).state is JobState.LOST)


def until_client_forgotten(cluster):
    cluster.submit(hold=True)
    return time_until(cluster, lambda: not cluster.checker.state.clients.known)


def launches_before_closing(cluster):
    cluster.workers["w1"].keeper.can_spawn = False
    job_id = cluster.submit()
    cluster.until(lambda: cluster.checker.state.workers["w1"].gate is Gate.CLOSED)
    return len(cluster.job(job_id).attempts)


def hours_in_the_history(cluster):
    cluster.finish(cluster.submit())
    for hours in range(1, 10):
        cluster.world.skipped_ms += 3_600_000 + 1000
        cluster.world.run_for(1000)
        cluster.submit(hold=True)
        cluster.world.run_for(2000)
        if not cluster.client.call(ListHistory()).jobs:
            return hours
    return None


def told_to_the_keeper(field):
    def measure(cluster):
        job_id = until_running(cluster, cluster.submit(10**6))
        run = cluster.workers["w1"].keeper.core._running[AttemptId(job_id, 1)]
        return getattr(run.start.launch, field)

    return measure


def least_free_mebibytes(cluster):
    for free in range(10):
        cluster.workers["w1"].load = {"tmp": free}
        next_heartbeat(cluster)
        cluster.world.run_for(20)
        if cluster.client.call(ListWorkers()).workers[0].state is WorkerState.OK:
            return free
    return None


def accepted(cluster, ask):
    line = Line(cluster, cluster.primary, "user")
    sent = [line.send(ask(number)) for number in range(100)]
    return sum(not isinstance(line.answer(seq), Refusal) for seq in sent)


def opening(kind, failover_ms=60_000):
    return OpenSession(Terms(kind, "one", failover_ms))


def life_of_an_offer(cluster):
    loans = cluster.primary.state.lending.loans.rows
    cluster.client.call(opening(SessionKind.FRAMEWORK))
    cluster.until(lambda: loans)
    first = min(loans)
    return time_until(cluster, lambda: first not in loans)


def longest_failover_minutes(cluster):
    asked = (cluster.client.call(opening(SessionKind.HOLDER, n * 60_000)) for n in range(1, 9))
    return sum(isinstance(each, SessionId) for each in asked)


def life_of_a_silent_scheduler(cluster):
    text = cluster.primary.state.config.text
    cluster.client.call(ApplyConfig(f'{text}\n[queues.normal]\nscheduler = "one"'))
    session = cluster.client.call(opening(SessionKind.SCHEDULER, 0))
    return time_until(
        cluster, lambda: session.id not in cluster.primary.state.lending.sessions.rows
    )


def session_calls_accepted(cluster):
    return accepted(cluster, lambda _: opening(SessionKind.HOLDER)) / BURST_SECONDS


def scripts_accepted(cluster):
    return accepted(
        cluster, lambda each: Submit(JobSpec(script=b"%05d" % each * 10_000, hold=True))
    )


def connections_accepted(cluster):
    return sum(Line(cluster, cluster.primary, "user").ask(Ping()) == Done() for _ in range(12))


# How to measure a key's effect, how far off that may be, and what each of two values must give.
EFFECTS = {
    "heartbeat_interval": (between_heartbeats, 10, {"300ms": 300, "5s": 5000}),
    "inactive_heartbeat_count": (until_unavailable, 10, {"2": 4000, "7": 14_000}),
    "wal_sync": (until_sealed, 5, {"40ms": 40, "700ms": 700}),
    "sync_timeout": (shortest_slow_sync, 0, {"5ms": 6, "20ms": 21}),
    "snapshot_interval": (between_snapshots, 10, {"1s": 1000, "7s": 7000}),
    "snapshot_wal_size": (bytes_before_a_snapshot, 1700, {"8K": 8192, "32K": 32_768}),
    "snapshots_kept": (snapshots_on_disk, 0, {"1": 1, "4": 4}),
    "finished_retain": (until_job_forgotten, 510, {"2s": 2500, "9s": 9500}),
    "worker_retain": (until_worker_forgotten, 510, {"2s": 2500, "9s": 9500}),
    "transient_job_timeout": (until_lost, 10, {"2s": 2000, "9s": 9000}),
    "launch_failure_count": (launches_before_closing, 0, {"1": 1, "4": 4}),
    "history_retain": (hours_in_the_history, 0, {"2h": 2, "3h": 3}),
    "client_retain": (until_client_forgotten, 510, {"2s": 2500, "9s": 9500}),
    "limit_cpus": (told_to_the_keeper("millicpus"), 0, {"true": 1000, "false": 0}),
    "max_processes": (told_to_the_keeper("processes"), 0, {"5": 5, "70": 70}),
    "max_output": (told_to_the_keeper("output_bytes"), 0, {"1K": 1024, "2K": 2048}),
    "spool_reserve": (least_free_mebibytes, 0, {"0": 0, "3M": 3}),
    "max_pending": (
        lambda cluster: accepted(cluster, lambda _: Submit(cluster.spec(hold=True))),
        0,
        {"2": 2, "30": 30},
    ),
    "max_stored": (scripts_accepted, 0, {"1M": 20, "2M": 41}),
    "max_connections": (connections_accepted, 0, {"8": 8, "11": 11}),
    "requests_per_second": (
        lambda cluster: accepted(cluster, lambda _: ShowConfig()),
        0,
        {"10": 40, "20": 80},
    ),
    "offer_timeout": (life_of_an_offer, 110, {"1s": 1000, "3s": 3000}),
    "max_failover": (longest_failover_minutes, 0, {"2m": 2, "5m": 5}),
    "scheduler_timeout": (life_of_a_silent_scheduler, 110, {"1s": 1000, "3s": 3000}),
    "calls_per_second": (session_calls_accepted, 0, {"2": 2, "5": 5}),
    "rates": (session_calls_accepted, 0, {"{ user = 2 }": 2, "{ user = 4, guest = 1 }": 4}),
}


@pytest.mark.parametrize(
    ("section", "key"), [(section, key) for section, keys in SECTIONS.items() for key in keys]
)
def test_a_key_takes_effect(section, key):
    measure, tolerance, expected = EFFECTS[key]
    for value, amount in expected.items():
        text = value if value.startswith("{") else f'"{value}"'
        cluster = started(1, workers=1, settings=f"[{section}]\n{key} = {text}")
        assert measure(cluster) == pytest.approx(amount, abs=tolerance)
