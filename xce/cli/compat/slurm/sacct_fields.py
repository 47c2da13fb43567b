"""The columns of `sacct`."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from xce.cli.compat.slurm import values
from xce.cli.compat.slurm.records import NULL, Record, unix_ids

Reader = Callable[[Record], object]

# XCE does not measure them. They are empty, as in a Slurm that gathers nothing.
_UNMEASURED = {
    "MaxVMSize": 10,
    "AveVMSize": 10,
    "AveRSS": 10,
    "AveCPU": 10,
    "MinCPU": 10,
    "AvePages": 10,
    "MaxPages": 8,
    "MaxDiskRead": 12,
    "MaxDiskWrite": 12,
    "AveDiskRead": 14,
    "UserCPU": 10,
    "AveDiskWrite": 14,
    "SystemCPU": 10,
    "MaxRSSNode": 10,
    "MaxRSSTask": 10,
    "QOS": 10,
    "AveCPUFreq": 10,
    "ConsumedEnergy": 14,
    "TRESUsageInTot": 14,
    "TRESUsageInMax": 14,
}


class Entry(NamedTuple):
    record: Record
    is_step: bool  # The row of its batch script, which has what the whole job used.


class Field(NamedTuple):
    name: str
    width: int  # Negative for one that is aligned left.
    of_job: Reader | None
    of_step: Reader | None = None

    def value(self, entry: Entry) -> object:
        read = self.of_step if entry.is_step else self.of_job
        return read(entry.record) if read else ""


def _both(name: str, width: int, read: Reader) -> Field:
    return Field(name, width, read, read)


def _step_state(row: Record) -> str:
    return "CANCELLED" if row.job.signal and row.state != "OUT_OF_MEMORY" else row.state


def _job_exit(row: Record) -> str:
    """The signal by which the cluster ended a job is told only in its step's row."""
    return "0:0" if row.job.signal and row.state in ("CANCELLED", "TIMEOUT") else row.exit_text


def _cpu_time(row: Record) -> str:
    seconds, fraction = divmod(row.job.usage.cpu_ms if row.job.usage else 0, 1000)
    text = values.format_duration(seconds)
    return f"{text[3:]}.{fraction:03}" if seconds < 3600 and (seconds or fraction) else text


def _start(row: Record) -> str:
    return values.format_moment(row.job.started_at, "None" if row.job.finished else "Unknown")


def _limit(row: Record, form: Callable[[int], object]) -> object:
    return form(row.limit_s) if row.limit_s else "UNLIMITED"


def _tres(row: Record) -> str:
    return values.format_resources(dict(sorted(row.resources.items())))


def _waited(row: Record) -> str:
    start, eligible = row.job.started_at, row.eligible_at
    return values.format_duration(
        max(0, int((start - eligible).total_seconds())) if start and eligible else 0
    )


def fields_for(unit: str, converts: bool, cluster: Callable[[], str]) -> list[Field]:
    """An abbreviation stands for the first that it fits."""
    duration, moment, cluster_once = values.format_duration, values.format_moment, cache(cluster)

    def peak(row: Record) -> str:
        used = row.job.usage.peak_mem if row.job.usage and row.job.finished else None
        return "" if used is None else values.format_size(used // 1024 * 1024, unit or "K")

    def claim(row: Record) -> str:
        return values.format_size(row.memory, unit, converts=converts)

    def cpus(name: str, width: int) -> Field:
        return Field(name, width, lambda row: row.cpus, lambda row: row.cpus_by_host[0])

    def nodes(name: str, width: int) -> Field:
        return Field(name, width, lambda row: len(row.slots), lambda row: 1)

    return [
        Field("JobID", -12, lambda row: row.id, lambda row: f"{row.id}.batch"),
        Field("JobIDRaw", -14, lambda row: row.raw_id, lambda row: f"{row.raw_id}.batch"),
        Field("JobName", 10, lambda row: row.job.name, lambda row: "batch"),
        Field("Partition", 10, lambda row: row.job.queue),
        _both("Account", 10, lambda row: row.job.project),
        _both("Cluster", 10, lambda row: cluster_once()),
        Field("User", 9, lambda row: row.job.user),
        Field("UID", 6, lambda row: unix_ids(row.job.user)[0]),
        Field("GID", 6, lambda row: unix_ids(row.job.user)[1]),
        Field("Group", 9, lambda row: unix_ids(row.job.user)[2]),
        Field("Comment", 14, lambda row: row.job.description),
        Field("WCKey", 10, lambda row: row.job.labels.get("wckey", "")),
        Field("WorkDir", 20, lambda row: row.job.cwd),
        Field("StdOut", 20, lambda row: row.path(row.job.output)),
        Field("StdErr", 20, lambda row: row.path(row.job.error)),
        Field("Constraints", 19, lambda row: row.features.replace(NULL, "")),
        Field("Reservation", 20, lambda row: row.job.reservation or ""),
        Field("Priority", 10, lambda row: row.job.priority),
        _both("Start", 19, _start),
        Field("State", 10, lambda row: row.state, _step_state),
        Field("Reason", 22, lambda row: row.reason),
        Field("ExitCode", 8, _job_exit, lambda row: row.exit_text),
        Field("DerivedExitCode", 15, _job_exit),
        Field("Restarts", 8, lambda row: row.restarts),
        *(cpus("AllocCPUS", 10), cpus("NCPUS", 10), cpus("ReqCPUS", 8)),
        *(nodes("NNodes", 8), nodes("AllocNodes", 10), nodes("ReqNodes", 8)),
        Field("NTasks", 8, None, lambda row: 1),
        Field(
            "NodeList",
            15,
            lambda row: row.node_list or "None assigned",
            lambda row: row.job.workers[0],
        ),
        Field("ReqMem", 10, claim),
        Field("ReqTRES", 10, _tres),
        _both("AllocTRES", 10, lambda row: _tres(row) if row.job.started_at else ""),
        _both("Submit", 19, lambda row: moment(row.job.submitted_at)),
        _both("Eligible", 19, lambda row: moment(row.eligible_at)),
        _both("End", 19, lambda row: moment(row.job.finished_at)),
        _both("Elapsed", 10, lambda row: duration(row.elapsed_s)),
        _both("ElapsedRaw", 10, lambda row: row.elapsed_s),
        _both("Suspended", 10, lambda row: duration(row.suspended_s)),
        Field("Reserved", 10, _waited),
        Field("Planned", 10, _waited),
        Field("Timelimit", 10, lambda row: _limit(row, duration)),
        Field("TimelimitRaw", 10, lambda row: _limit(row, lambda seconds: -(-seconds // 60))),
        _both("CPUTime", 10, lambda row: duration(row.elapsed_s * row.cpus)),
        _both("CPUTimeRAW", 10, lambda row: row.elapsed_s * row.cpus),
        _both("TotalCPU", 10, _cpu_time),
        Field("MaxRSS", 10, None, peak),
        *(Field(name, width, None) for name, width in _UNMEASURED.items()),
    ]
