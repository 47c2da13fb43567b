import pytest

from tests.policy.rig import Rig, moment

BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"
# A window and its zone, a time at which it is shut, and when it next opens and closes, in UTC.
SPELLS = {
    "midnight": ("20:00-8:00", "UTC", "01-04T12:00", "01-04T20:00", "01-05T08:00"),
    "week's end": ("fri:18:30-mon:8:30", "UTC", "01-04T12:00", "01-08T18:30", "01-11T08:30"),
    "zone": ("sat:22-sun:2", NEW_YORK, "01-04T12:00", "01-10T03:00", "01-10T07:00"),
    "short night": ("20:00-8:00", BERLIN, "03-27T12:00", "03-27T19:00", "03-28T06:00"),
    "long night": ("20:00-8:00", BERLIN, "10-30T12:00", "10-30T18:00", "10-31T07:00"),
    "skipped opening": ("2:30-4:00", BERLIN, "03-27T12:00", "03-28T01:00", "03-28T02:00"),
    "skipped window": ("2:10-2:40", BERLIN, "03-27T12:00", "03-29T00:10", "03-29T00:40"),
    "repeated hour": ("2:10-2:40", BERLIN, "10-31T00:50", "10-31T01:10", "10-31T01:40"),
}


@pytest.mark.parametrize("table", ["queues.normal", "hosts.a"])
@pytest.mark.parametrize("spell", SPELLS)
def test_a_dispatch_window_gates_starts_to_the_millisecond_and_suspends_nothing(spell, table):
    window, zone, *times = SPELLS[spell]
    shut, opens, closes = (moment(f"2027-{each}Z") for each in times)
    rig = Rig(f'[{table}]\ndispatch_window = "{window}"\ntime_zone = "{zone}"', a=4)
    rig.now_ms = shut
    first = rig.submit()
    assert (rig.plan(), rig.wake_ms, rig.why(first).estimated_start_ms) == ({}, opens, opens)
    rig.now_ms = opens - 1
    assert rig.plan() == {}
    rig.now_ms = opens
    assert rig.starts() == [first]
    rig.now_ms = closes - 1
    rig.run()
    rig.now_ms = closes
    last = rig.submit()
    assert (rig.plan(), rig.suspended()) == ({}, [])
    assert f"outside its dispatch window ({window}, {zone})" in rig.reason(last)


@pytest.mark.parametrize("spell", SPELLS)
def test_a_run_window_also_suspends_and_resumes(spell):
    window, zone, *times = SPELLS[spell]
    _, opens, closes = (moment(f"2027-{each}Z") for each in times)
    site = f'time_zone = "{zone}"\n[queues.normal]\n[queues.night]\nrun_window = "{window}"'
    rig = Rig(site, a=4)
    rig.now_ms = opens
    night, _ = rig.run(queue="night"), rig.run()
    rig.now_ms = closes - 1
    assert (rig.plan(), rig.suspended()) == ({}, [])
    rig.now_ms = closes
    later = rig.submit(queue="night")
    assert (rig.plan(), rig.suspended()) == ({}, [night])
    assert rig.reason(night) == "SUSPENDED: suspended outside its queue's run window"
    assert rig.reason(later) == f"WINDOW: queue night is outside its run window ({window}, {zone})"
    rig.now_ms = rig.wake_ms
    assert (rig.starts(), rig.suspended()) == ([later], [])


def test_a_job_keeps_its_cpus_outside_its_window_and_resumes_if_the_window_is_removed():
    rig = Rig('[queues.normal]\n[queues.day]\nrun_window = "8-13"', a=1)
    day = rig.run(queue="day")
    rig.advance("1h")
    rig.submit()
    assert (rig.plan(), rig.suspended()) == ({}, [day])
    rig.configure("[queues.normal]\n[queues.day]")
    assert (rig.plan(), rig.suspended()) == ({}, [])


def test_an_estimate_waits_for_both_of_a_queues_windows():
    rig = Rig('[queues.normal]\nrun_window = "13-20"\ndispatch_window = "12-12:30 15-16"', a=1)
    assert rig.minutes_until_start(rig.submit()) == 180


def test_an_estimate_counts_the_time_for_which_a_run_window_suspends_the_job_ahead():
    rig = Rig('[queues.normal]\n[queues.day]\nrun_window = "12-13"', a=1)
    rig.run(queue="day", time="150m")
    assert rig.minutes_until_start(rig.submit()) == 48 * 60 + 30
