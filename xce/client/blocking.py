"""The client for ordinary, blocking code."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar
from weakref import WeakSet

from xce.client.base import BaseClient, closed_error
from xce.client.blocking_driver import BlockingDriver
from xce.client.core.effects import Core
from xce.client.operations import (
    admin,
    backups,
    bulk_submission,
    checkpoints,
    cluster,
    control,
    history,
    input,
    job_sets,
    jobs,
    output,
    site,
    submission,
    tasks,
    waiting,
)
from xce.client.operations.steps import Operation, Pause, SurveyControllers
from xce.client.results import Job, Result
from xce.client.timeouts import Duration
from xce.model.errors import XceError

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


class Client(BaseClient):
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
    config = _method(cluster.config)
    apply_config = _method(cluster.apply_config)
    status = _method(cluster.status)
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
    _write_input = _method(input.write_input)
    _call = _method(cluster.call)

    def __init__(
        self, config: str | os.PathLike[str] | None = None, *, timeout: Duration | None = None
    ) -> None:
        self._driver: BlockingDriver | None = None
        super().__init__(config, timeout=timeout)
        self._lock = threading.RLock()
        self._calling: set[int] = set()  # The threads that are inside a call.
        _clients.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if driver := getattr(self, "_driver", None):
            driver.release_sockets()

    def close(self) -> None:
        """Drop the connections. Calls that other threads are waiting in raise `NoPrimary`."""
        with self._lock:
            self._closed = True
        if self._driver is not None:
            self._driver.close()
        self._remember_members()

    def _run(self, operation: Operation[Any]) -> Any:
        """Run an operation until it returns, or yields something for the caller."""
        try:
            step = next(operation)
            while not isinstance(step, (bytes, Result)):
                try:
                    outcome = self._perform(step)
                except XceError as error:
                    step = operation.throw(error)
                else:
                    step = operation.send(outcome)
        except StopIteration as stop:
            return stop.value
        return step

    def _perform(self, step: object) -> object:
        if isinstance(step, Pause):
            time.sleep(step.milliseconds / 1000)
            return None
        if isinstance(step, SurveyControllers):
            return self._call_apart(self._new_survey(), step)
        thread = threading.get_ident()
        if thread in self._calling:
            # A signal handler. The call that it interrupted may be the one that polls for all.
            return self._call_apart(self._new_core(), step)
        try:
            self._calling.add(thread)
            return self._current_driver().call(step)
        finally:
            self._calling.discard(thread)

    def _call_apart(self, core: Core, body: object) -> object:
        """Make one call, on connections of its own."""
        driver = BlockingDriver(core, self._context)
        try:
            return driver.call(body)
        finally:
            driver.close()

    def _current_driver(self) -> BlockingDriver:
        with self._lock:
            if self._closed:
                raise closed_error()
            if self._driver is None or self._driver.closed:
                self._driver = BlockingDriver(self._new_core(), self._context)
            return self._driver

    def _after_fork(self) -> None:
        """The connections, the client id and whoever held the locks are all the parent's."""
        if self._driver is not None:
            self._driver.release_sockets()
        self._driver, self._lock, self._calling = None, threading.RLock(), set()


_clients: WeakSet[Client] = WeakSet()


def _after_fork() -> None:
    for client in _clients:
        client._after_fork()


os.register_at_fork(after_in_child=_after_fork)
