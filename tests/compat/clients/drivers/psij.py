"""PSI/J, with a job for each piece."""

from pathlib import Path

from psij import Job, JobExecutor, JobSpec, JobState
from psij.executors.batch.lsf import LsfExecutorConfig
from psij.executors.batch.slurm import SlurmExecutorConfig

from tests.compat.clients import work


def open_executor(front_end):
    config = {"lsf": LsfExecutorConfig, "slurm": SlurmExecutorConfig}[front_end](
        work_directory=Path.cwd(), queue_polling_interval=2
    )
    return JobExecutor.get_instance(front_end, config=config)


def submit(executor, piece):
    program, *arguments = work.command(piece)
    output = Path(f"{piece}.count").absolute()
    job = Job(JobSpec(name=piece, executable=program, arguments=arguments, stdout_path=output))
    executor.submit(job)
    return job


def count(front_end):
    executor = open_executor(front_end)
    jobs = [submit(executor, piece) for piece in work.EARLY]
    work.await_proceed()
    jobs += [submit(executor, piece) for piece in work.LATE]
    for job in jobs:
        status = job.wait()
        assert (status.state, status.exit_code) == (JobState.COMPLETED, 0), status
    return sum(int(job.spec.stdout_path.read_text()) for job in jobs)


def fail(front_end):
    executor = open_executor(front_end)
    jobs = [submit(executor, piece) for piece in (work.ERROR, work.DEATH)]
    error, death = (job.wait() for job in jobs)
    assert (error.state, error.exit_code) == (JobState.FAILED, work.ERROR_CODE), error
    assert death.state == JobState.FAILED, death
    assert_understood(error, death)


def cancel(front_end):
    executor = open_executor(front_end)
    job = submit(executor, work.EARLY[0])
    work.await_start(work.EARLY[0])
    assert job.wait(target_states=[JobState.ACTIVE]).state == JobState.ACTIVE, job.status
    job.cancel()
    # LSF has one state, EXIT, for both.
    assert job.wait().state == (JobState.FAILED if front_end == "lsf" else JobState.CANCELED)
    assert_understood(job.status)


def assert_understood(*statuses):
    """PSI/J also fails a job when it can't read the scheduler's answer."""
    for status in statuses:
        assert "Traceback" not in (status.message or ""), status.message


if __name__ == "__main__":
    work.drive(count, fail, cancel)
