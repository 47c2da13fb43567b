"""The primary's side of snapshots, digests, backups, pruning and reconciling on demand."""

from msgspec.structs import replace

from xce.controller.core.callers import Call
from xce.controller.core.chores import Chores
from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.model import admin_messages as admin
from xce.model import limits
from xce.model.commands import Forget, Mark, Marked, Outcome, Purpose, StepRestore
from xce.model.errors import Refusal, Status
from xce.model.text import quoted
from xce.policy.retention import finished_by
from xce.raft.log import RaftLog
from xce.state.tables import State

UpkeepRequest = (
    admin.TakeSnapshot
    | admin.TakeDigest
    | admin.CreateBackup
    | admin.ListBackups
    | admin.ReadBackup
    | admin.Restore
    | admin.PruneJobs
    | admin.ReconcileWorkers
)
_PURPOSES = {
    admin.TakeSnapshot: Purpose.SNAPSHOT,
    admin.TakeDigest: Purpose.DIGEST,
    admin.CreateBackup: Purpose.BACKUP,
}
REJOINING = Refusal(Status.WORKER_UNREACHABLE, "the worker is joining again: try again")


class Upkeep:
    def __init__(
        self, state: State, log: RaftLog, consensus: Consensus, fleet: Fleet, chores: Chores
    ) -> None:
        self._state, self._log, self._consensus = state, log, consensus
        self._fleet, self._chores = fleet, chores

    def handle(self, call: Call, request: UpkeepRequest) -> None:
        read = self._consensus.read
        match request:
            case admin.TakeSnapshot() | admin.TakeDigest() | admin.CreateBackup():
                self._mark(call, _PURPOSES[type(request)])
            case admin.ListBackups():
                read(call, lambda: self._list_backups(call, request))
            case admin.ReadBackup():
                self._chores.begin(request, call.answer)
            case admin.Restore():
                self._restore(call, request)
            case admin.PruneJobs():
                read(call, lambda: self._prune(call, request.older_than_ms))
            case admin.ReconcileWorkers():
                read(call, lambda: self._reconcile(call, request.name))

    def _mark(self, call: Call, purpose: Purpose) -> None:
        def marked(outcome: Outcome) -> None:
            if isinstance(outcome, Marked):
                self._chores.on_mark(
                    purpose, self._state, self._log.membership.history, call.answer
                )
            else:
                call.answer(outcome)

        self._consensus.write(Mark(purpose), marked, call.caller.identity)

    def _list_backups(self, call: Call, request: admin.ListBackups) -> None:
        staging = self._state.staged.staging if self._state.staged else None

        def listed(answer: object) -> None:
            call.answer(
                replace(answer, staging=staging) if isinstance(answer, admin.BackupList) else answer
            )

        self._chores.begin(request, listed)

    def _restore(self, call: Call, request: admin.Restore) -> None:
        info = request.backup
        texts = (info.id, info.cluster_name, info.cluster_id) if info else ()
        if (
            len(request.job_ids) > limits.IDS_PER_REQUEST
            or len(request.block) > limits.BACKUP_BLOCK_BYTES
            or any(len(text) > limits.NAME_CHARACTERS for text in texts)
        ):
            call.answer(
                Refusal(Status.INVALID, "this step of the restore is larger than any backup's")
            )
            return
        command = StepRestore(
            request.step,
            info,
            request.position,
            request.block,
            request.job_ids,
            request.new_cluster,
            self._log.membership.history,
        )
        self._consensus.write_for(call, command, request.request)

    def _prune(self, call: Call, older_than_ms: int) -> None:
        job_ids = finished_by(self._state, self._consensus.time_ms - older_than_ms)

        def pruned(outcome: Outcome) -> None:
            call.answer(outcome if isinstance(outcome, Refusal) else admin.Counted(len(job_ids)))

        if job_ids:
            self._consensus.write(Forget(job_ids), pruned, call.caller.identity)
        else:
            call.answer(admin.Counted(0))

    def _reconcile(self, call: Call, name: str) -> None:
        if name and name not in self._state.workers:
            call.answer(
                Refusal(Status.NOT_FOUND, f"there is no worker {quoted(name)}: see `xce workers`")
            )
        else:
            self._consensus.note(call, f"reconciled {f'worker {name}' if name else 'all workers'}")
            call.answer(admin.Counted(self._fleet.disconnect(REJOINING, name)))
