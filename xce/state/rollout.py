"""Taking a service's update as far as it can go now. Nothing here changes the state."""

from collections.abc import Callable

from msgspec.structs import replace

from xce.model.jobs import Job, JobState
from xce.model.services import (
    NO_VERSION,
    Instance,
    Phase,
    Step,
    Update,
    UpdateEvent,
    UpdateState,
)
from xce.model.text import counted
from xce.model.units import format_duration
from xce.state.orders import is_ending
from xce.state.roster import UNHEARD_LOOK_MS, Roster, up_since
from xce.state.updates import ended, given_up, turned_back, with_events, with_latest

WAITS_FOR_MINIMUM = "waiting until more instances serve than the minimum"
ProblemWith = Callable[[int], str]  # Why no job of a version can be made just now, if so.


def roll(roster: Roster, problem_with: ProblemWith) -> None:
    update = roster.service.active_update
    if update and _Rollout(roster, update, problem_with).advance():
        roster.crashes = {}  # They were of the version that it has just given up.
        roll(roster, problem_with)


def _cause_of(update: Update) -> str:
    """A rollback's reason has its cause in front of whatever it waits for."""
    return update.reason.partition("; waiting ")[0] if update.is_backward else ""


class _Rollout:
    def __init__(self, roster: Roster, update: Update, problem_with: ProblemWith) -> None:
        self._roster, self._update, self._settings = roster, update, update.settings
        self._problem_with = problem_with
        self._events: list[UpdateEvent] = []

    def advance(self) -> bool:
        """Return whether it has turned back."""
        roster, update = self._roster, self._update
        steps = list(map(self._judge, update.steps))
        failed = [step for step in steps if step.phase is Phase.FAILED]
        has_failed = len(failed) > self._settings.total_failures
        is_over = all(step.phase in (Phase.DONE, Phase.FAILED) for step in steps)
        state, reason = update.state, update.reason
        if state is UpdateState.PAUSED:
            pass
        # A rollback goes on past failures, to bring back as much as it can.
        elif has_failed and (is_over or not update.is_backward):
            return self._fail(self._with(steps), failed)
        elif is_over:
            self._finish(self._with(steps))
            return False
        elif not update.is_backward and self._lacks_pulse():
            if state is not UpdateState.AWAITING_PULSE:
                self._note("awaiting a pulse")
            state, reason = UpdateState.AWAITING_PULSE, "waiting for `xce service pulse`"
        else:
            wait = self._begin_more(steps) or self._wait_of(steps)
            reason = "; ".join(filter(None, (_cause_of(update), wait)))
        changed = replace(self._with(steps), state=state, reason=reason)
        if changed != update:
            roster.service = with_latest(roster.service, changed)
        return False

    def _with(self, steps: list[Step]) -> Update:
        return with_events(replace(self._update, steps=tuple(steps)), *self._events)

    def _note(self, text: str, instance: int = -1) -> None:
        self._events.append(UpdateEvent(self._roster.now_ms, text, instance))

    def _target(self, step: Step) -> int:
        return step.before if self._update.is_backward else step.after

    def _lacks_pulse(self) -> bool:
        if not self._settings.pulse_ms:
            return False
        lapses_ms = self._update.pulsed_ms + self._settings.pulse_ms
        if not self._update.pulsed_ms or lapses_ms <= self._roster.now_ms:
            return True
        self._roster.wake_at(lapses_ms)
        return False

    def _judge(self, step: Step) -> Step:
        roster, number, target = self._roster, step.instance, self._target(step)
        crashed = roster.crashes.get(number)
        if step.phase is Phase.DONE and crashed and not self._update.is_backward:
            return self._after_failure(step, crashed.last_ending)
        if step.phase is not Phase.WORKING:
            return step
        instance, job = roster.instances.get(number), roster.jobs.get(number)
        if target == NO_VERSION:
            return step if instance and instance.job_id else self._done(step, "removed")
        if crashed:
            return self._after_failure(step, crashed.last_ending)
        # What the cluster or a person has done to it says nothing of its version.
        if job is None or job.state in (JobState.UNKNOWN, JobState.SUSPENDED) or is_ending(job):
            return step
        return self._judge_by_time(step, job)

    def _judge_by_time(self, step: Step, job: Job) -> Step:
        roster, timeout_ms = self._roster, self._settings.start_timeout_ms
        if (since_ms := up_since(job)) is not None:
            due_ms = since_ms + self._settings.watch_ms
        else:
            due_ms = max([job.submitted_ms, *(n.finished_ms for n in job.attempts)]) + timeout_ms
        if roster.is_in_doubt(job):
            due_ms = max(due_ms, roster.now_ms + UNHEARD_LOOK_MS)
        if due_ms > roster.now_ms:
            roster.wake_at(due_ms)
            return step
        if since_ms is not None:
            return self._done(step, f"up on version {self._target(step)}")
        why = f"not up within {format_duration(timeout_ms)}"
        roster.stop(step.instance, f"stopped, as it was {why}")
        return self._after_failure(step, why)

    def _done(self, step: Step, text: str) -> Step:
        self._note(text, step.instance)
        return replace(step, phase=Phase.DONE)

    def _after_failure(self, step: Step, why: str) -> Step:
        is_final = step.failures >= self._settings.instance_failures
        self._note(f"{'failed' if is_final else 'will be tried again'}: {why}", step.instance)
        phase = Phase.FAILED if is_final else step.phase
        return replace(step, phase=phase, failures=step.failures + 1)

    def _begin_more(self, steps: list[Step]) -> str:
        """Return what holds the next step up, if anything."""
        roster, settings = self._roster, self._settings
        working = sum(step.phase is Phase.WORKING for step in steps)
        room = 0 if settings.strict and working else max(0, settings.group_size - working)
        waiting = [at for at, step in enumerate(steps) if room and step.phase is Phase.WAITING]
        waiting.sort(key=lambda at: self._rank(steps[at]))
        for position in waiting[:room]:
            step = steps[position]
            if (target := self._target(step)) and (problem := self._problem_with(target)):
                return f"waiting until a job can be made: {problem}"
            if not roster.can_spare(step.instance, roster.service.rules.minimum):
                return WAITS_FOR_MINIMUM
            steps[position] = self._begin(step)
        return ""

    def _rank(self, step: Step) -> tuple[bool, bool, bool]:
        """What is missing or down comes first, since that costs nothing and makes room. One on a
        silent worker comes last, since it would hold its place in the group until that returns."""
        roster, number = self._roster, step.instance
        return number in roster.silent, roster.is_up(number), not self._target(step)

    def _wait_of(self, steps: list[Step]) -> str:
        """Of the first instance under way that no timeout will move on."""
        roster = self._roster
        for step in (each for each in steps if each.phase is Phase.WORKING):
            number, target = step.instance, self._target(step)
            job = roster.jobs.get(number)
            if worker := roster.silent.get(number):
                return f"waiting for instance {number}, whose worker {worker} is silent"
            if job and job.state is JobState.SUSPENDED:
                return f"waiting for instance {number}, which is suspended"
            if not job and target and (problem := self._problem_with(target)):
                return f"waiting until a job can be made: {problem}"
        return ""

    def _begin(self, step: Step) -> Step:
        roster, number, target = self._roster, step.instance, self._target(step)
        instance = roster.instances.get(number) or Instance(number, target)
        roster.put(replace(instance, version=target, is_stopped=False, flaps=0, not_before_ms=0))
        verb = "replaced" if target else "removed"
        roster.stop(number, f"{verb} by update {self._update.number}")
        if target == NO_VERSION and not instance.job_id:
            return self._done(step, "removed")
        self._note(f"going to version {target}" if target else "being removed", number)
        return replace(step, phase=Phase.WORKING)

    def _finish(self, update: Update) -> None:
        service, now_ms = self._roster.service, self._roster.now_ms
        if update.is_backward:
            event = UpdateEvent(now_ms, "rolled back")
            update = ended(update, UpdateState.ROLLED_BACK, _cause_of(update), event)
            service = replace(service, undo=None)
        else:
            event = UpdateEvent(now_ms, "rolled forward")
            update = ended(update, UpdateState.ROLLED_FORWARD, "", event)
        self._roster.service = with_latest(service, update)

    def _fail(self, update: Update, failed: list[Step]) -> bool:
        roster, last = self._roster, failed[-1].instance
        said = (each.text for each in reversed(update.events) if each.instance == last)
        why = f"instance {last} {next(said, 'failed')}"
        if len(failed) > 1:
            why = f"{counted(len(failed), 'instance')} failed, and {why}"
        if self._settings.rollback and roster.service.undo and not update.is_backward:
            event = UpdateEvent(roster.now_ms, "rolling back")
            roster.service = turned_back(
                roster.service, update, roster.instances.values(), why, event
            )
            return True
        why = f"in the rollback, {why}" if update.is_backward else why
        update = ended(update, UpdateState.FAILED, why, UpdateEvent(roster.now_ms, "failed"))
        roster.service = given_up(roster.service, update)
        return False
