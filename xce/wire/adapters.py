"""The fields of the base protocol that no record field matches by name."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from xce.model import base_scheduler
from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput
from xce.model.messages import ConfigText, ControllerStatus, Credentials
from xce.model.task_messages import RunTasks, TaskGroup, TaskNotice
from xce.model.views import ControllerRole, JobView, MemberView, QueueView, WorkerView
from xce.model.workers import HostFacts
from xce.wire import base_scheduling, base_tasks, job_rows, worker_rows
from xce.wire.bounds import NotServed
from xce.wire.loading import Builder, Reader

QUEUE_IS_OPEN, QUEUE_IS_ACTIVE = 1, 2


class Adapter(NamedTuple):
    write: Callable[[Builder, Any], None] | None = (
        None  # Runs after the fields that match are written.
    )
    # The record's fields that this adapter alone writes, in the record's order, and their reader.
    carries: tuple[str, ...] = ()
    read: Callable[[Reader], tuple[object, ...]] | None = None
    # Takes the record as read, and adds what only the base fields say.
    complete: Callable[[Reader, Any], object] | None = None


def host_and_port(address: str) -> tuple[str, int]:
    """Port zero stands for an address without one, so that it still arrives as it was."""
    try:
        return split_address(address)
    except InvalidInput:
        return address, 0


def address_of(host: str, port: int) -> str:
    return join_address(host, port) if port else host


def _write_credentials(builder: Builder, credentials: Credentials) -> None:
    builder.host = credentials.name
    builder.key = credentials.token


def _write_status(builder: Builder, status: ControllerStatus) -> None:
    builder.responderRole = int(status.role)
    builder.committedConfigVersion = status.config_version
    builder.memberCount = len(status.members)


def _read_role(reader: Reader) -> tuple[ControllerRole]:
    number = reader.responderRole
    try:
        return (ControllerRole(number),)
    except ValueError:
        raise NotServed(f"the ControllerRole value {number}") from None


def _write_member(builder: Builder, member: MemberView) -> None:
    builder.host, builder.port = host_and_port(member.address)


def _write_queue(builder: Builder, queue: QueueView) -> None:
    builder.state = QUEUE_IS_OPEN * queue.open + QUEUE_IS_ACTIVE * queue.active


def _write_digest(builder: Builder, config: ConfigText) -> None:
    with contextlib.suppress(ValueError):
        builder.sha256 = bytes.fromhex(config.checksum)


_JOB_NOTICE = Adapter(carries=("job_id",), read=base_scheduling.read_member)
_VALUED = Adapter(base_scheduling.write_value, ("value",), base_scheduling.read_value)

ADAPTERS: dict[type, Adapter] = {
    base_scheduler.JobExited: _JOB_NOTICE,
    base_scheduler.JobFailed: _JOB_NOTICE,
    base_scheduler.JobStarted: _JOB_NOTICE,
    base_scheduler.NamedValue: _VALUED,
    base_scheduler.PlacedAmount: Adapter(complete=base_scheduling.refuse_reserved),
    base_scheduler.ResourceValue: _VALUED,
    ConfigText: Adapter(_write_digest),
    ControllerStatus: Adapter(_write_status, ("role",), _read_role),
    Credentials: Adapter(
        _write_credentials, ("name", "token"), lambda reader: (reader.host, reader.key)
    ),
    HostFacts: Adapter(worker_rows.write_sizes, worker_rows.SIZES, worker_rows.read_sizes),
    JobView: Adapter(job_rows.write_job, ("user",), job_rows.read_user),
    MemberView: Adapter(
        _write_member, ("address",), lambda reader: (address_of(reader.host, reader.port),)
    ),
    QueueView: Adapter(_write_queue),
    RunTasks: Adapter(base_tasks.write_notify, ("notify",), base_tasks.read_notify),
    TaskGroup: Adapter(complete=base_tasks.complete_group),
    TaskNotice: Adapter(base_tasks.write_notice),
    WorkerView: Adapter(worker_rows.write_worker),
}
