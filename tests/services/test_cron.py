from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.services.rig import Rig
from tests.state.machine import OTHER_USER, USER, spec
from xce.model.commands import ActOnCron, FireCron, PutCron
from xce.model.cron import CronAction, CronDefinition, OnCollision
from xce.model.cron_schedule import check_schedule, ticks_after
from xce.model.errors import InvalidInput, Status
from xce.model.jobs import JobState
from xce.policy.cron import due_tick

NAME, MINUTE, HOUR = "user/prod/nightly", 60_000, 3_600_000
NEW_YORK = "America/New_York"


def ms(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1000


class CronRig(Rig):
    def __init__(self, schedule, start="2027-01-04T00:00:30Z", **fields):
        super().__init__(hosts=1)
        self.time_ms = ms(start)
        self.put(schedule, **fields)

    def put(self, schedule, job=None, **fields):
        return self.do(PutCron(CronDefinition("nightly", schedule, job or spec(), **fields)), USER)

    def follow(self, duration_ms, step_ms):
        for _ in range(duration_ms // step_ms):
            self.pass_time(step_ms)
            for job_id in list(self.state.jobs.placed_on("w1")):
                self.finish(job_id)

    @property
    def runs(self):
        return self.state.cron.rows[NAME].runs


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-14T00:00-05:00", ["03:00-0400"]),
        ("0,30 2,3 * * *", "2027-03-14T00:00-05:00", ["03:00-0400", "03:30-0400"]),
        ("30 1 * * *", "2027-11-07T00:00-04:00", ["01:30-0400"]),
        ("30 1 * * *", "2027-11-07T01:00-05:00", []),
        ("0 30 2 * * *", "2027-03-14T00:00-05:00", ["03:00-0400"]),
        ("0 30 1 * * *", "2027-11-07T00:00-04:00", ["01:30-0400"]),
        (
            "30 * * * *",
            "2027-11-07T00:00-04:00",
            ["00:30-0400", "01:30-0400", "01:30-0500", "02:30-0500"],
        ),
    ],
)
def test_a_tick_fires_once_across_a_change_of_the_clocks(schedule, start, expected):
    rig = CronRig(schedule, start, time_zone=NEW_YORK)
    rig.follow(4 * HOUR, 30 * MINUTE)
    fired = [datetime.fromtimestamp(run.tick_ms // 1000, ZoneInfo(NEW_YORK)) for run in rig.runs]
    assert [f"{each:%H:%M%z}" for each in fired] == expected
    assert len(rig.state.jobs.rows) == len(expected)


def test_seconds_of_a_fixed_time_go_on_within_its_minute_and_not_in_the_repeated_hour():
    ticks = ticks_after("45,15 30 1 * * *", NEW_YORK, ms("2027-11-07T01:30:20-04:00"))
    assert next(ticks) == ms("2027-11-07T01:30:45-04:00")
    assert next(ticks) == ms("2027-11-08T01:30:15-05:00")


def test_a_proposal_that_two_primaries_made_fires_once_and_a_replaced_entrys_not_at_all():
    rig = CronRig("* * * * *", on_collision=OnCollision.KILL)
    rig.time_ms += MINUTE
    fire = FireCron((due_tick(NAME, rig.state.cron.rows[NAME], rig.time_ms),))
    rig.do(fire), rig.do(fire)
    assert len(rig.state.jobs.rows) == 1
    rig.time_ms += MINUTE
    fire = FireCron((due_tick(NAME, rig.state.cron.rows[NAME], rig.time_ms),))
    rig.put("* * * * *", spec(arguments=(b"new",)), on_collision=OnCollision.KILL)
    rig.do(fire)
    assert len(rig.state.jobs.rows) == 1
    rig.pass_time(0)
    job = rig.job(2)
    assert job.spec.arguments == (b"new",), "the tick that was due is not lost"
    assert rig.state.blobs.get(job.environment) == b"XCE_CRON_TICK=%d\0" % (
        ms("2027-01-04T00:02Z") // 1000
    )


@pytest.mark.parametrize(
    ("outage_ms", "catch_up_ms", "missed", "fired"),
    [
        (HOUR, HOUR, 0, ["01:00"]),
        (3 * HOUR + 10 * MINUTE, HOUR, 3, ["03:00"]),
        (3 * HOUR + 10 * MINUTE, 5 * MINUTE, 3, []),
        (3 * HOUR + 10 * MINUTE, 0, 3, []),
        (3 * HOUR, 9 * HOUR, 2, ["03:00"]),
    ],
)
def test_at_most_one_run_makes_up_for_an_outage(outage_ms, catch_up_ms, missed, fired):
    rig = CronRig("@hourly", catch_up_ms=catch_up_ms)
    rig.pass_time(outage_ms)
    assert [run.tick_ms for run in rig.runs if run.job_id] == [
        ms(f"2027-01-04T{each}Z") for each in fired
    ]
    notes = [run.note.split(" tick")[0] for run in rig.runs if run.note]
    assert notes == [f"missed {missed}"] * bool(missed)


def test_a_collision_skips_the_new_run():
    rig = CronRig("* * * * *")
    rig.pass_time(MINUTE)
    rig.pass_time(MINUTE)
    assert [(run.job_id, "job 1" in run.note) for run in rig.runs] == [(1, False), (0, True)]
    assert rig.do(ActOnCron(CronAction.RUN, "nightly"), USER).status is Status.CONFLICT
    rig.finish(1)
    assert rig.do(ActOnCron(CronAction.RUN, "nightly"), USER).job_id == 2


def test_a_collision_kills_the_old_run_and_no_later_one_starts_until_that_has_gone():
    rig = CronRig("* * * * *", on_collision=OnCollision.KILL)
    rig.obeys = False
    for _ in range(3):
        rig.pass_time(MINUTE)
    assert rig.settle(3).condition.job_id == 1 and rig.job(2).state is JobState.CANCELLED
    assert rig.finish(1, 143).state is JobState.CANCELLED
    rig.settle(3)
    assert rig.place() == [(3, "w1")]


def test_a_run_can_be_an_array_and_a_removed_entry_fires_no_more():
    rig = CronRig("* * * * *", job=spec(array="1-3"), on_collision=OnCollision.KILL)
    rig.obeys = False
    rig.pass_time(MINUTE)
    rig.pass_time(MINUTE)
    assert [rig.job(each).orders.stopping.why for each in rig.state.jobs.elements[1]] == [
        "cancelled by user"
    ] * 3
    assert rig.do(ActOnCron(CronAction.REMOVE, NAME), OTHER_USER).status is Status.FORBIDDEN
    rig.do(ActOnCron(CronAction.REMOVE, "nightly"), USER)
    rig.pass_time(MINUTE)
    assert rig.state.jobs.last_id == 2


def test_no_tick_fires_again_after_a_restore():
    rig = CronRig("* * * * *")
    backup = rig.back_up()
    rig.follow(2 * MINUTE, MINUTE)
    rig.stage(*backup)
    rig.commit()
    rig.pass_time(MINUTE)
    assert [run.tick_ms for run in rig.runs] == [ms("2027-01-04T00:03Z")]


@pytest.mark.parametrize("schedule", ["@DAILY ", " 0  2 * *\tMon-Fri", "*/5 * * * * *"])
def test_usual_spellings_are_schedules(schedule):
    check_schedule(schedule, "europe/london")
    assert next(ticks_after(schedule, "UTC", ms("2027-01-03T23:59:59Z"))) <= ms("2027-01-04T02:00Z")


@pytest.mark.parametrize(
    "schedule", ["", "* * *", "61 * * * *", "0 0 30 2 *", "@reboot", "² * * * *"]
)
def test_anything_else_is_refused_with_an_example(schedule):
    with pytest.raises(InvalidInput, match="30 2 "):
        check_schedule(schedule, "UTC")
