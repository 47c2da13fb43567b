"""Acting on many jobs, checkpoints and job sets, in the cases that a real cluster seldom shows."""

import pytest

from tests.client.stand_in import job_view
from xce import CheckpointFailed, InvalidInput, Refused, WaitTimeout
from xce.model.attempts import Attempt, Checkpoint, HostSlice
from xce.model.history_messages import HistoryPage, ListHistory
from xce.model.jobs import JobFilter, JobState
from xce.model.messages import ControlJobs, Controlled, JobPage, ListJobs, WaitJobs
from xce.model.values import Label

RUN = (Attempt(1, (HostSlice("w1", "j"),), 1),)


def test_a_filter_is_followed_through_its_slices(server, connect):
    slices = {0: Controlled(count=2, next=5), 5: Controlled(next=9), 9: Controlled(count=1)}
    server.answer = lambda body: slices[body.after]
    assert connect(server.config).hold(user="all", labels="Team=a", set="s") == 3
    wanted = JobFilter(user="*", job_set="s", labels=(Label("team", "a"),))
    assert [body.filter for body in server.requests] == [wanted] * 3
    assert len({body.request.sequence for body in server.requests}) == 3


def test_only_all_reaches_every_job(server, client):
    server.answer = lambda body: Controlled(count=4)
    assert client.kill() == client.kill(set=None, state=[], labels={}) == 0
    for empty in ({"set": ""}, {"name": "", "queue": "q"}, {"labels": [""], "all": True}):
        with pytest.raises(InvalidInput, match="is empty"):
            client.kill(**empty)
    with pytest.raises(InvalidInput, match="not both"):
        client.kill(1, all=True)
    assert server.requests == []
    assert client.kill(all=True) == 4
    assert server.requests[0].filter == JobFilter()


def test_modify_names_only_what_it_changes(server, client):
    server.answer = lambda body: Controlled(count=1)
    client.modify(where={"queue": "old"}, queue="new", tasks="2-3", after="", begin="", name=None)
    [sent] = server.requests
    assert (sent.filter.queue, sent.options.changes.queue) == ("old", "new")
    assert sent.options.changed == (
        *("queue", "minimum_tasks", "maximum_tasks", "after", "begin_ms"),
    )
    for changes, message in [({}, "nothing to change"), ({"cwd": "/"}, "can't be modified")]:
        with pytest.raises(InvalidInput, match=message):
            client.modify(1, **changes)


def test_a_checkpoint_reports_its_own_problems_and_no_older_one(server, client):
    old = Checkpoint(1, "signal", "user", finished_ms=5, problem="an old problem")
    asked = Checkpoint(2, "signal", "user")
    failed = Checkpoint(2, "signal", "user", finished_ms=9, problem="disk full")
    good = Checkpoint(2, "signal", "user", finished_ms=9)
    # Job 3 is someone else's, so it is listed and never asked.
    rounds = [(old, old, old), *[(asked, asked, old)] * 3, (good, failed, old)]

    def answer(body):
        if isinstance(body, ControlJobs):
            return Controlled(count=2)
        views = (
            job_view(number, JobState.RUNNING, attempts=RUN, checkpoint_request=request)
            for number, request in enumerate(rounds.pop(0), 1)
        )
        return JobPage(tuple(view for view in views if view.id in (body.job_ids or (1, 2, 3))))

    server.answer = answer
    with pytest.raises(CheckpointFailed) as caught:
        client.checkpoint(all=True)
    assert str(caught.value) == "Job 2 was not checkpointed: disk full\n1 of 2 checkpoints failed."


def member(job_id, state=JobState.SUCCEEDED, **changes):
    finished_ms = job_id if state >= JobState.SUCCEEDED else 0
    return job_view(job_id, state, {"job_set": "s"}, finished_ms=finished_ms, **changes)


def test_a_set_has_its_forgotten_members_and_those_that_come_and_go(server, connect):
    live, past = {2: member(2, JobState.RUNNING)}, [member(1, JobState.FAILED)]

    def answer(body):
        if isinstance(body, ListHistory):
            at = int(body.cursor or 0)
            return HistoryPage((past[at],), b"%d" % (at + 1) if at + 1 < len(past) else b"")
        if isinstance(body, ListJobs):
            return JobPage(tuple(view for view in live.values() if view.id > body.after))
        [ending] = body.job_ids
        live[ending] = member(ending)
        if ending == 2:  # It has submitted one that is already forgotten, and one that runs.
            past.append(member(3))
            live[4] = member(4, JobState.RUNNING)
        return JobPage((live[ending],))

    server.answer = answer
    client = connect(server.config)
    assert [job.id for job in client.watch_set("s")] == ["1", "2", "3", "4"]
    whole = client.wait_set("s")
    assert (whole.state, whole.counts["succeeded"], len(whole.jobs)) == ("failed", 3, 4)


def test_a_set_that_is_unknown_shared_or_slow(server, client):
    views = []
    server.answer = lambda body: (
        HistoryPage(())
        if isinstance(body, ListHistory)
        else JobPage(() if isinstance(body, WaitJobs) else tuple(views))
    )
    with pytest.raises(Refused, match="no job in a set 's'"):
        client.wait_set("s")
    views.append(member(1, JobState.HELD))
    with pytest.raises(WaitTimeout, match="Job 1 has not finished"):
        client.wait_set("s", 0)
    views.append(member(2, user="other"))
    with pytest.raises(Refused, match="Choose one with --user"):
        client.show_set("s")
