"""A job, an element or some waiting elements, in Slurm's words."""

import grp
import os
import pwd
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property

from xce.cli.compat.slurm import dependencies, values
from xce.client.results import Job
from xce.model import hostlists, slurm_file_names, slurm_layout

COMMAND_LABEL = "slurm-command"
LAUNCHER_LABEL = "slurm-launcher"  # The job's command is an `srun`, which starts its tasks.
NULL = "(null)"

# Those that no job has here are only for filters to name.
STATE_CODES = {
    "PENDING": "PD",
    "RUNNING": "R",
    "SUSPENDED": "S",
    "COMPLETED": "CD",
    "CANCELLED": "CA",
    "FAILED": "F",
    "TIMEOUT": "TO",
    "NODE_FAIL": "NF",
    "OUT_OF_MEMORY": "OOM",
    "COMPLETING": "CG",
    "CONFIGURING": "CF",
    "PREEMPTED": "PR",
    "BOOT_FAIL": "BF",
    "DEADLINE": "DL",
    "REQUEUED": "RQ",
    "RESIZING": "RS",
    "REVOKED": "RV",
    "STOPPED": "ST",
    "SPECIAL_EXIT": "SE",
    "REQUEUE_HOLD": "RH",
    "REQUEUE_FED": "RF",
    "SIGNALING": "SI",
    "RESV_DEL_HOLD": "RD",
    "STAGE_OUT": "SO",
}
STATES = {
    "pending": "PENDING",
    "held": "PENDING",
    "running": "RUNNING",
    "unknown": "RUNNING",  # Tools take any state that they don't know for the end.
    "suspended": "SUSPENDED",
    "succeeded": "COMPLETED",
    "failed": "FAILED",
    "cancelled": "CANCELLED",
    "lost": "NODE_FAIL",
}
LIMIT_STATES = {"time_limit": "TIMEOUT", "memory_limit": "OUT_OF_MEMORY"}

_REASONS_TO_WAIT = {
    "about_to_start": "None",
    "dependency": "Dependency",
    "begin_time": "BeginTime",
    "queue_inactive": "PartitionDown",
    "window": "PartitionDown",
    "array_cap": "JobArrayTaskLimit",
    "limit": "AssociationResourceLimit",
    "reserved": "Priority",
    "scheduler": "Priority",
    "too_large": "PartitionConfig",
    "reservation": "Reservation",
    **dict.fromkeys(("select", "constraint", "taint", "dedicated"), "BadConstraints"),
    **dict.fromkeys(
        ("no_workers", "host_unavailable", "host_closed", "host_not_allowed", "maintenance"),
        "ReqNodeNotAvail",
    ),
}
_REASONS_TO_FAIL = {
    "exited": "NonZeroExitCode",
    "time_limit": "TimeLimit",
    "memory_limit": "NonZeroExitCode",
    "over_limit": "SystemFailure",
    "lost": "NodeDown",
}


@cache
def unix_ids(user: str) -> tuple[str, str, str]:
    """The user's number, and their group's number and name, where this host knows them."""
    uid = gid = group = "N/A"
    with suppress(KeyError, ValueError):
        entry = pwd.getpwnam(user)
        uid, gid = str(entry.pw_uid), str(entry.pw_gid)
        group = grp.getgrgid(entry.pw_gid).gr_name
    return uid, gid, group


