"""Turns the primary's orders into the keeper's messages."""

from xce.model.attempts import AttemptId
from xce.model.jobs import OnPartition
from xce.model.worker_messages import SignalAttempt, StartAttempt, StopAttempt
from xce.worker.core.keeper_messages import Launch, Signal, Start, Stop

Order = StartAttempt | StopAttempt | SignalAttempt


def for_keeper(order: Order) -> Start | Stop | Signal:
    attempt = AttemptId(order.job_id, order.number)
    match order:
        case StartAttempt(spec=spec):
            launch = Launch(
                user=order.user,
                arguments=spec.arguments,
                script=spec.script,
                environment=spec.environment,
                directory=spec.directory,
                umask=spec.umask,
                output=spec.output,
                error=spec.error,
            )
            return Start(attempt, launch, spec.time_limit_ms, spec.on_partition is OnPartition.STOP)
        case StopAttempt():
            return Stop(attempt, order.grace_ms)
        case SignalAttempt():
            return Signal(attempt, order.serial, order.signal)
