"""Clients' and workers' connections: who is asking, and what they may ask."""

from dataclasses import dataclass
from typing import NamedTuple

from xce.controller.core.effects import Effect, Send
from xce.controller.core.setup import Setup
from xce.model import (
    admin_messages,
    history_messages,
    messages,
    site_messages,
    task_messages,
    worker_messages,
)
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity, Role
from xce.model.messages import Credentials, Reply

_ANYONE = frozenset(Role)
_PEOPLE = frozenset({Role.USER, Role.OPERATOR, Role.ADMIN})
_OPERATORS = frozenset({Role.OPERATOR, Role.ADMIN})
_ADMINS = frozenset({Role.ADMIN})
_WORKERS = frozenset({Role.WORKER})

# A message that is not listed is refused. No token lets anyone send Raft's messages.
ALLOWED_ROLES: dict[type, frozenset[Role]] = {
    messages.Ping: _ANYONE,
    messages.Probe: _ANYONE,
    messages.Submit: _PEOPLE,
    messages.SubmitMany: _PEOPLE,
    messages.ControlJobs: _PEOPLE,
    messages.ListJobs: _PEOPLE,
    messages.WaitJobs: _PEOPLE,
    messages.ReadOutput: _PEOPLE,
    messages.ListWorkers: _PEOPLE,
    messages.ListQueues: _PEOPLE,
    messages.ShowConfig: _PEOPLE,
    messages.ExplainJob: _PEOPLE,
    task_messages.RunTasks: _PEOPLE,
    task_messages.WaitTasks: _PEOPLE,
    task_messages.WriteInput: _PEOPLE,
    history_messages.ListHistory: _PEOPLE,
    history_messages.SummariseUsage: _PEOPLE,
    site_messages.ShowSharing: _PEOPLE,
    site_messages.ControlHosts: _OPERATORS,
    site_messages.ControlQueue: _OPERATORS,
    messages.ApplyConfig: _ADMINS,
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
    worker_messages.Join: _WORKERS | _ADMINS,
    worker_messages.Heartbeat: _WORKERS | _ADMINS,
    worker_messages.Report: _WORKERS | _ADMINS,
    worker_messages.ReportLoad: _WORKERS | _ADMINS,
    worker_messages.ReportUsage: _WORKERS | _ADMINS,
    worker_messages.ReportCheckpoint: _WORKERS | _ADMINS,
}


@dataclass(eq=False, slots=True)
class Caller:
    connection: int
    name: str  # As the caller gave it. Only a worker's means anything.
    identity: Identity
    effects: list[Effect]
    # Only one that named its cluster's id knows more than the base protocol.
    takes_notices: bool = False
    open_calls: int = 0
    is_open: bool = True


class Call(NamedTuple):
    """A request that has yet to be answered, exactly once."""

    caller: Caller
    seq: int
    opcode: int

    def answer(self, body: object) -> None:
        caller = self.caller
        caller.open_calls -= 1
        if caller.is_open:
            caller.effects.append(Send(caller.connection, Reply(self.seq, body, self.opcode)))


def check_cluster(credentials: Credentials, setup: Setup) -> Refusal | None:
    if credentials.cluster_id in ("", setup.cluster_id):
        return None
    return Refusal(
        Status.WRONG_CLUSTER,
        f"{setup.address} belongs to the cluster {setup.cluster_name} (id {setup.cluster_id}), "
        "and your settings name another: use the file that `xce init` wrote for this cluster",
    )


def identify(credentials: Credentials | None, setup: Setup) -> Identity | Refusal:
    if credentials is None or not credentials.token:
        return Refusal(Status.UNAUTHENTICATED, "the first frame must carry a token in `from.key`")
    return (
        check_cluster(credentials, setup)
        or setup.authenticate(credentials.token)
        or Refusal(
            Status.UNAUTHENTICATED,
            f"the cluster {setup.cluster_name} does not accept this token: "
            "use the `token` of the file that `xce init` wrote, or ask an admin for it",
        )
    )


def check_allowed(identity: Identity, body: object) -> Refusal | None:
    roles = ALLOWED_ROLES.get(type(body))
    if roles is None:
        what = body.what if isinstance(body, messages.Unsupported) else type(body).__name__
        return Refusal(Status.UNSUPPORTED, f"this controller does not serve {what}")
    if identity.role in roles:
        return None
    needed = " or ".join(role.name.lower() for role in sorted(roles))
    return Refusal(
        Status.FORBIDDEN,
        f"this token has the role {identity.role.name.lower()}, and {type(body).__name__} "
        f"needs {needed}: use a token of that role",
    )
