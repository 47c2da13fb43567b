"""The client for asyncio."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from types import GenericAlias
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from xce.client.async_driver import AsyncDriver
from xce.client.base import BaseClient, closed_error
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
    dispatching,
    events,
    files,
    history,
    input,
    job_sets,
    jobs,
    leases,
    maintenance,
    monitoring,
    offers,
    output,
    providers,
    quotas,
    reservations,
    roles,
    services,
    sessions,
    site,
    submission,
    tasks,
    updates,
    waiting,
)
from xce.client.operations.steps import Operation, Pause, SurveyControllers
from xce.client.result_base import Result
from xce.client.results import Job
from xce.client.session_results import Notice
from xce.client.signatures import result_of, set_signature
from xce.model.errors import XceError

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


def _method(
    operation: Callable[Concatenate[BaseClient, Parameters], Operation[Value]],
) -> Callable[Concatenate["AsyncClient", Parameters], Coroutine[Any, Any, Value]]:
    @functools.wraps(operation)
    async def method(
        self: "AsyncClient", /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Value:
        result: Value = await self._run(operation(self, *args, **kwargs))
        return result

    set_signature(method, operation, result_of(operation))
    return method


def _stream(
    operation: Callable[Concatenate[BaseClient, Parameters], Operation[None]], kind: type[Value]
) -> Callable[Concatenate["AsyncClient", Parameters], AsyncIterator[Value]]:
    @functools.wraps(operation)
    async def method(
        self: "AsyncClient", /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> AsyncIterator[Value]:
        running = operation(self, *args, **kwargs)
        while (item := await self._run(running)) is not None:
            assert isinstance(item, kind)
            yield item

    set_signature(method, operation, GenericAlias(AsyncIterator, kind))
    return method


class AsyncClient(BaseClient):
    """`Client`, with methods to await. Any number of tasks on one event loop may share it."""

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

    register = _method(sessions.register)
    unregister = _method(sessions.unregister)
    poll = _method(sessions.poll)
    notices = _stream(sessions.notices, Notice)
    answer_maintenance = _method(sessions.answer_maintenance)
    sessions = _method(sessions.sessions)

    reserve = _method(reservations.reserve)
    expand_reservation = _method(reservations.expand_reservation)
    renew_reservation = _method(reservations.renew_reservation)
    release_reservation = _method(reservations.release_reservation)
    release_reservations = _method(reservations.release_reservations)
    empty_cache = _method(reservations.empty_cache)
    reservation = _method(reservations.reservation)
    wait_reservation = _method(reservations.wait_reservation)
    reservations = _method(reservations.reservations)

    accept_offers = _method(offers.accept_offers)
    decline_offers = _method(offers.decline_offers)
    suppress_offers = _method(offers.suppress_offers)
    revive_offers = _method(offers.revive_offers)
    reconcile_tasks = _method(offers.reconcile_tasks)
    kill_tasks = _method(offers.kill_tasks)
    send_to_task = _method(offers.send_to_task)
    send_to_framework = _method(offers.send_to_framework)
    task_messages = _method(offers.task_messages)

    set_role = _method(roles.set_role)
    remove_role = _method(roles.remove_role)
    reserve_for_role = _method(roles.reserve_for_role)
    unreserve_for_role = _method(roles.unreserve_for_role)
    create_volume = _method(roles.create_volume)
    destroy_volume = _method(roles.destroy_volume)
    loans = _method(roles.loans)
    roles = _method(roles.roles)

    report_site = _method(leases.report_site)
    lease_jobs = _method(leases.lease_jobs)
    renew_leases = _method(leases.renew_leases)
    finish_lease = _method(leases.finish_lease)
    return_lease = _method(leases.return_lease)

    dispatch = _method(dispatching.dispatch)
    set_pending_reasons = _method(dispatching.set_pending_reasons)

    describe_supply = _method(providers.describe_supply)
    report_host = _method(providers.report_host)
    providers = _method(providers.providers)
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
    _vitals = _method(monitoring.vitals)
    _write_input = _method(input.write_input)
    _call = _method(cluster.call)

    _driver: AsyncDriver | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Drop the connections. Calls that other tasks are waiting in raise `NoPrimary`."""
        self._closed = True
        if self._driver is not None and self._driver.loop is asyncio.get_running_loop():
            await self._driver.close()
        self._remember_members()

    async def _run(self, operation: Operation[Any]) -> Any:
        """Run an operation until it returns, or yields something for the caller."""
        try:
            step = next(operation)
            while not isinstance(step, (bytes, Result)):
                try:
                    outcome = await self._perform(step)
                except XceError as error:
                    step = operation.throw(error)
                else:
                    step = operation.send(outcome)
        except StopIteration as stop:
            return stop.value
        return step

    async def _perform(self, step: object) -> object:
        if isinstance(step, Pause):
            await asyncio.sleep(step.milliseconds / 1000)
            return None
        if isinstance(step, SurveyControllers):
            driver = AsyncDriver(self._new_survey(), self._context)
            try:
                return await driver.call(step)
            finally:
                await driver.close()
        return await self._current_driver().call(step)

    def _current_driver(self) -> AsyncDriver:
        if self._closed:
            raise closed_error()
        loop = asyncio.get_running_loop()
        # A second `asyncio.run`, here or in a forked child, can't use the first one's connections.
        if self._driver is None or self._driver.loop is not loop:
            self._driver = AsyncDriver(self._new_core(), self._context)
        return self._driver
