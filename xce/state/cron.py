"""Cron entries, and the job that each tick makes.

A tick's job and the mark that it has been handled are one change, so none fires twice or is lost.
"""

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import ActOnCron, ActOnJobs, FireCron, PutCron, SubmitJob, Tick
from xce.model.conditions import Term, Test
from xce.model.cron import CronAction, CronChanged, CronEntry, CronRun, OnCollision
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity, Role
from xce.model.jobs import FINAL_STATES, Job, JobAction, JobState, OnPartition
from xce.model.messages import Controlled, Done
from xce.model.service_checks import check_cron
from xce.model.text import counted, shortened
from xce.state.job_control import act_on_jobs
from xce.state.lookup import check_controls, may_be_root
from xce.state.named_table import full_name
from xce.state.submission import check_takes_jobs, fitted_to, queue_for, submit
from xce.state.tables import State

MISSED_COUNTED = 1000


def active_run(state: State, entry: CronEntry) -> Job | None:
    job = state.jobs.rows.get(entry.job_id)
    return job if job and job.state not in FINAL_STATES else None


def put_cron(state: State, command: PutCron, author: Identity) -> CronChanged:
    definition = command.definition
    check_takes_jobs(state)
    check_cron(definition)
    queue = queue_for(state, definition.job.queue or state.site.default_queue, author.user)
    fitted_to(state, queue, definition.job, author)
    name = full_name(author.user, definition.environment, definition.name)
    entry = CronEntry(author.user, definition, state.lsn, state.now_ms, may_be_root(author))
    if (earlier := state.cron.rows.get(name)) is None:
        state.cron.check_has_room(author.user)
    elif earlier.may_be_root and author.role is not Role.ADMIN:
        raise Refused(Status.FORBIDDEN, f"{name} runs as root: ask an admin")
    elif (earlier.definition, earlier.may_be_root) == (definition, entry.may_be_root):
        return CronChanged(name, changed=False)
    else:
        entry = replace(entry, job_id=earlier.job_id, runs=earlier.runs)
        old = earlier.definition
        if (old.schedule, old.time_zone) == (definition.schedule, definition.time_zone):
            entry = replace(entry, handled_ms=earlier.handled_ms)  # A tick may be due just now.
    state.put_cron(name, entry)
    return CronChanged(name)


def act_on_cron(state: State, command: ActOnCron, author: Identity) -> CronChanged:
    name = state.cron.resolve_for_change(command.name, author.user)
    entry = state.cron.rows[name]
    check_controls(state, author, name, entry.owner, entry.definition.job.queue, entry.may_be_root)
    if command.action is CronAction.REMOVE:
        state.put_cron(name, None)
        return CronChanged(name)
    if entry.may_be_root and author.role is not Role.ADMIN:
        raise Refused(Status.FORBIDDEN, f"{name} runs as root, so only an admin may run it")
    if collision := _collision(state, entry):
        raise Refused(Status.CONFLICT, f"{collision}: wait for it, or use `xce kill`")
    job_id = _run(state, entry, state.now_ms)
    run = CronRun(state.now_ms, 0, job_id, user=author.user)
    state.put_cron(name, _with_run(replace(entry, job_id=job_id), run))
    return CronChanged(name, job_id)


def fire_cron(state: State, command: FireCron, author: Identity) -> Done:
    for tick in command.ticks:
        entry = state.cron.rows.get(tick.name)
        if entry and (entry.revision, entry.handled_ms) == (tick.revision, tick.after_ms):
            state.put_cron(tick.name, _fired(state, entry, tick))
    return Done()


def _fired(state: State, entry: CronEntry, tick: Tick) -> CronEntry:
    entry = replace(entry, handled_ms=max(entry.handled_ms, tick.until_ms))
    if tick.missed:
        more = "at least " if tick.missed >= MISSED_COUNTED else ""
        note = f"missed {more}{counted(tick.missed, 'tick')} while the cluster had no primary"
        entry = _with_run(entry, CronRun(state.now_ms, tick.first_missed_ms, note=note))
    if not tick.tick_ms:
        return entry
    try:
        job_id = _run(state, entry, tick.tick_ms)
    except (InvalidInput, Refused) as error:
        note = shortened(f"skipped: {error}", limits.MESSAGE_BYTES)
        return _with_run(entry, CronRun(state.now_ms, tick.tick_ms, note=note))
    return _with_run(replace(entry, job_id=job_id), CronRun(state.now_ms, tick.tick_ms, job_id))


def _with_run(entry: CronEntry, run: CronRun) -> CronEntry:
    return replace(entry, runs=(*entry.runs[1 - limits.CRON_RUNS_KEPT :], run))


def _collision(state: State, entry: CronEntry) -> str:
    """Why there can be no new run just now, if so."""
    old = active_run(state, entry)
    if old and entry.definition.on_collision is OnCollision.SKIP:
        return f"job {old.id}, the run before, has not ended"
    if old and old.state is JobState.UNKNOWN and old.spec.on_partition is not OnPartition.REPLACE:
        return f"job {old.id}, the run before, is on a silent worker"
    return ""


def _run(state: State, entry: CronEntry, tick_ms: int) -> int:
    """The old run is killed only once the new one has been accepted."""
    definition, old = entry.definition, active_run(state, entry)
    if collision := _collision(state, entry):
        raise Refused(Status.CONFLICT, collision)
    job = definition.job
    spec = replace(
        job,
        name=job.name or definition.name,
        job_set=job.job_set or f"cron:{definition.environment}:{definition.name}",
        environment=job.environment + b"XCE_CRON_TICK=%d\0" % (tick_ms // 1000),
    )
    condition = None
    if old:  # One that never started was itself waiting for a run to go.
        condition = old.condition if isinstance(old.condition, Term) else Term(Test.ENDED, old.id)
        spec = replace(spec, after=f"ended({condition.job_id})")
    # Its priority was checked against its author's rights when it was applied.
    owner = Identity(entry.owner, Role.ADMIN if entry.may_be_root else Role.OPERATOR)
    job_id = submit(state, SubmitJob(spec, condition), owner)
    after = 0
    while old:
        outcome = act_on_jobs(state, ActOnJobs(JobAction.CANCEL, (old.id,), after=after), owner)
        if not (after := outcome.next if isinstance(outcome, Controlled) else 0):
            break
    return job_id
