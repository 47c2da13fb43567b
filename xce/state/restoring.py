"""Staging a backup beside the live tables, and then putting it in their place.

The backup travels through the log a block at a time, so a restore survives a failover like any
other write, and the commit only swaps tables.
"""

import msgspec
from msgspec.structs import replace

from xce.model import limits
from xce.model.admin_messages import RestoreState
from xce.model.backups import Lineage, RestoreStep, Staging
from xce.model.commands import AwaitRestore, StepRestore
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.identity import Identity
from xce.model.job_ids import LAST_JOB_ID, format_job_id, is_element
from xce.model.jobs import JobState
from xce.model.messages import Done
from xce.state.backup_jobs import are_times, check_complete, load_held, require
from xce.state.backup_services import bring_back, load_cron, load_quota, load_stopped
from xce.state.backup_settings import check_settings
from xce.state.configuration import put_in_force
from xce.state.image import (
    BlobRows,
    Counters,
    CronRows,
    JobRows,
    QuotaRows,
    ServiceRows,
    TokenRows,
    decode_block,
    load_block,
)
from xce.state.lending import images
from xce.state.tables import Staged, State
from xce.state.task_table import TaskTable

# A lost cluster went on giving out ids after its backup. Its successor skips as many as it could
# have given: this many, and then this many for each second since.
SKIPPED_IDS = 10_000_000
SKIPPED_IDS_PER_SECOND = 1000
# Each has attempt numbers of its own, and those have 32 bits.
_RESTORES = 2**30 // limits.ATTEMPTS

NOTHING_STAGED = Refusal(Status.CONFLICT, "no backup is staged: use `xce backup stage` first")


def await_restore(state: State, command: AwaitRestore, author: Identity) -> Done:
    state.lineage = replace(state.lineage, awaits_restore=True)
    return Done()


def step_restore(state: State, command: StepRestore, author: Identity) -> RestoreState | Refusal:
    staged = state.staged
    if command.step is RestoreStep.BEGIN:
        return _begin(state, command)
    if staged is None:
        return NOTHING_STAGED
    refusal = None
    match command.step:
        case RestoreStep.ABORT:
            state.staged = None
        case RestoreStep.ADD_BLOCK:
            refusal = _add_block(state, staged, command)
        case _ if not staged.staging.is_complete:
            refusal = Refusal(Status.CONFLICT, "the backup is only partly staged: stage it again")
        case RestoreStep.DROP_JOBS:
            refusal = _drop(staged, command.job_ids)
        case RestoreStep.COMMIT if command.backup and command.backup.id != staged.staging.backup.id:
            problem = f"the staged backup is {staged.staging.backup.id}, not the one that you named"
            refusal = Refusal(Status.CONFLICT, f"{problem}: check it, or use `xce backup abort`")
        case RestoreStep.COMMIT:
            refusal = _commit(state, staged, command, author)
    return refusal or _summary(state, staged)


def _summary(state: State, staged: Staged) -> RestoreState:
    jobs = staged.tables.jobs
    held = sum(count for (_, kind), count in jobs.counts.items() if kind is JobState.HELD)
    backup, dropped = staged.staging.backup, staged.staging.dropped
    return RestoreState(backup, len(jobs.rows), held, dropped, state.jobs.last_id + 1)


def _begin(state: State, command: StepRestore) -> RestoreState | Refusal:
    if command.backup is None:
        return Refusal(Status.INVALID, "the first step of a restore must describe the backup")
    if state.staged and state.staged.staging.is_complete:
        return Refusal(
            Status.CONFLICT,
            f"backup {state.staged.staging.backup.id} is already staged: "
            "commit it, or use `xce backup abort`",
        )
    state.staged = Staged(Staging(command.backup), State())
    return _summary(state, state.staged)


def _add_block(state: State, staged: Staged, command: StepRestore) -> Refusal | None:
    staging = staged.staging
    if staging.is_complete or (command.backup, command.position) != (
        staging.backup,
        staging.blocks,
    ):
        return Refusal(
            Status.CONFLICT, "someone else is staging a backup: try again when they are done"
        )
    try:
        if command.block or not command.position:
            _load(state, staged.tables, command.block, is_first=command.position == 0)
        else:
            check_complete(staged.tables)
    except (InvalidInput, msgspec.DecodeError, UnicodeError, RecursionError):
        state.staged = None
        return Refusal(
            Status.INVALID,
            f"block {command.position} of the backup is not one that this cluster can use, so "
            "nothing is staged: if a newer release wrote it, upgrade the controllers first",
        )
    if not command.block:
        staged.tables.blobs.drop_unheld()  # Those of tasks, which don't come back.
    staged.staging = replace(staging, blocks=staging.blocks + 1, is_complete=not command.block)
    return None


