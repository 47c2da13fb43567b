"""The fields of the base protocol that no record field matches by name."""

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput
from xce.model.limits import MIB
from xce.model.messages import ConfigText, ControllerStatus, Credentials
from xce.model.views import ControllerRole, JobView, MemberView, WorkerView
from xce.model.workers import HostFacts, WorkerState
from xce.wire import job_rows
from xce.wire.bounds import NotServed
from xce.wire.loading import Builder, Reader


class Adapter(NamedTuple):
    write: Callable[[Builder, Any], None]  # Runs after the fields that match are written.
    # The record's fields that this adapter alone writes, in the record's order, and their reader.
    carries: tuple[str, ...] = ()
    read: Callable[[Reader], tuple[object, ...]] | None = None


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


def _write_memory(builder: Builder, facts: HostFacts) -> None:
    builder.memoryBytes = facts.memory_bytes
    builder.memoryMebibytes = facts.memory_bytes / MIB


def _read_memory(reader: Reader) -> tuple[int]:
    if exact := reader.memoryBytes:
        return (exact,)
    mebibytes = reader.memoryMebibytes
    if not 0 <= mebibytes * MIB < 2**64:  # False for NaN too.
        raise NotServed(f"a host with {mebibytes} MiB of memory")
    return (math.floor(mebibytes * MIB),)


def _write_worker(builder: Builder, worker: WorkerView) -> None:
    if worker.state == WorkerState.UNAVAILABLE:
        builder.unavailableSinceSeconds = worker.since_ms // 1000


def _write_digest(builder: Builder, config: ConfigText) -> None:
    with contextlib.suppress(ValueError):
        builder.sha256 = bytes.fromhex(config.checksum)


ADAPTERS: dict[type, Adapter] = {
    ConfigText: Adapter(_write_digest),
    ControllerStatus: Adapter(_write_status, ("role",), _read_role),
    Credentials: Adapter(
        _write_credentials, ("name", "token"), lambda reader: (reader.host, reader.key)
    ),
    HostFacts: Adapter(_write_memory, ("memory_bytes",), _read_memory),
    JobView: Adapter(job_rows.write_job, job_rows.DESCRIBED, job_rows.read_described),
    MemberView: Adapter(
        _write_member, ("address",), lambda reader: (address_of(reader.host, reader.port),)
    ),
    WorkerView: Adapter(_write_worker),
}