@dataclass(frozen=True)
class Record:
    job: Job
    indexes: str = ""  # For several elements that never started, and are as `job` is.

    @property
    def array_id(self) -> str:
        return self.job.array_id or self.job.id

    @property
    def index(self) -> str:
        return self.indexes or self.job.id.partition(".")[2]

    @property
    def id(self) -> str:
        return (
            f"{self.array_id}_[{self.indexes}]" if self.indexes else self.job.id.replace(".", "_")
        )

    @property
    def raw_id(self) -> int:
        return values.raw_id(self.array_id if self.indexes else self.job.id)

    @property
    def _ending(self) -> str:
        return self.job.attempts[-1].ending or "" if self.job.attempts else ""

    @property
    def state(self) -> str:
        is_failed = self.job.state == "failed"
        return LIMIT_STATES.get(self._ending, "FAILED") if is_failed else STATES[self.job.state]

    @property
    def reason(self) -> str:
        """One word, and for a failure one that PSI/J knows."""
        job = self.job
        if job.state == "held":
            return "JobHeldUser"
        if job.state == "pending":
            return _REASONS_TO_WAIT.get(job.cause or "about_to_start", "Resources")
        if job.state == "cancelled" and job.reason.startswith("its dependency"):
            return "DependencyNeverSatisfied"
        if job.state not in ("failed", "lost"):
            return "None"
        is_signalled = self._ending == "exited" and job.signal
        return _REASONS_TO_FAIL.get("" if is_signalled else self._ending, "JobLaunchFailure")

    @property
    def exit(self) -> tuple[int, int]:
        """The code and the signal, of which one is zero."""
        job = self.job
        if job.signal:
            return 0, job.signal
        return job.exit_code or int(job.state in ("failed", "lost") and job.exit_code is None), 0

    @property
    def exit_text(self) -> str:
        return ":".join(map(str, self.exit))

    @property
    def node_list(self) -> str:
        return hostlists.compress(self.job.workers)

    @cached_property
    def slots(self) -> list[int]:
        """On each host, or as far as that can be told before it starts."""
        job = self.job
        if job.workers:
            return [host.tasks for host in job.attempts[-1].hosts]
        span = re.search(r"ptile=([1-9][0-9]{0,8})", job.require or "")
        return slurm_layout.evenly(job.min_tasks, -(-job.min_tasks // int(span[1])) if span else 1)

    @property
    def tasks_by_host(self) -> list[int]:
        return slurm_layout.tasks_by_host(self.job.labels, self.slots)

    @property
    def cpus_by_host(self) -> list[int]:
        return slurm_layout.cpus_by_host(round(self.job.cpus * 1000), self.slots)

    @property
    def cpus(self) -> int:
        return sum(self.cpus_by_host)

    @property
    def task_cpus(self) -> int:
        stated = slurm_layout.number_in(self.job.labels, slurm_layout.CPUS_PER_TASK)
        return stated or max(1, int(self.job.cpus))

    @property
    def node_memory(self) -> int:
        return self.job.mem * max(self.slots)

    @property
    def memory(self) -> int:
        return self.job.mem * sum(self.slots)

    @property
    def node_gres(self) -> str:
        return f"gres:gpu:{self.job.gpus * max(self.slots)}" if self.job.gpus else "N/A"

    @property
    def resources(self) -> dict[str, object]:
        """What Slurm calls its TRES."""
        found = {
            "cpu": self.cpus,
            "mem": self.memory and values.format_size(self.memory),
            "node": len(self.slots),
            "billing": self.cpus,
            "gres/gpu": self.job.gpus * sum(self.slots),
        }
        return {name: amount for name, amount in found.items() if amount}

    @property
    def licences(self) -> str:
        return ",".join(f"{name}:{amount}" for name, amount in self.job.resources.items()) or NULL

    @property
    def features(self) -> str:
        tests = re.findall(r"select\[(?!ncpus==|tmp>=)(.*?)\]", self.job.require or "")
        return re.sub(r"([&|=])\1|[ ']", r"\1", "&".join(tests)) or NULL

    @property
    def limit_s(self) -> int:
        return -(-(self.job.time_limit_ms or 0) // 1000)

    @property
    def suspended_s(self) -> int:
        return self.job.attempts[-1].suspended_ms // 1000 if self.job.started_at else 0

    @cached_property
    def elapsed_s(self) -> int:
        job = self.job
        if job.started_at is None:
            return 0
        end = job.finished_at or datetime.now(UTC)
        return max(0, int(end.timestamp()) - int(job.started_at.timestamp()) - self.suspended_s)

    @property
    def eligible_at(self) -> datetime | None:
        job = self.job
        is_barred = job.state == "held" or job.cause == "dependency"
        return None if is_barred else max(job.submitted_at, job.begin or job.submitted_at)

    @property
    def start(self) -> datetime | None:
        """Or when it is expected to."""
        return self.job.started_at or self.job.finished_at or self.job.begin

    @property
    def end(self) -> datetime | None:
        """Or when its time will be up."""
        if self.job.finished_at or not (self.job.started_at and self.limit_s):
            return self.job.finished_at
        return self.job.started_at + timedelta(seconds=self.limit_s + self.suspended_s)

    @property
    def dependency(self) -> str:
        is_open = self.job.after and self.job.cause in ("dependency", "held")
        return dependencies.spelled(self.job.after or "") if is_open else NULL

    @property
    def command(self) -> str:
        job = self.job
        script = [job.labels.get(COMMAND_LABEL, NULL)] if job.has_script else []
        return " ".join([*script, *job.command])

    @property
    def restarts(self) -> int:
        return max(0, self.job.attempt - bool(self.job.started_at))

    def hosts_in_constraints(self, operator: str) -> str:
        """Those that it must have with `=`, and must not have with `!=`."""
        start = f"host{operator}"
        lists = [
            each.removeprefix(start) for each in self.job.constraints if each.startswith(start)
        ]
        return hostlists.compress(values.items(",".join(lists)))

    @property
    def file_codes(self) -> dict[str, str | int]:
        job = self.job
        host = job.workers[0] if job.workers else "%N"
        return slurm_file_names.job_codes(self.raw_id, job.name, job.user, host)

    def path(self, pattern: str | None) -> str:
        if pattern and self.job.dialect == "slurm":
            pattern = slurm_file_names.expand(pattern, self.file_codes)
        return os.path.join(self.job.cwd, pattern) if pattern else ""
