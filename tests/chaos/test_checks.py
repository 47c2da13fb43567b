"""Each check accepts honest evidence, and rejects the same evidence once it is doctored."""

import subprocess
from itertools import islice
from types import SimpleNamespace

import pytest

from tests.chaos import checks, schedule
from tests.chaos.checks import Violation, check_exits, check_history, digests_agree
from tests.chaos.faults import DAMAGE, FAULTS
from tests.chaos.job_records import RETAIN_SECONDS, SCRIPT, Ended, JobRecords, Sighting
from tests.simulator.histories import step_config, step_ids
from tests.simulator.linearizability import Call

FAILURE, SUCCESS, LOSS = (
    Ended("w1", "exited", 7),
    Ended("w2", "exited", 0),
    Ended("w1", "lost", None),
)
JOB = Sighting("job1", 1, "succeeded", 0, 1000.0, (FAILURE, SUCCESS))
RUNNING = JOB._replace(state="running", exit_code=None, finished_at=None, attempts=(FAILURE,))
EVIDENCE = ["start 1 1 job1", "end 1 1 7", "start 1 2 job1", "end 1 2 0"]


def records_after(*listings, now=1001):
    records = JobRecords()
    records.on_acknowledged("1", "job1")
    for listing in listings:
        records.on_listing(listing, {"1"}, now)
    return records


def test_a_job_leaves_the_evidence_of_each_attempt(tmp_path):
    path = tmp_path / "evidence"
    for attempt, code in (("1", 7), ("2", 0)):
        environment = {"XCE_JOB_ID": "1", "XCE_ATTEMPT": attempt}
        command = ["/bin/sh", "-c", SCRIPT, "job1", path, "0", "7", "0"]
        assert subprocess.run(command, env=environment, check=False).returncode == code
    assert path.read_text().splitlines() == EVIDENCE


def test_an_honest_life_of_a_job_passes():
    records = records_after({"1": RUNNING})
    assert records.unfinished() == {"1"}
    records.on_listing({"1": JOB}, {"1"}, 1001)
    records.on_listing({}, {"1"}, 1000 + RETAIN_SECONDS)
    assert not records.unfinished()
    assert records.check_evidence(EVIDENCE) == 2


@pytest.mark.parametrize(
    ("listings", "complaint"),
    [
        ([{}], "is lost"),
        ([{"1": RUNNING}, {}], "is lost"),
        ([{"1": JOB}, {}], "is lost"),
        ([{"1": JOB, "2": JOB}], "made jobs 1 and 2"),
        ([{"1": JOB}, {"1": RUNNING}], "changed"),
        ([{"1": JOB}, {"1": JOB._replace(finished_at=1000.5)}], "changed"),
        ([{"1": RUNNING}, {"1": JOB._replace(attempts=(LOSS, SUCCESS))}], "changed"),
    ],
)
def test_doctored_listings_fail(listings, complaint):
    with pytest.raises(Violation, match=complaint):
        records_after(*listings)


def test_an_id_that_is_given_twice_fails():
    with pytest.raises(Violation, match="given to both"):
        records_after().on_acknowledged("1", "job2")


@pytest.mark.parametrize(
    ("job", "evidence", "complaint"),
    [
        (JOB, [*EVIDENCE, "start 1 1 job1"], "started twice"),
        (JOB, [*EVIDENCE, "start 1 3 job1"], "no record"),
        (JOB, [*EVIDENCE, "start 2 1 job2"], "no record"),
        (JOB, ["start 1 1 job2"], "no record"),
        (JOB, EVIDENCE[:2], "it said None"),
        (JOB, [*EVIDENCE[:3], "end 1 2 9"], "it said 9"),
        (JOB._replace(attempts=(LOSS, SUCCESS)), EVIDENCE, "it said 7"),
        (JOB._replace(name="job2"), [], "answers no request"),
        (JOB._replace(retries=0), EVIDENCE, "too often"),
        (JOB._replace(attempts=(SUCCESS, SUCCESS)), ["end 1 1 0", "end 1 2 0"], "too often"),
        (JOB._replace(attempts=(FAILURE,)), EVIDENCE[:2], "too soon"),
        (JOB._replace(state="failed"), EVIDENCE, "not that of its last attempt"),
        (JOB._replace(exit_code=7), EVIDENCE, "not that of its last attempt"),
    ],
)
def test_doctored_evidence_fails(job, evidence, complaint):
    with pytest.raises(Violation, match=complaint):
        records_after({"1": job}).check_evidence(evidence)


def test_two_primaries_in_a_term_fail():
    testimony = checks.Testimony()
    testimony.on_log_line("c2", "the primary is c1, in term 4")
    testimony.on_status([SimpleNamespace(name="c1", role="primary", term=4)])
    testimony.on_status([SimpleNamespace(name="c2", role="primary", term=5)])
    with pytest.raises(Violation, match="two primaries in term 4"):
        testimony.on_status([SimpleNamespace(name="c3", role="primary", term=4)])
    with pytest.raises(Violation, match="two primaries in term 5"):
        testimony.on_log_line("c1", "the primary is c1, in term 5")


def test_a_traceback_or_an_exit_fails():
    with pytest.raises(Violation, match="log of w1"):
        checks.Testimony().on_log_line("w1", "Traceback (most recent call last):")
    with pytest.raises(Violation, match="c2 exited by itself"):
        check_exits({"c2": 0})


def test_digests_must_be_equal_and_all_there():
    def agree(**digests):
        controllers = [SimpleNamespace(name=name, digest=each) for name, each in digests.items()]
        return digests_agree(SimpleNamespace(ok=True, lsn=9, controllers=controllers), ["c1", "c2"])

    assert agree(c1="aa", c2="aa")
    assert not agree(c1="aa", c2=None)
    assert not agree(c1="aa")
    with pytest.raises(Violation, match="differ at LSN 9"):
        agree(c1="aa", c2="ab")


def test_a_stale_read_is_named():
    write, late = Call(1, 4, "new", 2), Call(7, 8, None, (2, "new"))
    check_history("it", [write, Call(2, 3, None, (1, "old")), late], (1, "old"), step_config)
    with pytest.raises(Violation, match=r"no order explains Call\(began=5"):
        check_history("it", [write, Call(5, 6, None, (1, "old")), late], (1, "old"), step_config)


def test_a_skipped_id_is_named_in_a_long_history():
    calls = [Call(n, n + 2.5, "submit", n + (n >= 200)) for n in range(1, 300)]
    with pytest.raises(Violation, match=r"result=20[1-3]"):
        check_history("job ids", calls, 0, step_ids)


def test_the_seed_decides_a_schedule_that_has_every_kind():
    def first_round(seed):
        return list(islice(schedule.episodes(seed), len(FAULTS)))

    assert first_round(1) == first_round(1) != first_round(2)
    assert {strikes[0].kind for strikes in first_round(1)} == FAULTS.keys()
    later = {strike.kind for strikes in first_round(1) for strike in strikes[1:]}
    assert later and not later & DAMAGE.keys()
