"""What each tool must do. Its driver checks what the tool sees, and these check what XCE did."""

from tests.compat.clients import work

PIECES = work.EARLY + work.LATE


def _assert_counted(trial):
    """Return the job of each piece, which has started exactly once."""
    total = trial.report()
    assert total == work.PRIMES_BELOW_100_000, f"the tool counted {total} primes"
    return [trial.job_of(piece) for piece in PIECES]


def _count_freely(trial, part):
    trial.open(work.PROCEED, work.FINISH)
    with trial.driving(part):
        return _assert_counted(trial)


def _assert_ends(trial, part, piece, state):
    with trial.driving(part):
        job = trial.end_of(piece)
        assert job.state == state, f"job {job.id} is {job.state}, and not {state}"
        trial.open(work.PROCEED)
        trial.report()


def workload(trial):
    _count_freely(trial, "count")


def failure(trial):
    _assert_ends(trial, "fail", work.DEATH, "failed")


def cancel(trial):
    _assert_ends(trial, "cancel", work.EARLY[0], "cancelled")


def failover(trial):
    with trial.driving("count"):
        for piece in work.EARLY:
            trial.until(lambda piece=piece: trial.job_of(piece).state == "running", "a running job")
        earlier = {job.id for job in trial.client.jobs(all=True)}
        trial.cluster.kill(trial.cluster.primary())
        trial.open(work.PROCEED)
        # The early pieces still hold their places, so the tool has to submit another job.
        late = trial.job_of(work.LATE[0])
        assert late.id not in earlier, f"job {late.id} is older than the failover"
        trial.open(work.FINISH)
        attempts = [job.attempt for job in _assert_counted(trial)]
        assert set(attempts) == {1}, f"the jobs had {attempts} attempts"


def array(trial):
    jobs = _count_freely(trial, "array")
    elements = [(job.array_id, job.array_index) for job in jobs]
    assert elements == [(jobs[0].array_id, int(piece)) for piece in PIECES], elements


def requeue(trial):
    ends = {(job.id, job.attempt) for job in _count_freely(trial, "requeue")}
    assert [attempt for _, attempt in ends] == [2], f"the jobs and their attempts are {ends}"


COMMON = (workload, failure, cancel, failover)
