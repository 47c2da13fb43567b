"""Turns the primary's orders into the keeper's messages."""

from xce.model.attempts import AttemptId, HostSlice
from xce.model.jobs import Dialect, Input, OnPartition
from xce.model.launch import FetchLimits
from xce.model.site import SIGNAL_METHOD, CheckpointMethod
from xce.model.tiers import Tier
from xce.model.worker_messages import (
    AdjustAttempt,
    CheckpointAttempt,
    SignalAttempt,
    StartAttempt,
    StopAttempt,
)
from xce.worker.core.dialects import dialect_variables, lsf, output_paths
from xce.worker.core.keeper_messages import Adjust, Launch, Signal, Start, Stop, TakeCheckpoint
from xce.worker.core.variables import Devices, checkpoint_directory, host_file, job_variables

Order = StartAttempt | StopAttempt | SignalAttempt | AdjustAttempt | CheckpointAttempt

_SHIPPED_METHOD = CheckpointMethod(SIGNAL_METHOD)
_USUAL_LIMITS = FetchLimits()


def for_keeper(
    order: Order, worker: str, devices: Devices
) -> Start | Stop | Signal | Adjust | TakeCheckpoint:
    task = 0 if isinstance(order, CheckpointAttempt) else order.task
    attempt = AttemptId(order.job_id, order.number, task)
    match order:
        case StartAttempt(spec=spec):
            return Start(
                attempt,
                _launch(order, worker, devices),
                spec.time_limit_ms,
                needs_lease=spec.on_partition is OnPartition.STOP,
                pre_exec=tuple(filter(None, (order.queue_pre_exec, spec.pre_exec))),
                post_exec=tuple(filter(None, (spec.post_exec, order.queue_post_exec))),
                warning_signal=spec.warning_signal,
                warning_ms=spec.warning_ms,
                fetch=() if order.task else spec.fetch,
                fetch_limits=order.fetch_limits or _USUAL_LIMITS,
            )
        case StopAttempt():
            return Stop(attempt, order.grace_ms)
        case SignalAttempt():
            return Signal(attempt, order.serial, order.signal)
        case AdjustAttempt():
            return Adjust(attempt, order.suspended, order.time_limit_ms)
        case CheckpointAttempt(method=method):
            directory = checkpoint_directory(method, order.job_id)
            command = method.checkpoint.encode()
            return TakeCheckpoint(
                attempt, order.serial, command, method.signal, directory, method.timeout_ms
            )


def _launch(order: StartAttempt, worker: str, devices: Devices) -> Launch:
    spec, method, restart = order.spec, order.method or _SHIPPED_METHOD, order.restart
    hosts = order.hosts or (HostSlice(worker, ""),)
    here = next((host for host in hosts if host.worker == worker), None) or HostSlice(worker, "")
    arguments, script = spec.arguments, spec.script
    if restart and method.restart and not order.task:
        arguments, script = (b"/bin/sh", b"-c", method.restart.encode()), b""
    reads = Input.NONE if order.task else spec.input
    has_terminal = reads is Input.TERMINAL
    output, error = output_paths(order, worker)
    return Launch(
        user=order.user,
        arguments=arguments,
        script=script,
        environment=spec.environment,
        directory=spec.directory,
        umask=spec.umask,
        output=b"" if has_terminal else output,
        error=b"/dev/stdout" if has_terminal else error,
        input=reads,
        variables=job_variables(order, hosts, here, devices)
        | dialect_variables(order, hosts, here),
        host_file=host_file(hosts),
        checkpoint_directory=(restart.directory if restart else b"")
        or checkpoint_directory(method, order.job_id),
        memory_bytes=min(spec.memory_bytes * here.tasks, 2**62),
        millicpus=spec.millicpus * here.tasks if order.limit_cpus else 0,
        processes=min(order.max_processes * here.tasks, 2**62),
        output_bytes=order.max_output_bytes,
        may_be_root=order.may_be_root,
        is_revocable=spec.tier == Tier.REVOCABLE,
        has_gpus=bool(here.gpus),
        container=spec.container,
        launcher=order.launcher,
        volumes=order.volumes,
        overwrite=spec.overwrite,
        slots=lsf.slots(spec, hosts) if spec.dialect is Dialect.LSF else {},
    )
