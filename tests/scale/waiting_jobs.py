"""A cluster whose one small worker is full, and the requests that are timed on it."""

import itertools
import time

from tests.scale.site import patient_client, wait_until
from tests.scale.watch import median_of, timed_ms
from xce.model.limits import JOBS_PER_PAGE
from xce.model.messages import ListJobs

SLOTS = 4
SETTINGS = """
[fair_share]
half_life = "1d"
weights = { u0 = 3, u1 = 2 }

[limits.each_user]
per = ["user"]
cpus = 2
"""
JOBS_PER_CALL = 10_000


class WaitingJobs:
    """`memory_of(number)` gives a job its shape. Job `number` is user `number % users`'s."""

    def __init__(self, cluster, user_files, generator, memory_of):
        self.admin, self.generator = patient_client(cluster.config), generator
        self.users = list(map(patient_client, user_files))
        self.ids = []  # Of the backlog.
        self.pending = 0
        self._memory_of, self._turns = memory_of, itertools.count()

    def close(self):
        for client in (self.admin, *self.users):
            client.close()

    def job(self, number):
        command = ["simulate", "--case", f"cases/{number}.toml"]
        return {"command": command, "name": f"case-{number}", "mem": self._memory_of(number)}

    def submit_one(self, client=None):
        number = next(self._turns)
        client = client or self.users[number % len(self.users)]
        return client.submit(**self.job(number % len(self.users)), clean_env=True)

    def occupy_worker(self):
        for _ in range(SLOTS):
            self.submit_one()
        wait_until(lambda: self.generator.ask()["running"] == SLOTS, "the worker to be full")

    def fill(self, count):
        for first, client in enumerate(self.users):
            numbers = range(first, count, len(self.users))
            for at in range(0, len(numbers), JOBS_PER_CALL):
                jobs = map(self.job, numbers[at : at + JOBS_PER_CALL])
                self.ids += client.submit_many(jobs, clean_env=True)
        assert len(set(self.ids)) == count
        self.pending += count

    def check(self):
        (queue,) = self.admin.queues()
        assert (queue.pending, queue.running) == (self.pending, SLOTS), (queue, self.pending)
        assert self.generator.ask()["started twice"] == 0

    def time_requests(self, samples):
        """Medians in milliseconds. With no backlog, each request gets just the jobs it needs."""
        times = {"start on a freed slot": median_of(self._freed_slot_ms, samples)}
        self.admin.prune()
        times["submit"] = median_of(self._submit_ms, samples)
        job_id = self.submit_one(self.users[-1])
        times["show"] = median_of(lambda: self._show_ms(job_id), samples)
        times["why"] = median_of(lambda: self._why_ms(job_id), samples)
        extra = [job_id]
        if self.pending < JOBS_PER_PAGE:
            extra += self.users[0].submit_many([self.job(0)] * JOBS_PER_PAGE, clean_env=True)
        times["first page of jobs"] = median_of(self._page_ms, samples)
        assert self.admin.kill(*extra) == len(extra)
        self.admin.prune()
        self.check()
        return times

    def _freed_slot_ms(self):
        if self.ids:
            self.pending -= 1
        else:
            self.submit_one()
        time.sleep(0.02)  # So that the last change's work is not counted.
        return self.generator.ask("free a slot")

    def _submit_ms(self):
        took_ms, job_id = timed_ms(self.submit_one, self.users[-1])
        assert self.admin.kill(job_id) == 1
        self.admin.prune()
        return took_ms

    def _show_ms(self, job_id):
        took_ms, job = timed_ms(self.admin.show, job_id)
        assert (job.id, job.state) == (job_id, "pending")
        return took_ms

    def _why_ms(self, job_id):
        took_ms, explanation = timed_ms(self.admin.why, job_id)
        assert explanation.cause in ("resources", "limit", "reserved"), explanation
        return took_ms

    def _page_ms(self):
        took_ms, page = timed_ms(self.admin._call, ListJobs())
        assert len(page.jobs) == JOBS_PER_PAGE, len(page.jobs)
        return took_ms
