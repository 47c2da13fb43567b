"""The one way in which the state changes."""

from collections.abc import Callable
from typing import Any

import msgspec
from crc32c import crc32c

from xce.model import commands
from xce.model.commands import Command, Outcome, decode_command, decode_stamped
from xce.model.errors import InvalidInput, Refusal, Refused, Status, refusal_for
from xce.model.identity import Identity
from xce.model.messages import Done
from xce.state import auditing
from xce.state.attempts import finish_attempts, give_up_attempts
from xce.state.bulk_submission import submit_jobs
from xce.state.checkpoints import finish_checkpoint
from xce.state.configuration import set_config
from xce.state.cron import act_on_cron, fire_cron, put_cron
from xce.state.dependencies import settle_jobs
from xce.state.forgetting import forget
from xce.state.gates import set_gates, switch_queue
from xce.state.grants import set_quota
from xce.state.health import record_health
from xce.state.job_control import act_on_jobs
from xce.state.lending.following import follow_up
from xce.state.lending.handlers import LENDING_HANDLERS
from xce.state.lending.plans import carry_out_plan
from xce.state.liveness import admit_worker, expire_workers
from xce.state.maintenance import call_off_maintenance, plan_maintenance, tend_maintenance
from xce.state.placing import lapse_shares
from xce.state.regulating import regulate_jobs
from xce.state.restoring import await_restore, step_restore
from xce.state.service_applying import put_service
from xce.state.service_control import act_on_service
from xce.state.submission import submit_job
from xce.state.tables import State
from xce.state.tasks import start_tasks
from xce.state.tending import tend_services
from xce.state.tokens import add_token, end_token
from xce.state.upgrading import raise_version

# A handler checks first and changes things afterwards, so a refusal leaves no trace.
# It may return the refusal, or raise `InvalidInput` or `Refused`.
HANDLERS: dict[type, Callable[[State, Any, Identity], Outcome]] = {
    commands.SetConfig: set_config,
    commands.SubmitJob: submit_job,
    commands.SubmitJobs: submit_jobs,
    commands.ActOnJobs: act_on_jobs,
    commands.AdmitWorker: admit_worker,
    commands.ExpireWorkers: expire_workers,
    commands.PlaceJobs: carry_out_plan,
    commands.FinishAttempts: finish_attempts,
    commands.GiveUpAttempts: give_up_attempts,
    commands.Forget: forget,
    commands.Mark: lambda state, mark, author: commands.Marked(mark.purpose),
    commands.StepRestore: step_restore,
    commands.AwaitRestore: await_restore,
    commands.RaiseVersion: raise_version,
    commands.SettleJobs: settle_jobs,
    commands.RegulateJobs: regulate_jobs,
    commands.LapseShares: lapse_shares,
    commands.SetGates: set_gates,
    commands.SwitchQueue: switch_queue,
    commands.StartTasks: start_tasks,
    commands.FinishCheckpoint: finish_checkpoint,
    commands.AddToken: add_token,
    commands.EndToken: end_token,
    commands.NoteChange: lambda state, note, author: Done(),
    commands.PutService: put_service,
    commands.ActOnService: act_on_service,
    commands.TendServices: tend_services,
    commands.RecordHealth: record_health,
    commands.PutCron: put_cron,
    commands.ActOnCron: act_on_cron,
    commands.FireCron: fire_cron,
    commands.SetQuota: set_quota,
    commands.PlanMaintenance: plan_maintenance,
    commands.CallOffMaintenance: call_off_maintenance,
    commands.TendMaintenance: tend_maintenance,
    **LENDING_HANDLERS,
}
_REVOKED = Refusal(Status.UNAUTHENTICATED, "this token has been revoked: ask an admin for another")


def skip(state: State, lsn: int) -> None:
    """Pass an entry that concerns Raft alone."""
    if lsn != state.lsn + 1:
        raise AssertionError(f"entry {lsn} does not follow entry {state.lsn}")
    state.lsn = lsn
    state.clear_changes()


def apply(state: State, lsn: int, payload: bytes) -> Outcome:
    """Carry out one committed command. The result depends on the state and the entry alone.

    An invalid command is a refusal. An exception means a bug, or an entry from a newer release,
    and must stop the controller: to go on would be to differ from its peers.
    """
    stamped = decode_stamped(payload)
    command = decode_command(stamped.command)
    skip(state, lsn)
    state.now_ms = max(state.now_ms, stamped.at_ms)
    author, request = stamped.author, stamped.request
    if request is None:
        return _carry_out(state, command, author)
    if getattr(command, "past", None):  # The primary adds that, and a later one may add another.
        checksum = crc32c(msgspec.msgpack.encode(msgspec.structs.replace(command, past=())))
    else:
        checksum = crc32c(memoryview(stamped.command))
    outcome = state.clients.recall(request, author.user, checksum, lsn)
    if outcome is None:
        outcome = _carry_out(state, command, author)
        state.clients.remember(request, author.user, checksum, outcome, lsn)
    return outcome


def _carry_out(state: State, command: Command, author: Identity) -> Outcome:
    # A new primary takes writes before it has applied all that its predecessor committed.
    if state.tokens.is_revoked(author.token):
        return _REVOKED
    try:
        outcome = HANDLERS[type(command)](state, command, author)
    except (InvalidInput, Refused) as error:
        outcome = refusal_for(error)
    if state.jobs.ties.count or state.lending.is_in_use:
        follow_up(state)
    if author.user and type(command) not in auditing.OF_JOBS:
        auditing.record(state, command, author, outcome)
    return outcome
