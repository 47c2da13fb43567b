"""Parsl, whose jobs are blocks of two workers on a whole host."""

import shlex
from contextlib import contextmanager

import parsl
from parsl.app.errors import BashExitFailure
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.providers import LSFProvider, SlurmProvider

from tests.compat.clients import work

run = parsl.python_app(work.run)


@parsl.bash_app
def run_line(line):
    return line


@contextmanager
def open_executor(front_end):
    executor = HighThroughputExecutor(
        address="127.0.0.1",  # Without one, it asks a server on the internet for its own.
        max_workers_per_node=2,
        cores_per_worker=0.5,
        provider={"lsf": LSFProvider, "slurm": SlurmProvider}[front_end](max_blocks=2),
    )
    with parsl.load(parsl.Config([executor], strategy_period=1, usage_tracking=0)):
        yield executor


def count(front_end):
    with open_executor(front_end) as executor:
        counts = [run(work.command(piece)) for piece in work.EARLY]
        work.await_proceed()
        counts += [run(work.command(piece)) for piece in work.LATE]  # Parsl adds a block for them.
        total = sum(each.result() for each in counts)
        # By itself it polls only once a minute.
        states = [status.state for status in executor.status().values()]
        assert states and set(states) <= {JobState.RUNNING, JobState.PENDING}, states
        assert JobState.RUNNING in states, states
        return total


def fail(front_end):
    with open_executor(front_end) as executor:
        error = run_line(shlex.join(work.command(work.ERROR))).exception()
        assert isinstance(error, BashExitFailure) and error.exitcode == work.ERROR_CODE, error
    # The executor calls every block missing that ends without workers, whatever the scheduler says.
    provider = executor.provider
    job_id = provider.submit(shlex.join(work.command(work.DEATH)), 1)
    work.until(lambda: provider.status([job_id])[0].terminal, pause=1)
    assert provider.status([job_id])[0].state == JobState.FAILED, provider.status([job_id])


def cancel(front_end):
    with open_executor(front_end) as executor:
        run(work.command(work.EARLY[0]))
        work.await_start(work.EARLY[0])
        assert executor.scale_in_facade(1) == ["0"]
        work.await_proceed()


if __name__ == "__main__":
    work.drive(count, fail, cancel)
