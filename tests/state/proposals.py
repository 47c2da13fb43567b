"""The fields of random commands that policies propose and that workers report."""

from tests.state.dice import HOSTS, Dice
from xce.model import commands
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.claims import GPU, MEMORY, Share, job_owner, shared_pool
from xce.model.jobs import FINAL_STATES, JobState, Suspension
from xce.model.values import Amount
from xce.model.workers import HostFacts, WorkerState
from xce.state.placing import next_attempt

METERED = Share(shared_pool("metered", ""), "metered", 2)  # What its script always prints.
_ENDINGS = [
    *Ending,
    *[Ending.EXITED] * 8,
    *[Ending.HOST_FAULT, Ending.LOST] * 2,
    Ending.MEMORY_LIMIT,
]


class Proposals(Dice):
    def makers(self):
        several = self.several
        return {
            commands.AdmitWorker: self._admit,
            commands.ExpireWorkers: lambda: ((self.worker(),),),
            commands.PlaceJobs: self._place,
            commands.FinishAttempts: self._finish,
            commands.GiveUpAttempts: self._give_up,
            commands.Forget: lambda: (
                several(lambda: self.job_id(lambda job: job.state in FINAL_STATES), 12),
                (self.worker(),),
                (self.pick(range(200)),),
            ),
            commands.SettleJobs: lambda: (
                several(lambda: self.job_id(lambda job: job.condition or job.not_before_ms), 6),
            ),
            commands.RegulateJobs: lambda: (
                self.number(*map(int, Suspension), 2, 4),
                (self.placed()[0],) * self.chance(0.6),
                (self.placed(lambda job: job.state is JobState.SUSPENDED)[0],),
                "why",
            ),
            commands.LapseShares: lambda: (several(lambda: job_owner(self.placed()[0].job_id)),),
            commands.FinishCheckpoint: self._finish_checkpoint,
        }

    def _admit(self):
        workers, number = self.state.workers, self.number
        away = [n for n in HOSTS if n not in workers or workers[n].state is not WorkerState.OK]
        name = self.pick(away or [*HOSTS, "not a name"])
        facts = HostFacts(
            number(2, 3, 4), number(100), gpus=number(1, 2, 2), resources=(Amount("disk", 2),)
        )
        return name, self.journal(name) if self.chance(0.97) else "", facts

    def _place(self):
        placements = self.several(self._placement, 4)
        if self.state.jobs.suspended:
            attempt, _ = self.placed(lambda job: job.state is JobState.SUSPENDED)
            placements += (commands.Placement(attempt, ()),)
        eviction = commands.Eviction(self.placed()[0], self._pending())
        version = self.pick([None, 1, *[self.state.config.version] * 18])
        return placements, (eviction,) * self.chance(0.1), (METERED,) * self.chance(0.9), version

    def _pending(self):
        return self.job_id(lambda job: job.state is JobState.PENDING or job.array)

    def _placement(self):
        job = self.state.jobs.find(job_id := self._pending())
        number = next_attempt(self.state, job) if job and self.chance(0.95) else self.number(1, 2)
        tasks = self.pick([job.spec.minimum_tasks, job.spec.maximum_tasks]) if job else 1
        names, victims = self.random.sample(HOSTS, 2), ()
        if self.chance(0.15):
            victim, hosts = self.placed()
            alias = AttemptId(victim.job_id, victim.number, task=1)
            names[0], victims = hosts[0], self.pick([(victim,), (victim,), (victim, alias)])
        counts = [tasks - 1, 1] if tasks > 1 and self.chance(0.7) else [self.number(tasks)]
        seats = tuple(map(commands.Seat, map(self.worker, names), counts))
        until_ms = self.pick([0, self.state.now_ms + 40])
        reserved = Share(names[0], self.pick([MEMORY, MEMORY, GPU]), self.number(1), until_ms)
        revision = job.revision if job and self.chance(0.9) else 0
        return commands.Placement(
            AttemptId(job_id, number), seats, (reserved,) * self.chance(0.3), victims, revision
        )

    def _finish(self):
        tasks, number = self.state.tasks, self.number
        attempt, hosts = self.placed(lambda job: tasks.has_live(job.id) or self.chance(0.6))
        worker, numbers = hosts[0] if self.chance(0.95) else self.pick(HOSTS), [0]
        if (live := tasks.live(attempt.job_id)) and self.chance(0.6):
            worker, numbers = live[0].worker, [number(task.number) for task in live]
        results = tuple(
            AttemptResult(
                attempt.job_id,
                attempt.number,
                self.pick(_ENDINGS),
                number(0, 0, 0, 0, 1, 30, 31, 99),
                number(0, 0, 0, 9),
                "why",
                number(0, 5),
                task,
                Usage(number(7), number(8)),
                number(-1, 0, 1),
            )
            for task in numbers
        )
        return worker, self.journal(worker), results

    def _give_up(self):
        attempt, hosts = self.placed(lambda job: job.state is JobState.UNKNOWN)
        return self.worker(self.pick(hosts)), (attempt.job_id,)

    def _finish_checkpoint(self):
        attempt, hosts = self.placed(lambda job: job.checkpoint_request)
        job = self.state.jobs.rows.get(attempt.job_id)
        serial = self.number(job.checkpoint_request.serial if job and job.checkpoint_request else 1)
        problem = self.pick(["", "", "no room"])
        return hosts[0], self.journal(hosts[0]), attempt, serial, b"/saved", problem
