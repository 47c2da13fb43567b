"""The fields of random commands that users and admins ask for."""

from msgspec.structs import replace

from tests.state.dice import HOSTS, Dice
from tests.state.sites import SITES, UNSOUND_SITES
from xce.model import commands
from xce.model.backups import BackupInfo, RestoreStep
from xce.model.conditions import AllOf, AnyOf, Not, Term, Test
from xce.model.identity import Role
from xce.model.jobs import (
    FINAL_STATES,
    PLACED_STATES,
    ActionOptions,
    IndexRange,
    JobAction,
    JobFilter,
    JobSpec,
    JobState,
    PastJob,
    Standing,
    Variant,
)
from xce.model.site_messages import QueueAction
from xce.model.task_messages import TaskGroup
from xce.model.tokens import Token
from xce.model.values import Amount, Label
from xce.model.workers import Gate
from xce.state.image import Image
from xce.state.modifying import ALWAYS, UNTIL_PLACED

_ARRAYS = [(IndexRange(1, 3),), (IndexRange(1, 3, 2), IndexRange(2, 2)), *[(IndexRange(2, 2),)] * 2]
_SUITED = {
    JobAction.HOLD: {JobState.PENDING},
    JobAction.RELEASE: {JobState.HELD},
    JobAction.SUSPEND: {JobState.RUNNING},
    JobAction.RESUME: {JobState.SUSPENDED},
    JobAction.CHECKPOINT: {JobState.RUNNING},
    JobAction.SIGNAL: PLACED_STATES,
    JobAction.REQUEUE: FINAL_STATES | PLACED_STATES,
}
_ACTIONS = [*JobAction, *[JobAction.MODIFY, JobAction.RELEASE, JobAction.CHECKPOINT] * 2]


