"""The fields of the base protocol that no record field matches by name."""

import contextlib
import math
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput
from xce.model.limits import MIB
from xce.model.messages import ConfigText, ControllerStatus, Credentials
from xce.model.views import ControllerRole, JobView, MemberView, WorkerView
from xce.model.workers import HostFacts, WorkerState
from xce.wire.bounds import NotServed
from xce.wire.loading import Builder, Reader

SHELL_PREFIX = (b"/bin/sh", b"-c")
# A listing repeats a job's arguments as `cmdline`. Uncut, that could push a page past a frame.
CMDLINE_BYTES = 2048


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


def _command_line(job: JobView) -> str:
    arguments = job.arguments
    if len(arguments) == 3 and arguments[:2] == SHELL_PREFIX and not job.has_script:
        text = arguments[2][:CMDLINE_BYTES].decode(errors="replace")
    else:
        shown = arguments[: CMDLINE_BYTES // 2]
        text = shlex.join([word[:CMDLINE_BYTES].decode(errors="replace") for word in shown])
    return text.encode()[:CMDLINE_BYTES].decode(errors="ignore")


def _write_job(builder: Builder, job: JobView) -> None:
    description = builder.init("description")
    put = description._set
    put("name", job.name)
    put("user", job.user)
    put("queue", job.queue)
    put("project", job.project)
    description.init("launch")._set("cmdline", _command_line(job))

    put = builder._set
    put("submittedSeconds", job.submitted_ms // 1000)
    put("queuedSeconds", job.submitted_ms // 1000)
    if job.finished_ms:
        put("finishedSeconds", job.finished_ms // 1000)
    if job.attempts:
        latest = job.attempts[-1]
        put("startedSeconds", latest.started_ms // 1000)
        if latest.finished_ms > latest.started_ms:
            put("runSeconds", min((latest.finished_ms - latest.started_ms) // 1000, 2**32 - 1))
        placement = builder.init("placement")
        placement._set("jobId", job.id)
        placement.init("hosts", 1)._get(0)._set("host", latest.worker)


def _read_job(reader: Reader) -> tuple[str, str, str, str]:
    get = reader._get("description")._get
    return get("name"), get("user"), get("queue"), get("project")


ADAPTERS: dict[type, Adapter] = {
    ConfigText: Adapter(_write_digest),
    ControllerStatus: Adapter(_write_status, ("role",), _read_role),
    Credentials: Adapter(
        _write_credentials, ("name", "token"), lambda reader: (reader.host, reader.key)
    ),
    HostFacts: Adapter(_write_memory, ("memory_bytes",), _read_memory),
    JobView: Adapter(_write_job, ("name", "user", "queue", "project"), _read_job),
    MemberView: Adapter(
        _write_member, ("address",), lambda reader: (address_of(reader.host, reader.port),)
    ),
    WorkerView: Adapter(_write_worker),
}
