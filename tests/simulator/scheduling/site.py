"""A random site that uses every feature: as `cluster.toml` for XCE, and as facts for the judge."""

from dataclasses import dataclass
from typing import NamedTuple

from xce.model.limits import MIB

USERS = ("synthesis", "layout", "guest")
RACKS = {"w1": "a", "w2": "a", "w3": "b"}
GPUS = {"w1": 2, "w2": 0, "w3": 1}
SCRATCH = {"w1": 0, "w2": 2, "w3": 2}
PORTS = {"w1": 2, "w2": 3, "w3": 0}
FIRST_PORT = 31000
SEATS = 2  # What the script of that resource prints.
PRIORITIES = {"normal": 30, "urgent": 50, "night": 20, "paced": 30}
ACCEPT_INTERVAL_MS, SCHEDULE_DELAY_MS = 150, 100
SCHEDULE_LOAD, STOP_LOAD = 1, 2
LEASE_MS = 200  # Of the one `rusage` that has a duration.

# The world begins at 8:00 UTC, and these are open in its even minutes for the next three hours.
EVEN_MINUTES = " ".join(
    f"{hour}:{minute:02}-{hour}:{minute + 1:02}"
    for hour in (17, 18, 19)
    for minute in range(0, 60, 2)
)


def is_even_minute(time_ms):
    minute = time_ms // 60_000 % (24 * 60)
    return 8 * 60 <= minute < 11 * 60 and minute % 2 == 0


class Needs(NamedTuple):
    """What a requirement means."""

    hosts: tuple = tuple(RACKS)
    most_load: float | None = None
    licences: int = 0
    lapses: bool = False
    one_host: bool = False
    tasks_per_host: int = 0
    same_rack: bool = False


REQUIREMENTS = {
    "": Needs(),
    "order[r1m]": Needs(),
    "select[rack==b]": Needs(hosts=("w3",)),
    "select[fast || ngpus>=2]": Needs(hosts=("w1", "w2")),
    "select[model==none]": Needs(hosts=()),
    "select[r1m<1]": Needs(most_load=1),
    "rusage[licence=1]": Needs(licences=1),
    f"rusage[licence=1:duration={LEASE_MS}ms]": Needs(licences=1, lapses=True),
    "span[hosts=1]": Needs(one_host=True),
    "span[ptile=1]": Needs(tasks_per_host=1),
    "same[rack]": Needs(same_rack=True),
}


@dataclass(frozen=True)
class Site:
    licences: int
    slots: int  # Of w2.
    cpus_per_user: int
    jobs_per_host: int  # Of project "big".
    when_preempted: str
    dedicated: str  # The owner of w1, if it has one.
    has_windows: bool = True

    @staticmethod
    def at_random(random):
        return Site(
            random.randint(1, 3),
            random.randint(1, 4),
            random.choice([2, 4, 100]),
            random.randint(1, 2),
            random.choice(["suspend", "suspend", "requeue"]),
            random.choice(["", "", "", "layout"]),
        )

    @property
    def text(self):
        def window(key):
            return f'{key} = "{EVEN_MINUTES}"' if self.has_windows else ""

        return f"""
time_zone = "Asia/Tokyo"
[workers]
heartbeat_interval = "300ms"
inactive_heartbeat_count = 4
launch_failure_count = 2
[persist]
snapshot_interval = "2s"
snapshot_wal_size = "32K"
finished_retain = "{self.licences}s"
worker_retain = "5s"
transient_job_timeout = "2s"
[user_groups]
design = ["synthesis", "backend"]
backend = ["layout"]
staff = ["all", "!guest"]
[host_groups]
near = ["w*", "!w3"]
[queues.normal]
default = true
when_preempted = "{self.when_preempted}"
[queues.urgent]
priority = 50
users = ["staff"]
preempts = ["normal", "night"]
default_time = "500ms"
max_time = "1s"
[queues.night]
priority = 20
hosts = ["near"]
{window("run_window")}
thresholds = {{ r1m = {{ schedule = {SCHEDULE_LOAD}, stop = {STOP_LOAD} }} }}
pre_exec = "run 5 0/0/0/1"
post_exec = "run 5 0/2"
requeue_exit_codes = [7]
requeue_elsewhere_exit_codes = [8]
[queues.paced]
pools = ["paced"]
require = "select[rack==a]"
{window("dispatch_window")}
accept_interval = "{ACCEPT_INTERVAL_MS}ms"
schedule_delay = "{SCHEDULE_DELAY_MS}ms"
[hosts.near]
labels = {{ rack = "a" }}
[hosts.w1]
{f'dedicated = "{self.dedicated}"' if self.dedicated else ""}
[hosts.w2]
slots = {self.slots}
pools = ["default", "paced"]
resources = {{ scratch = 2, fast = true }}
[hosts.w3]
pools = ["default", "paced"]
labels = {{ rack = "b" }}
taints = {{ far = "yes" }}
resources = {{ scratch = 2 }}
[resources.licence]
shared = {self.licences}
[resources.seat.instances.near]
hosts = ["near"]
[resources.seat]
script = "echo {SEATS}"
[limits.designers]
users = ["design"]
per = ["user"]
cpus = {self.cpus_per_user}
[limits.big]
projects = ["big"]
per = ["host"]
jobs = {self.jobs_per_host}
[limits.guests]
users = ["guest"]
queues = ["normal"]
mem = "50%"
resources = {{ licence = 1 }}
[fair_share]
half_life = "1m"
weights = {{ design = 3, guest = 1 }}
"""

    def limits_on(self, job, host, hosts):
        """Each count that the job's use of a host goes into, and how much it allows."""
        if job.user in ("synthesis", "layout"):
            yield ("designers", job.user), "cpu", self.cpus_per_user * 1000
        if job.spec.project == "big":
            yield ("big", host), "jobs", self.jobs_per_host
        if (job.user, job.spec.queue) == ("guest", "normal"):
            yield ("guests",), "mem", len(hosts) * 512 * MIB
            yield ("guests",), "licence", 1
