"""Random values that mostly name something in the state, and are sometimes stale or absurd."""

from xce.model.attempts import AttemptId
from xce.model.commands import WorkerId
from xce.model.job_ids import element_id
from xce.model.jobs import PLACED_STATES

EXTREMES = [-(2**63), 1 - 2**40, -1, 0, 2**31, 2**63 - 1]
HOSTS = ["w1", "w2", "w3"]


class Dice:
    def __init__(self, random, state):
        self.random, self.state, self.pick = random, state, random.choice

    def chance(self, probability):
        return self.random.random() < probability

    def number(self, *usual):
        return self.pick(EXTREMES) if self.chance(0.005) else self.pick(usual)

    def several(self, make, most=3):
        return tuple(make() for _ in range(self.random.randint(1, most)))

    def job_id(self, wanted=lambda job: True):
        """An array stands for itself or for an element, which may have no row."""
        jobs = self.state.jobs
        suited = [job for job in jobs.rows.values() if wanted(job)]
        if not suited or self.chance(0.05):
            return self.number(*range(max(0, jobs.last_id - 6), jobs.last_id + 2))
        job = self.pick(suited[-12:] if self.chance(0.7) else suited)
        return (
            element_id(job.id, self.pick([1, 2, 3])) if job.array and self.chance(0.6) else job.id
        )

    def placed(self, wanted=lambda job: True):
        """An attempt and its hosts."""
        job_id = self.job_id(
            lambda job: job.state in PLACED_STATES and not job.array and wanted(job)
        )
        job = self.state.jobs.rows.get(job_id)
        if job is None or not job.attempts:
            return AttemptId(job_id, 1), [self.pick(HOSTS)]
        attempt = job.attempts[-1]
        number = self.number(*[attempt.number] * 20, attempt.number - 1)
        return AttemptId(job_id, number), [host.worker for host in attempt.hosts]

    def worker(self, name=None):
        known = self.state.workers.get(name := name or self.pick(HOSTS))
        return WorkerId(name, known.incarnation if known and self.chance(0.97) else 1)

    def journal(self, name):
        known = self.state.workers.get(name)
        return known.journal if known and known.journal and self.chance(0.95) else self.pick("jk")
