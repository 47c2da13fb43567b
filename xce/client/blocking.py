"""The client for ordinary, blocking code."""

import functools
from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec, TypeVar

from xce.client.base import BaseClient
from xce.client.blocking_base import BlockingBase
from xce.client.monitor_results import ClusterEvent
from xce.client.operations import (
    access,
    admin,
    backups,
    bulk_submission,
    checkpoints,
    cluster,
    control,
    cron,
    events,
    files,
    history,
    input,
    job_sets,
    jobs,
    maintenance,
    monitoring,
    output,
    quotas,
    services,
    site,
    submission,
    tasks,
    updates,
    waiting,
)
from xce.client.operations.steps import Operation
from xce.client.results import Job

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


def _method(
    operation: Callable[Concatenate[BaseClient, Parameters], Operation[Value]],
) -> Callable[Concatenate["Client", Parameters], Value]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
        result: Value = self._run(operation(self, *args, **kwargs))
        return result

    return method


def _stream(
    operation: Callable[Concatenate[BaseClient, Parameters], Operation[None]], kind: type[Value]
) -> Callable[Concatenate["Client", Parameters], Iterator[Value]]:
    @functools.wraps(operation)
    def method(
        self: "Client", /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Iterator[Value]:
        running = operation(self, *args, **kwargs)
        while (item := self._run(running)) is not None:
            assert isinstance(item, kind)
            yield item

    return method


class Client(BlockingBase):
    """A connection to a cluster. Threads may share it, and it keeps working after a fork.

    Every call finds the primary and goes on through a failover, and no change is made twice.
    """

    submit = _method(submission.submit)
    submit_many = _method(bulk_submission.submit_many)
    show = _method(jobs.show)
    why = _method(jobs.why)
    jobs = _method(jobs.jobs)
    wait = _method(waiting.wait)
    wait_all = _method(waiting.wait_all)
    kill = _method(control.kill)
    hold = _method(control.hold)
    release = _method(control.release)
    suspend = _method(control.suspend)
    resume = _method(control.resume)
    requeue = _method(control.requeue)
    modify = _method(control.modify)
    checkpoint = _method(checkpoints.checkpoint)
    logs = _method(output.logs)
    follow = _stream(output.follow, bytes)
    read_file = _stream(files.read_file, bytes)
    files = _method(files.files)
    sets = _method(job_sets.sets)
    show_set = _method(job_sets.show_set)
    wait_set = _method(job_sets.wait_set)
    watch_set = _stream(job_sets.watch_set, Job)
    launch = _method(tasks.launch)
    usage = _method(history.usage)
    history = _method(history.history)
    workers = _method(site.workers)
    load = _method(site.load)
    queues = _method(site.queues)
    resources = _method(site.resources)
    limits = _method(site.limits)
    shares = _method(site.shares)
    open_host = _method(site.open_host)
    close_host = _method(site.close_host)
    drain_host = _method(site.drain_host)
    open_queue = _method(site.open_queue)
    close_queue = _method(site.close_queue)
    activate_queue = _method(site.activate_queue)
    inactivate_queue = _method(site.inactivate_queue)
    apply_service = _method(services.apply_service)
    diff_service = _method(services.diff_service)
    service = _method(services.service)
    scale_service = _method(services.scale_service)
    restart_service = _method(services.restart_service)
    stop_service = _method(services.stop_service)
    remove_service = _method(services.remove_service)
    services = _method(services.services)
    service_updates = _method(updates.service_updates)
    service_update = _method(updates.service_update)
    wait_update = _method(updates.wait_update)
    pause_update = _method(updates.pause_update)
    resume_update = _method(updates.resume_update)
    abort_update = _method(updates.abort_update)
    roll_back_update = _method(updates.roll_back_update)
    pulse_update = _method(updates.pulse_update)
    apply_cron = _method(cron.apply_cron)
    cron_entries = _method(cron.cron_entries)
    cron_entry = _method(cron.cron_entry)
    run_cron = _method(cron.run_cron)
    remove_cron = _method(cron.remove_cron)
    set_quota = _method(quotas.set_quota)
    remove_quota = _method(quotas.remove_quota)
    quotas = _method(quotas.quotas)
    schedule_maintenance = _method(maintenance.schedule_maintenance)
    end_maintenance = _method(maintenance.end_maintenance)
    maintenance = _method(maintenance.maintenance)
    config = _method(cluster.config)
    apply_config = _method(cluster.apply_config)
    status = _method(cluster.status)
    events = _stream(events.events, ClusterEvent)
    trend = _method(monitoring.trend)
    whoami = _method(monitoring.whoami)
    set_log_level = _method(monitoring.set_log_level)
    create_token = _method(access.create_token)
    tokens = _method(access.tokens)
    revoke_token = _method(access.revoke_token)
    audit = _method(access.audit)
    add_controller = _method(admin.add_controller)
    remove_controller = _method(admin.remove_controller)
    transfer_primary = _method(admin.transfer_primary)
    snapshot = _method(admin.snapshot)
    verify = _method(admin.verify)
    reconcile = _method(admin.reconcile)
    prune = _method(admin.prune)
    create_backup = _method(backups.create_backup)
    stage_backup = _method(backups.stage_backup)
    drop_staged = _method(backups.drop_staged)
    commit_backup = _method(backups.commit_backup)
    abort_backup = _method(backups.abort_backup)
    backups = _method(backups.backups)
    _log_chunks = _stream(output.log_chunks, bytes)
    _vitals = _method(monitoring.vitals)
    _write_input = _method(input.write_input)
    _call = _method(cluster.call)
