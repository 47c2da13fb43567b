"""The metrics that the controllers give of themselves, with or without a primary."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Metric

from xce.api.metric_families import counter, gauge, histogram, single
from xce.client.cluster_results import ClusterStatus
from xce.client.core.survey import Sighting
from xce.model.jobs import JobState
from xce.model.messages import ControllerStatus
from xce.model.monitor_messages import Spread, Vitals
from xce.model.views import ControllerRole

_LABELS = ("controller",)


def controller_families(sightings: list[Sighting], status: ClusterStatus) -> Iterator[Metric]:
    statuses = {seen.status.name: seen.status for seen in sightings if seen.status}
    yield from _membership(status)
    yield from _consensus(list(statuses.values()))
    yield from _vitals(
        {
            seen.status.name: seen.answer
            for seen in sightings
            if seen.status and isinstance(seen.answer, Vitals)
        }
    )
    # Controllers differ while a new certificate is rolled out, and the soonest is what counts.
    expiries = (expiry for each in statuses.values() for expiry in each.expiries)
    latest_first = sorted(expiries, key=lambda expiry: -expiry.at_ms)
    yield gauge(
        "xce_expiry_timestamp_seconds",
        "When a certificate or a token expires, once that is near.",
        ("what",),
        {(expiry.what,): expiry.at_ms / 1000 for expiry in latest_first}.items(),
    )


def _membership(status: ClusterStatus) -> Iterator[Metric]:
    yield single("xce_has_primary", "1 if the cluster has a primary.", status.primary is not None)
    # When no controller answers, none has checked the caller's token: no address is given away.
    yield gauge(
        "xce_controller_up",
        "1 if the controller answered.",
        _LABELS,
        (((each.name,), each.reachable) for each in status.controllers if each.name),
    )
    yield gauge(
        "xce_controller_clock_skew_seconds",
        "How far its clock is ahead of the API server's.",
        _LABELS,
        (
            ((each.name,), each.clock_skew_ms / 1000)
            for each in status.controllers
            if each.name and each.clock_skew_ms is not None
        ),
    )


def _consensus(statuses: list[ControllerStatus]) -> Iterator[Metric]:
    def of_each(name: str, meaning: str, read: Callable[[ControllerStatus], float]) -> Metric:
        return gauge(name, meaning, _LABELS, (((each.name,), read(each)) for each in statuses))

    committed = max((each.committed_lsn for each in statuses), default=0)
    yield gauge(
        "xce_controller_info",
        "Always 1.",
        (*_LABELS, "cluster_name", "release"),
        (((each.name, each.cluster_name, each.release), 1) for each in statuses),
    )
    yield gauge(
        "xce_controller_role",
        "1 for the role that it has, and 0 for the others.",
        (*_LABELS, "role"),
        (
            ((each.name, role.name.lower()), each.role == role)
            for each in statuses
            for role in ControllerRole
        ),
    )
    yield of_each("xce_controller_fenced", "1 if it is fenced.", lambda each: each.fenced)
    yield of_each("xce_controller_term", "Its Raft term.", lambda each: each.term)
    yield of_each(
        "xce_controller_committed_lsn",
        "The last entry that it knows to be committed.",
        lambda each: each.committed_lsn,
    )
    yield of_each(
        "xce_controller_lag_entries",
        "Committed entries that it has yet to apply.",
        lambda each: max(0, committed - each.applied_lsn),
    )
    yield of_each(
        "xce_controller_config_version",
        "The version of cluster.toml that it has applied.",
        lambda each: each.config_version,
    )
    yield of_each(
        "xce_controller_longest_stall_seconds",
        "Its longest stall since it started.",
        lambda each: each.longest_stall_ms / 1000,
    )
    yield counter(
        "xce_controller_slow_syncs_total",
        "Syncs that took longer than sync_timeout.",
        _LABELS,
        (((each.name,), each.slow_syncs) for each in statuses),
    )


def _vitals(vitals: dict[str, Vitals]) -> Iterator[Metric]:
    def numbers(read: Callable[[Vitals], float]) -> list[tuple[tuple[str], float]]:
        return [((name,), read(each)) for name, each in vitals.items()]

    def times(name: str, meaning: str, read: Callable[[Vitals], Spread]) -> Metric:
        rows = (((controller,), read(each)) for controller, each in vitals.items())
        return histogram(name, meaning, _LABELS, rows)

    yield gauge(
        "xce_controller_start_time_seconds",
        "When it started.",
        _LABELS,
        numbers(lambda each: each.started_ms / 1000),
    )
    yield counter(
        "xce_controller_elections_total",
        "Elections that it has seen a primary come out of.",
        _LABELS,
        numbers(lambda each: each.elections),
    )
    yield counter(
        "xce_controller_stalls_total",
        "Times that its loop has stalled.",
        _LABELS,
        numbers(lambda each: each.stalls),
    )
    yield gauge(
        "xce_controller_connections",
        "Its open connections.",
        _LABELS,
        numbers(lambda each: each.connections),
    )
    yield gauge(
        "xce_controller_resident_memory_bytes",
        "The memory of its process.",
        _LABELS,
        numbers(lambda each: each.resident_bytes),
    )
    yield counter(
        "xce_controller_cpu_seconds_total",
        "The CPU time of its process.",
        _LABELS,
        numbers(lambda each: each.cpu_ms / 1000),
    )
    yield times(
        "xce_controller_sync_duration_seconds",
        "The time to sync one batch of its log.",
        lambda each: each.sync,
    )
    yield times(
        "xce_controller_commit_duration_seconds",
        "The time from its proposal of an entry until it has applied it.",
        lambda each: each.commit,
    )
    yield times(
        "xce_controller_scheduling_duration_seconds",
        "The time of one pass of the scheduler.",
        lambda each: each.scheduling,
    )
    yield times(
        "xce_controller_loop_lag_seconds", "How late its timers were.", lambda each: each.loop_lag
    )
    yield times(
        "xce_job_wait_seconds",
        "The time from a job's submit to its first start.",
        lambda each: each.job_wait,
    )


def job_family(sightings: list[Sighting], queues: Iterable[str]) -> Metric:
    """By the controller that has applied the most, so that jobs are counted in an outage too."""
    told = [
        (seen.status.applied_lsn, seen.answer.jobs)
        for seen in sightings
        if seen.status and isinstance(seen.answer, Vitals)
    ]
    counts = {}
    if told:
        _, jobs = max(told, key=lambda pair: pair[0])
        # Zeros too, or a line in a chart would end where it should fall.
        names = sorted({*queues, *(each.queue for each in jobs)})
        counts = {(queue, state.name.lower()): 0 for queue in names for state in JobState}
        counts |= {(each.queue, each.state.name.lower()): each.count for each in jobs}
    meaning = "Jobs that the cluster holds. An array counts as its elements."
    return gauge("xce_jobs", meaning, ("queue", "state"), counts.items())