class UserCommands(Dice):
    _blocks = ()  # Of the backup that is being staged.

    def makers(self):
        pick = self.pick
        return {
            commands.SetConfig: lambda: pick(UNSOUND_SITES if self.chance(0.05) else SITES),
            commands.SubmitJob: self._submit,
            commands.SubmitJobs: self._submit_many,
            commands.ActOnJobs: self._act,
            commands.StartTasks: self._start_tasks,
            commands.SetGates: lambda: (
                pick([*Gate, *[Gate.OPEN] * 4]),
                pick([*HOSTS, "pair", "all", "w*", "nowhere"]),
                pick(["", "repair"]),
                self.chance(0.5),
            ),
            commands.SwitchQueue: lambda: (
                pick([*QueueAction, *[QueueAction.OPEN, QueueAction.ACTIVATE] * 6]),
                pick("aaabbc"),
                pick(["", "upkeep"]),
            ),
            commands.Mark: lambda: (pick(list(commands.Purpose)),),
            commands.StepRestore: self._restore_step,
            commands.AwaitRestore: tuple,
            commands.AddToken: lambda: (self._token(), self.number(1, 500, 10**9)),
            commands.EndToken: lambda: (self._token().id, (self._token(),)),
            commands.NoteChange: lambda: (pick(["", "asked to"]),),
            commands.RaiseVersion: lambda: (pick([0, 1]),),
        }

    def _spec(self):
        pick, number = self.pick, self.number
        array = pick(_ARRAYS) if self.chance(0.3) else ()
        tasks, memory_bytes = pick([1, 1, 1, 2]), number(0, 10, 30)
        resource = Amount(pick(["licence", "licence", "metered", "disk"]), number(1, 1, 2))
        return JobSpec(
            arguments=pick([(b"true",)] * 30 + [()]),
            script=pick([b"", b"echo"]),
            environment=pick([b"", b"A=1\0", b"B=\xff\0"]),
            name=pick(["", "x", "xy"]),
            queue=pick(["", "", "a", "b"]),
            project=pick(["", "chip"]),
            priority=number(0, 0, 1, 2),
            millicpus=number(500, 1000),
            memory_bytes=memory_bytes,
            time_limit_ms=number(0, 0, 60_000, 7_200_000),
            retries=number(0, 0, 2),
            hold=self.chance(0.1),
            key=pick([""] * 20 + ["k"]),
            gpus=number(0, 0, 1),
            resources=(resource,) if self.chance(0.35) else (),
            minimum_tasks=tasks,
            maximum_tasks=tasks + pick([0, 0, 2]),
            array=array,
            array_cap=number(0, 1, 2) if array else 0,
            begin_ms=number(*[0] * 8, self.state.now_ms + 200),
            job_set=pick(["", "set"]),
            labels=pick([(), (Label("kind", "one"),)]),
            retry_memory_percent=number(0, 200) if memory_bytes else 0,
            checkpoint_method=pick([""] * 9 + ["solver"]),
        )

    def _token(self):
        digest, user = self.pick("abcdefx") * 64, self.pick(["user", "other", ""])
        return Token(digest, user, self.pick(list(Role)), self.pick(["", "", "w*"]))

    def _submit(self):
        if self.chance(0.02):  # One that a key may already stand for.
            return (JobSpec((b"true",), key="k"),)
        spec = self._spec()
        return (spec, *self._dependency(bool(spec.array))) if self.chance(0.35) else (spec,)

    def _submit_many(self):
        templates = [self._spec() for _ in range(2)]
        if self.chance(0.9):
            templates = [replace(each, array=(), array_cap=0, after="") for each in templates]
        variants = (
            Variant(int(self.chance(0.5)), each.arguments, each.name, each.key)
            for each in [self._spec() for _ in range(3)]
        )
        return tuple(templates), tuple(variants)

    def _dependency(self, may_pair):
        past = []

        def term():
            test, operator = self.pick([*Test, Test.DONE, Test.ENDED]), ""
            if test is Test.EXIT or test.name.startswith("NUM"):
                operator = self.pick(["", "==", "!=", "<", "<=", ">", ">="])
            if self.chance(0.15):
                return Term(test, 0, self.pick(["x", "x*"]), False, operator, 1)
            is_paired = may_pair and self.chance(0.6)
            job_id = self.job_id(lambda job: job.array or not is_paired)
            if self.chance(0.15):
                job_id = self.random.randint(0, self.state.jobs.last_id)
                past.append(self._past(job_id, is_paired))
            return Term(test, job_id, "", is_paired, operator, self.number(0, 1, 2))

        def condition():
            if self.chance(0.7):
                return term()
            kind = self.pick([Not, AllOf, AnyOf])
            return Not(condition()) if kind is Not else kind((condition(), term()))

        return condition(), tuple(past)

    def _past(self, job_id, is_array):
        good, bad = Standing(JobState.SUCCEEDED, 0, 0, True), Standing(JobState.FAILED, 1, 1, True)
        if not is_array:
            return PastJob(job_id, "x", self.pick([good, bad]))
        return PastJob(job_id, "x", bad, _ARRAYS[0], (0, 0, 0, 0, 0, 2, 1, 0, 0), good, ((2, bad),))

    def _act(self):
        pick, action = self.pick, self.pick(_ACTIONS)
        suited = _SUITED.get(action, set(JobState) - FINAL_STATES)
        job_ids = self.several(lambda: self.job_id(lambda job: job.state in suited), 2)
        changed = self.several(
            lambda: pick([*ALWAYS, *UNTIL_PLACED, "queue", "after", "script"]), 2
        )
        options = ActionOptions(
            *(self.chance(0.25) for _ in range(3)),
            method=pick(["", "", "", "", "solver", "unknown"]),
            kill=self.chance(0.5),
            changes=self._spec(),
            changed=changed,
        )
        wanted = None
        if self.chance(0.12):
            field, value = pick(
                [
                    ("queue", "b"),
                    ("name", "x?"),
                    ("worker", "w1"),
                    ("states", (pick(list(JobState)),)),
                ]
            )
            job_ids, wanted = (), JobFilter(user=pick(["", "*", "user"]), **{field: value})
        return (
            action,
            job_ids,
            self.number(9, 10, 10, 15),
            wanted,
            self.job_id() if self.chance(0.05) else 0,
            None if self.chance(0.03) else options,
            *(self._dependency(True) if "after" in changed and self.chance(0.8) else ()),
        )

    def _start_tasks(self):
        attempt, hosts = self.placed()
        return (
            attempt.job_id,
            self.pick([0, attempt.number]),
            self.several(lambda: TaskGroup(self.pick([*hosts * 9, "w3"]), self.number(1, 1, 2)), 2),
            self.pick([(b"task",)] * 20 + [()]),
            self.pick([b"", b"A=1\0", b"TASK=1\0"]),
            b"",
        )

    def _restore_step(self):
        """Mostly the next step of restoring a backup of the state, and sometimes a wrong one."""
        backup = BackupInfo("backup", "lab", "id", self.pick([1] * 9 + [2]), 1, 1, 0)
        step, position, block = RestoreStep.BEGIN, 0, b""
        if staged := self.state.staged:
            backup, position = staged.staging.backup, staged.staging.blocks
            step, block = RestoreStep.ADD_BLOCK, b"".join(self._blocks[position : position + 1])
            if staged.staging.is_complete:
                step = self.pick(
                    [RestoreStep.DROP_JOBS] * 2 + [RestoreStep.COMMIT, RestoreStep.ABORT]
                )
        else:
            self._blocks = list(Image.for_backup(self.state).blocks())
        if self.chance(0.1):
            step = self.pick(list(RestoreStep))
            block = block[: self.random.randint(0, len(block))]
        return step, backup, position, block, (self.job_id(),), self.chance(0.5), 1
