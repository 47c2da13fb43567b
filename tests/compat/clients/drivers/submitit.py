"""submitit, with a job or an array's element for each piece."""

import signal

import submitit
from submitit.core.utils import FailedJobError

from tests.compat.clients import work


def open_executor(front_end, **parameters):
    executor = submitit.AutoExecutor(folder="logs/%j")
    assert executor.cluster == front_end, "it would run the jobs by itself"
    executor.update_parameters(**{"timeout_min": 10, "mem_gb": 1} | parameters)
    return executor


def submit(executor, piece):
    return executor.submit(work.run, work.command(piece))


def final_states(jobs):
    """By sacct, whereas `done` also believes a file with a result."""
    work.until(lambda: all(job.watcher.is_done(job.job_id) for job in jobs))
    return [job.watcher.get_state(job.job_id) for job in jobs]


def total(jobs):
    assert final_states(jobs) == ["COMPLETED"] * len(jobs), final_states(jobs)
    return sum(job.result() for job in jobs)


def count(front_end):
    executor = open_executor(front_end)
    jobs = [submit(executor, piece) for piece in work.EARLY]
    work.await_proceed()
    return total(jobs + [submit(executor, piece) for piece in work.LATE])


def fail(front_end):
    executor = open_executor(front_end)
    jobs = [submit(executor, piece) for piece in (work.ERROR, work.DEATH)]
    assert final_states(jobs) == ["FAILED", "FAILED"], final_states(jobs)
    error = jobs[0].exception()
    assert isinstance(error, FailedJobError), error
    assert f"exit status {work.ERROR_CODE}" in str(error), error


def cancel(front_end):
    job = submit(open_executor(front_end), work.EARLY[0])
    work.await_start(work.EARLY[0])
    job.cancel()
    assert final_states([job])[0].startswith("CANCELLED"), final_states([job])


def array(front_end):
    executor = open_executor(front_end, slurm_array_parallelism=2)
    return total(executor.map_array(work.run, list(map(work.command, work.EARLY + work.LATE))))


class Interrupted(submitit.helpers.Checkpointable):
    """It does the early pieces, and the late ones only when it comes back from a checkpoint."""

    early = None

    def __call__(self):
        if self.early is None:
            self.early = sum(work.run(work.command(piece)) for piece in work.EARLY)
            while True:
                signal.pause()
        return self.early + sum(work.run(work.command(piece)) for piece in work.LATE)


def requeue(front_end):
    executor = open_executor(front_end, timeout_min=1, slurm_signal_delay_s=45)
    return total([executor.submit(Interrupted())])


if __name__ == "__main__":
    work.drive(count, fail, cancel, array, requeue)
