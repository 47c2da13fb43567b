"""Who may do what. Every request on a token's connection is checked against this table."""

from enum import Enum
from typing import NamedTuple

from xce.model import (
    access_messages,
    admin_messages,
    base_scheduler,
    cron,
    dispatching,
    event_messages,
    file_messages,
    health,
    history_messages,
    leases,
    messages,
    monitor_messages,
    offers,
    providers,
    reservations,
    service_messages,
    sessions,
    site_messages,
    task_messages,
    worker_messages,
)
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity, Role


class Reach(Enum):
    """Which jobs or queues a request may touch. It is checked where they are looked up."""

    ALL = "all"
    OPERATED = "their own jobs, and the queues that they operate"  # `lookup.is_operator`
    OWNED = "their own jobs"  # `lookup.find_job_to_enter`
    ASSIGNED = "the attempts that it was given"  # By the worker's name and journal.


class Rule(NamedTuple):
    roles: frozenset[Role]
    reach: Reach = Reach.ALL


PEOPLE = frozenset({Role.USER, Role.OPERATOR, Role.ADMIN})
_CONNECTED = Rule(PEOPLE | {Role.WORKER, Role.API})
_PEOPLE = Rule(PEOPLE)
_OWNERS_AND_OPERATORS = Rule(PEOPLE, Reach.OPERATED)
_OWNERS = Rule(PEOPLE, Reach.OWNED)
_OPERATORS = Rule(frozenset({Role.OPERATOR, Role.ADMIN}))
_ADMINS = Rule(frozenset({Role.ADMIN}))
_WORKERS = Rule(frozenset({Role.WORKER, Role.ADMIN}), Reach.ASSIGNED)

# A message that is not listed is refused. No token lets anyone send Raft's messages.
RULES: dict[type, Rule] = {
    messages.Ping: _CONNECTED,
    messages.Probe: _CONNECTED,
    messages.Submit: _PEOPLE,
    messages.SubmitMany: _PEOPLE,
    messages.ListJobs: _PEOPLE,
    messages.WaitJobs: _PEOPLE,
    messages.ExplainJob: _PEOPLE,
    messages.ListWorkers: _PEOPLE,
    messages.ListQueues: _PEOPLE,
    messages.ShowConfig: _PEOPLE,
    base_scheduler.ReadTable: _PEOPLE,
    history_messages.ListHistory: _PEOPLE,
    history_messages.SummariseUsage: _PEOPLE,
    site_messages.ShowSharing: _PEOPLE,
    event_messages.ReadPresent: _PEOPLE,
    event_messages.ReadNews: _PEOPLE,
    monitor_messages.ReadVitals: _PEOPLE,
    monitor_messages.ReadTrend: _PEOPLE,
    monitor_messages.ShowCaller: _PEOPLE,
    service_messages.ApplyService: _PEOPLE,
    service_messages.DiffService: _PEOPLE,
    service_messages.ShowService: _PEOPLE,
    service_messages.ListServices: _PEOPLE,
    service_messages.ListUpdates: _PEOPLE,
    cron.ApplyCron: _PEOPLE,
    cron.ListCron: _PEOPLE,
    site_messages.ListOwners: _PEOPLE,
    service_messages.ControlService: _OWNERS_AND_OPERATORS,
    cron.ControlCron: _OWNERS_AND_OPERATORS,
    messages.ControlJobs: _OWNERS_AND_OPERATORS,
    messages.ReadOutput: _OWNERS_AND_OPERATORS,
    task_messages.WaitTasks: _OWNERS_AND_OPERATORS,
    site_messages.ControlQueue: _OWNERS_AND_OPERATORS,
    sessions.ListSessions: _PEOPLE,
    reservations.ListReservations: _PEOPLE,
    offers.ListLoans: _PEOPLE,
    offers.ListRoles: _PEOPLE,
    providers.ListProviders: _PEOPLE,
    sessions.OpenSession: _PEOPLE,
    sessions.ControlSession: _OWNERS_AND_OPERATORS,
    reservations.Reserve: _OWNERS_AND_OPERATORS,
    reservations.RenewReservation: _OWNERS_AND_OPERATORS,
    reservations.ReleaseReservations: _OWNERS_AND_OPERATORS,
    reservations.EmptyCache: _OWNERS_AND_OPERATORS,
    sessions.PollSession: _OWNERS,
    sessions.SendMessage: _OWNERS,
    offers.AnswerOffers: _OWNERS,
    offers.ChangeRole: _OPERATORS,
    offers.ActForRole: _OPERATORS,
    leases.DescribeSite: _OPERATORS,
    leases.LeaseJobs: _OPERATORS,
    leases.RenewLeases: _OPERATORS,
    leases.EndLeases: _OPERATORS,
    dispatching.DispatchJobs: _OPERATORS,
    dispatching.SetReasons: _OPERATORS,
    base_scheduler.JoinAsScheduler: _OPERATORS,
    base_scheduler.PlaceJobs: _OPERATORS,
    base_scheduler.GiveReasons: _OPERATORS,
    providers.DescribeSupply: _OPERATORS,
    providers.ReportHost: _OPERATORS,
    task_messages.RunTasks: _OWNERS,
    task_messages.WriteInput: _OWNERS,
    file_messages.BrowseFiles: _OWNERS,
    site_messages.ControlHosts: _OPERATORS,
    site_messages.ScheduleMaintenance: _OPERATORS,
    site_messages.EndMaintenance: _OPERATORS,
    site_messages.ChangeQuota: _OPERATORS,
    access_messages.ListChanges: _OPERATORS,
    messages.ApplyConfig: _ADMINS,
    access_messages.CreateToken: _ADMINS,
    access_messages.RevokeToken: _ADMINS,
    access_messages.ListTokens: _ADMINS,
    monitor_messages.SetLogLevel: _ADMINS,
    monitor_messages.SetWorkersLogLevel: _ADMINS,
    admin_messages.AddMember: _ADMINS,
    admin_messages.RemoveMember: _ADMINS,
    admin_messages.TransferPrimary: _ADMINS,
    admin_messages.TakeSnapshot: _ADMINS,
    admin_messages.TakeDigest: _ADMINS,
    admin_messages.ReconcileWorkers: _ADMINS,
    admin_messages.PruneJobs: _ADMINS,
    admin_messages.CreateBackup: _ADMINS,
    admin_messages.ListBackups: _ADMINS,
    admin_messages.ReadBackup: _ADMINS,
    admin_messages.Restore: _ADMINS,
    worker_messages.Join: _WORKERS,
    # An operator's is a base scheduler's.
    worker_messages.Heartbeat: Rule(_WORKERS.roles | {Role.OPERATOR}, Reach.ASSIGNED),
    worker_messages.Report: _WORKERS,
    worker_messages.ReportLoad: _WORKERS,
    worker_messages.ReportUsage: _WORKERS,
    worker_messages.ReportCheckpoint: _WORKERS,
    health.ReportHealth: _WORKERS,
    worker_messages.ReportVolumes: _WORKERS,
}


def check_allowed(identity: Identity, body: object) -> Refusal | None:
    rule = RULES.get(type(body))
    if rule is None:
        what = body.what if isinstance(body, messages.Unsupported) else type(body).__name__
        return Refusal(Status.UNSUPPORTED, f"this controller does not serve {what}")
    if identity.role in rule.roles:
        return None
    needed = " or ".join(role.name.lower() for role in sorted(rule.roles))
    return Refusal(
        Status.FORBIDDEN,
        f"{identity.user} has the role {identity.role.name.lower()} here, and "
        f"this request needs {needed}: use a token of that role, or ask an admin",
    )
