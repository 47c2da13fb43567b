"""Staging a backup beside the live tables, and then putting it in their place.

The backup travels through the log a block at a time, so a restore survives a failover like any
other write, and the commit only swaps tables.
"""

import msgspec
from msgspec.structs import replace

from xce.model.admin_messages import RestoreState
from xce.model.attempts import Attempt, Ending
from xce.model.backups import Lineage, RestoreStep, Staging
from xce.model.commands import AwaitRestore, StepRestore
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.identity import Identity
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobState
from xce.model.messages import Done
from xce.model.validation import check_spec
from xce.state.configuration import has_sound_queues, put_in_force
from xce.state.image import BlobRows, Counters, JobRows, decode_block, load_block
from xce.state.tables import Staged, State

# A lost cluster went on giving out ids after its backup. Its successor skips as many as it could
# have given: this many, and then this many for each second since.
SKIPPED_IDS = 10_000_000
SKIPPED_IDS_PER_SECOND = 1000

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
            refusal = _commit(state, staged, command)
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
    except (InvalidInput, msgspec.DecodeError, UnicodeError, RecursionError):
        state.staged = None
        return Refusal(
            Status.INVALID,
            f"block {command.position} of the backup is not one that this cluster can use, so "
            "nothing is staged: if a newer release wrote it, upgrade the controllers first",
        )
    if not command.block:
        staged.tables.jobs.sort_finished()
    staged.staging = replace(staging, blocks=staging.blocks + 1, is_complete=not command.block)
    return None


def _load(state: State, tables: State, data: bytes, *, is_first: bool) -> None:
    """Only jobs and the configuration come back. Workers, claims and clients stay as they are."""
    block = decode_block(data)
    _require(isinstance(block, Counters) == is_first)
    if isinstance(block, Counters):
        _require(block.version <= state.version and has_sound_queues(block.config.settings))
        _require(0 <= block.last_job_id < 2**62 and 0 <= block.last_blob_id < 2**62)
        load_block(tables, block)
    elif isinstance(block, BlobRows):
        _require(all(0 < blob_id <= tables.blobs.last_id for blob_id, _ in block.rows))
        load_block(tables, block)
    elif isinstance(block, JobRows):
        timelines = _next_restore(state, tables) - tables.lineage.restores
        for job in block.rows:
            _check_job(tables, job)
            tables.add_job(
                job if job.state in FINAL_STATES else _hold(job, timelines, state.now_ms)
            )
        tables.changed_jobs = []


def _require(condition: bool) -> None:
    if not condition:
        raise InvalidInput


def _check_job(tables: State, job: Job) -> None:
    blobs, jobs = tables.blobs, tables.jobs
    _require(0 < job.id <= jobs.last_id and job.id not in jobs.rows)
    _require(
        all(not blob_id or blob_id in blobs.contents for blob_id in (job.script, job.environment))
    )
    _require((job.user, job.spec.key) not in jobs.keys)
    _require(job.state in FINAL_STATES or job.spec.queue in tables.queues)
    _require(job.state not in PLACED_STATES or bool(job.attempts))
    _require(0 <= job.earlier_attempts <= len(job.attempts))
    check_spec(
        replace(job.spec, script=blobs.get(job.script), environment=blobs.get(job.environment))
    )


def _next_restore(state: State, tables: State) -> int:
    return max(state.lineage.restores, tables.lineage.restores) + 1


def _hold(job: Job, timelines: int, now_ms: int) -> Job:
    """The job may have run since the backup, so only a person may let it run again.

    It may have used all its retries, once in the cluster that made the backup and once after each
    restore since. Those attempts' numbers are taken, so that no worker meets one twice.
    """
    attempts = list(job.attempts)
    if job.state in PLACED_STATES:
        why = "it was running when the backup was made"
        attempts[-1] = replace(attempts[-1], ending=Ending.LOST, finished_ms=now_ms, reason=why)
    taken = job.earlier_attempts + timelines * (job.spec.retries + 1)
    for number in range(len(attempts) + 1, taken + 1):
        why = "it may or may not have run after the backup was made"
        attempts.append(Attempt(number, "", "", now_ms, now_ms, Ending.LOST, reason=why))
    reason = (
        f"held by a restore: it was {job.state.name.lower()} in the backup, and may have run since"
    )
    job = replace(
        job, attempts=tuple(attempts), earlier_attempts=len(attempts), signal_count=0, signals=()
    )
    if job.cancellation:
        reason = f"cancelled by {job.cancellation.user}"
        return replace(
            job, state=JobState.CANCELLED, reason=reason, finished_ms=now_ms, cancellation=None
        )
    return replace(job, state=JobState.HELD, reason=reason)


def _drop(staged: Staged, job_ids: tuple[int, ...]) -> Refusal | None:
    tables, wanted = staged.tables, dict.fromkeys(job_ids)
    for job_id in wanted:
        if job_id not in tables.jobs.rows:
            problem = f"the staged backup has no job {job_id}: `xce backup query` lists its jobs"
            return Refusal(Status.NOT_FOUND, problem)
    for job_id in wanted:
        tables.remove_job(tables.jobs.rows[job_id])
    staged.staging = replace(staged.staging, dropped=staged.staging.dropped + len(wanted))
    return None


def _commit(state: State, staged: Staged, command: StepRestore) -> Refusal | None:
    backup, tables, histories = staged.staging.backup, staged.tables, state.lineage.histories
    last_id = max(state.jobs.last_id, tables.jobs.last_id)
    if backup.history not in (command.history, *histories):
        if refusal := _check_seeding(state, command):
            return refusal
        age_seconds = max(0, state.now_ms - tables.now_ms) // 1000
        last_id += SKIPPED_IDS + SKIPPED_IDS_PER_SECOND * age_seconds
        histories = (*histories, *tables.lineage.histories, backup.history)
        state.clients.horizon_lsn = state.lsn
    state.lineage = Lineage(_next_restore(state, tables), histories)
    state.jobs, state.blobs, state.staged = tables.jobs, tables.blobs, None
    state.jobs.last_id = last_id
    state.ledger.release_all()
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
