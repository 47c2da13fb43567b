"""Keeping who changed the cluster itself, for longer than the log does."""

from xce.model import commands, offers, reservations, sessions
from xce.model.access_messages import Change, TokenChanged
from xce.model.admin_messages import RestoreState
from xce.model.backups import RestoreStep
from xce.model.commands import Command, Outcome, Purpose
from xce.model.cron import CronAction, CronChanged
from xce.model.errors import Refusal
from xce.model.identity import Identity
from xce.model.limits import REASON_CHARACTERS
from xce.model.messages import ConfigApplied
from xce.model.offers import StepKind
from xce.model.service_messages import ServiceAction, ServiceChanged
from xce.model.session_ids import format_session
from xce.model.sessions import SessionAction
from xce.model.site_messages import QueueAction
from xce.model.text import counted
from xce.model.workers import Gate
from xce.state.tables import State

# Whatever is done to a job is among that job's events, which the history keeps.
OF_JOBS = frozenset(
    {commands.SubmitJob, commands.SubmitJobs, commands.ActOnJobs, commands.StartTasks}
)
_GATES = {Gate.OPEN: "opened", Gate.CLOSED: "closed", Gate.DRAINING: "drained"}
_SWITCHES = {
    QueueAction.OPEN: "opened",
    QueueAction.CLOSE: "closed",
    QueueAction.ACTIVATE: "activated",
    QueueAction.INACTIVATE: "inactivated",
}
# What is done to an update is among that update's events.
_ON_SERVICES = {
    ServiceAction.SCALE: "scaled",
    ServiceAction.RESTART: "restarted",
    ServiceAction.STOP: "stopped",
    ServiceAction.REMOVE: "removed",
}
_ROLE_STEPS = {
    StepKind.RESERVE: "reserved resources",
    StepKind.UNRESERVE: "unreserved resources",
    StepKind.CREATE_VOLUME: "created volume",
    StepKind.DESTROY_VOLUME: "destroyed volume",
}
_MARKS = {
    Purpose.SNAPSHOT: "took a snapshot",
    Purpose.DIGEST: "verified the controllers",
    Purpose.BACKUP: "made a backup",
}
_STEPS = {
    RestoreStep.BEGIN: "began to stage",
    RestoreStep.DROP_JOBS: "dropped jobs from",
    RestoreStep.COMMIT: "restored",
    RestoreStep.ABORT: "gave up restoring",
}


def record(state: State, command: Command, author: Identity, outcome: Outcome) -> None:
    if not isinstance(outcome, Refusal) and (text := _in_words(command, outcome)):
        text = text[:REASON_CHARACTERS]
        state.audit.add(
            Change(state.lsn, state.now_ms, author.user, author.role, author.token, text)
        )


def _in_words(command: Command, outcome: Outcome) -> str:
    match command, outcome:
        case _, ConfigApplied(changed=True, version=version, checksum=checksum):
            return f"applied version {version} of the configuration (SHA-256 {checksum})"
        case _, TokenChanged(token):
            verb = "revoked" if token.revoked_ms else "created"
            return f"{verb} token {token.id} for {token.user} ({token.role.name.lower()})"
        case commands.SetGates(gate, hosts, reason), _:
            return f"{_GATES[gate]} host {hosts}{reason and ': '}{reason}"
        case commands.SwitchQueue(action, queue, reason), _:
            return f"{_SWITCHES[action]} queue {queue}{reason and ': '}{reason}"
        case commands.PutService(), ServiceChanged(name, changed=True):
            return f"applied service {name}"
        case commands.ActOnService(action), ServiceChanged(name) if action in _ON_SERVICES:
            numbers = ",".join(map(str, command.instances))
            what = f"instances {numbers} of service {name}" if numbers else f"service {name}"
            size = f" to {command.count}" if action is ServiceAction.SCALE else ""
            return f"{_ON_SERVICES[action]} {what}{size}{command.message and ': '}{command.message}"
        case commands.PutCron(), CronChanged(name, changed=True):
            return f"applied cron entry {name}"
        case commands.ActOnCron(CronAction.REMOVE), CronChanged(name):
            return f"removed cron entry {name}"
        case commands.SetQuota(quota, remove), _:
            return f"{'removed' if remove else 'set'} the quota of {quota.owner}"
        case commands.PlanMaintenance(hosts, reason=reason), _:
            return f"scheduled maintenance of host {hosts}{reason and ': '}{reason}"
        case commands.CallOffMaintenance(hosts), _:
            return f"ended the maintenance of host {hosts}"
        case sessions.OpenSession(terms), _ if terms.kind in sessions.SITE_KINDS:
            return f"registered {terms.kind.name.lower()} {terms.name}"
        case sessions.ControlSession(named, SessionAction.CLOSE), _ if not named.instance:
            return f"closed session {format_session(named.id)}"
        case reservations.ReleaseReservations(queue=queue, holder=holder), _ if queue or holder:
            whose = f"queue {queue}" if queue else f"session {format_session(holder)}"
            return f"released the reservations of {whose}"
        case reservations.EmptyCache(queue), _:
            return f"emptied the cache{queue and ' of queue '}{queue}"
        case offers.ChangeRole(role, remove), _:
            return f"{'removed' if remove else 'set'} role {role.name}"
        case offers.ActForRole(role, host, step), _:
            return (
                f"{_ROLE_STEPS[step.kind]}{step.name and ' '}{step.name} for role {role} on {host}"
            )
        case commands.Mark(purpose), _:
            return _MARKS[purpose]
        case commands.StepRestore(step), RestoreState(backup) if step in _STEPS:
            return f"{_STEPS[step]} backup {backup.id}"
        case commands.Forget(job_ids), _:
            return f"pruned {counted(len(job_ids), 'finished job')}"
        case commands.NoteChange(text), _:
            return text
    return ""
