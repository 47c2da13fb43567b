"""The promises about jobs: what was acknowledged, what the cluster lists, and what really ran."""

from collections import Counter
from typing import NamedTuple

from tests.chaos.checks import require

RETAIN_SECONDS = 60

# Its arguments are the job's name, the evidence file, a duration, and each attempt's exit code.
SCRIPT = """
evidence=$1
echo "start $XCE_JOB_ID $XCE_ATTEMPT $0" >> "$evidence"
[ "$2" = 0 ] || sleep "$2"
shift $((1 + XCE_ATTEMPT))
echo "end $XCE_JOB_ID $XCE_ATTEMPT $1" >> "$evidence"
exit "$1"
"""


class Ended(NamedTuple):
    worker: str
    ending: str
    exit_code: int | None
    reason: str = ""


class Sighting(NamedTuple):
    name: str
    retries: int
    state: str
    exit_code: int | None
    finished_at: float | None
    attempts: tuple[Ended, ...]  # Only those that have ended.

    @staticmethod
    def of(job):
        ended = (
            Ended(each.worker, each.ending, each.exit_code, each.reason)
            for each in job.attempts
            if each.ending
        )
        finished_at = job.finished_at.timestamp() if job.finished else None
        return Sighting(job.name, job.retries, job.state, job.exit_code, finished_at, tuple(ended))


class JobRecords:
    def __init__(self):
        self.acknowledged = {}  # Each job's name, by id.
        self.seen = {}  # The latest sighting of each job, forgotten ones too.
        self._ids = {}  # By name, which is another for each request.

    def on_acknowledged(self, job_id, name):
        first = self.acknowledged.setdefault(job_id, name)
        require(first == name, f"id {job_id} was given to both {first} and {name}")
        self._on_named(job_id, name)

    def on_listing(self, listing, expected, now):
        """`expected` has the ids acknowledged before the listing began, and `now` is its end."""
        for job_id, job in listing.items():
            self._on_named(job_id, job.name)
            before = self.seen.get(job_id, job)
            is_kept = job == before or (
                before.finished_at is None
                and job.name == before.name
                and job.attempts[: len(before.attempts)] == before.attempts
            )
            require(is_kept, f"a result of job {job_id} changed from {before} to {job}")
            self.seen[job_id] = job
        for job_id in expected - listing.keys():
            finished_at = job_id in self.seen and self.seen[job_id].finished_at
            is_due = finished_at and now - finished_at >= RETAIN_SECONDS - 1
            require(is_due, f"job {job_id} was acknowledged, and is lost")

    def unfinished(self):
        return {
            job_id
            for job_id in list(self.acknowledged)
            if job_id not in self.seen or self.seen[job_id].finished_at is None
        }

    def check_evidence(self, lines):
        """Once all is at rest. Return the number of starts."""
        starts, exit_codes = Counter(), {}
        for line in lines:
            event, job_id, number, value = line.split()
            attempt, label = (job_id, int(number)), f"attempt {number} of job {job_id}"
            if event == "end":
                exit_codes[attempt] = int(value)
                continue
            starts[attempt] += 1
            require(starts[attempt] == 1, f"{label} started twice")
            job = self.seen.get(job_id)
            is_known = job and job.name == value and int(number) <= len(job.attempts)
            require(is_known, f"{label} ran as {value}, and the cluster has no record of that")
        for job_id, job in self.seen.items():
            is_asked_for = self.acknowledged.get(job_id) == job.name
            require(is_asked_for, f"job {job_id} ({job.name}) answers no request")
            if job.finished_at is not None:
                _check_result(job_id, job, exit_codes)
        return len(starts)

    def _on_named(self, job_id, name):
        first = self._ids.setdefault(name, job_id)
        require(first == job_id, f"the one request for {name} made jobs {first} and {job_id}")


def _check_result(job_id, job, exit_codes):
    for number, attempt in enumerate(job.attempts, 1):
        real = exit_codes.get((job_id, number))
        # No fault harms a keeper or its journal, so nothing else excuses a loss.
        is_given_up = attempt.ending == "lost" and "stayed silent" in attempt.reason
        require(
            is_given_up or (attempt.ending, attempt.exit_code) == ("exited", real),
            f"attempt {number} of job {job_id} is recorded as {attempt}, but it said {real}",
        )
    codes, allowed = [attempt.exit_code for attempt in job.attempts], job.retries + 1
    require(len(codes) <= allowed and 0 not in codes[:-1], f"job {job_id} ran too often: {job}")
    require(len(codes) == allowed or 0 in codes, f"job {job_id} was given up too soon: {job}")
    state = {0: "succeeded", None: "lost"}.get(codes[-1], "failed")
    require(
        (job.state, job.exit_code) == (state, codes[-1]),
        f"the result of job {job_id} is not that of its last attempt: {job}",
    )