def _load(state: State, tables: State, data: bytes, *, is_first: bool) -> None:
    """All that `Image.for_backup` has comes back. Of tokens, that is only their revocations."""
    block = decode_block(data)
    require(isinstance(block, Counters) == is_first)
    if isinstance(block, Counters):
        require(block.version <= state.version and are_times(block.now_ms))
        require(0 <= block.last_job_id < LAST_JOB_ID // 2 and 0 <= block.last_blob_id < 2**62)
        require(0 <= block.config.version < 2**62 and 0 <= block.lineage.restores < _RESTORES)
        require(0 <= block.last_service_id < 2**62 and 0 <= block.last_lending_id < 2**61)
        check_settings(block.config.settings)
        load_block(tables, block)
    elif isinstance(block, BlobRows):
        for blob_id, content in block.rows:
            require(tables.blobs.could_record(blob_id, content))
            tables.blobs.record(blob_id, content)
    elif isinstance(block, JobRows):
        for job in block.rows:
            load_held(tables, job, state.now_ms)
        tables.clear_changes()
    elif isinstance(block, ServiceRows):
        for service in block.rows:
            load_stopped(tables, service, state.now_ms)
    elif isinstance(block, CronRows):
        for entry in block.rows:
            load_cron(tables, entry)
    elif isinstance(block, QuotaRows):
        for quota in block.rows:
            load_quota(tables, quota)
    elif isinstance(block, images.RoleRows | images.LoanRows):
        images.load_checked(tables.lending, block)
    elif isinstance(block, TokenRows):
        # A token that was valid then may have been revoked since. One that the cluster made
        # counts only where it is listed, so only those of controller.toml need barring.
        for token in block.rows:
            if token.revoked_ms and not token.created_ms:
                require(len(tables.tokens.rows) < limits.TOKENS)
                require(are_times(token.revoked_ms, token.expires_ms))
                tables.tokens.put(token)


def _next_restore(state: State, tables: State) -> int:
    return max(state.lineage.restores, tables.lineage.restores) + 1


def _drop(staged: Staged, job_ids: tuple[int, ...]) -> Refusal | None:
    tables, wanted = staged.tables, dict.fromkeys(job_ids)
    for job_id in wanted:
        if job_id not in tables.jobs.rows or is_element(job_id):
            shown = format_job_id(job_id)
            problem = f"the staged backup has no job {shown}: `xce backup query` lists its jobs"
            return Refusal(Status.NOT_FOUND, problem)
    for job_id in wanted:
        for each in (*tables.jobs.elements.get(job_id, ()), job_id):
            tables.remove_job(tables.jobs.rows[each])
    tables.clear_changes()
    staged.staging = replace(staged.staging, dropped=staged.staging.dropped + len(wanted))
    return None


def _commit(state: State, staged: Staged, command: StepRestore, author: Identity) -> Refusal | None:
    backup, tables, histories = staged.staging.backup, staged.tables, state.lineage.histories
    last_id = max(state.jobs.last_id, tables.jobs.last_id)
    if backup.history not in (command.history, *histories):
        if refusal := _check_seeding(state, command):
            return refusal
        age_seconds = max(0, state.now_ms - tables.now_ms) // 1000
        last_id += min(SKIPPED_IDS + SKIPPED_IDS_PER_SECOND * age_seconds, LAST_JOB_ID // 4)
        histories = (*histories, *tables.lineage.histories, backup.history)
        tables.lending.last_id += SKIPPED_IDS
        state.clients.horizon_lsn = state.lsn
    state.lineage = Lineage(_next_restore(state, tables), histories)
    images.end_sessions(state)
    state.changed_jobs.clear()
    state.jobs, state.blobs, state.staged = tables.jobs, tables.blobs, None
    state.tasks = TaskTable()
    bring_back(state, tables)
    for token in tables.tokens.rows.values():
        # The admin of a cluster that has just been seeded may have no other.
        if token.id not in state.tokens.rows and token.id != author.token:
            state.tokens.put(token)
    state.jobs.last_id = last_id
    for owner in list(state.ledger.claims):
        state.ledger.release(owner, state.now_ms)
    images.bring_back(state, tables.lending)
    version = max(state.config.version, tables.config.version) + 1
    put_in_force(state, version, tables.config.text, tables.config.settings)
    return None


def _check_seeding(state: State, command: StepRestore) -> Refusal | None:
    if state.jobs.last_id:
        return Refusal(
            Status.CONFLICT,
            "this backup is of another cluster, or of an earlier founding of this one, and this "
            "cluster has given out job ids of its own: seed a new one, whose controllers are "
            "started with --await-restore",
        )
    if not command.new_cluster:
        return Refusal(
            Status.CONFLICT,
            "this backup is of another cluster, or of an earlier founding of this one. If that "
            "cluster is gone for good, commit with --new-cluster. Its controllers can never "
            "rejoin, and its workers' running jobs will be stopped.",
        )
    return None
