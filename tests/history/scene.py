"""A simulated cluster whose history can be held against what the observer saw."""

from tests.scenarios.staging import started
from xce.model.admin_messages import PruneJobs, TakeSnapshot
from xce.model.history_messages import ListHistory, SummariseUsage
from xce.model.jobs import FINAL_STATES

SETTINGS = '[persist]\nsnapshot_wal_size = "4K"\nsnapshots_kept = 1\n'


def with_history(controllers=3, seed=0, settings=SETTINGS):
    cluster = started(controllers, seed, workers=1, settings=settings)
    run_jobs(cluster)
    return cluster


def run_jobs(cluster, count=3):
    job_ids = [cluster.submit(exit_code=number % 2, retries=1) for number in range(count)]
    return [cluster.finish(job_id).id for job_id in job_ids]


def forget(cluster, besides=None):
    """Leave the finished jobs to the history: neither the state nor the log has them."""
    lsn = cluster.primary.state.lsn
    cluster.client.call(PruneJobs(0))
    for _ in range(10):
        if all(each.raft.log.base_lsn >= lsn for each in members(cluster) if each is not besides):
            return
        cluster.submit(hold=True, environment=b"A=%s\0" % (b"a" * 5000))
        cluster.client.call(TakeSnapshot())
        cluster.world.run_for(30)
    raise AssertionError("the log was never trimmed")


def members(cluster):
    return [cluster.controllers[each.name] for each in cluster.primary.raft.log.membership.members]


def gaps(node):
    return node.core.replica.archive.feed.gaps


def ask(cluster, node, method, *arguments):
    answers = []
    node.handle(getattr(node.core.replica.archive, method), *arguments, answers.append)
    cluster.until(lambda: answers)
    return answers[0]


def assert_whole(cluster, jobs=None):
    """Every member has each finished job once, and has counted each attempt once."""
    jobs = list(jobs or cluster.checker.jobs.values())
    finished = {job.id: (job.state, job.attempts) for job in jobs if job.state in FINAL_STATES}
    ended = [each for job in jobs for each in job.attempts if each.finished_ms]
    run_ms = sum(each.finished_ms - each.started_ms for each in ended)
    assert finished and run_ms
    cluster.settle()
    for node in members(cluster):
        cluster.until(lambda node=node: not gaps(node))
        page, report = (
            ask(cluster, node, "ask", each) for each in (ListHistory(), SummariseUsage())
        )
        assert len(page.jobs) == len(finished), node.name
        assert {view.id: (view.state, view.attempts) for view in page.jobs} == finished
        assert [(row.jobs, row.run_ms) for row in report.rows] == [(len(finished), run_ms)]
        assert page.warning == report.warning == ""
