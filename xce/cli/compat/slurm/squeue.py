"""`squeue`: lists jobs."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Option, Options, refused
from xce.cli.compat.slurm import columns, conventions, listing, values
from xce.cli.compat.slurm.columns import Field, Format
from xce.cli.compat.slurm.job_table import CLUSTERS
from xce.cli.compat.slurm.records import NULL, STATE_CODES, Record, unix_ids
from xce.model.errors import InvalidInput

_USUAL = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
_LONG = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
_STARTS = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
_SHOW_THEIR_REASON = ("PENDING", "FAILED", "TIMEOUT", "OUT_OF_MEMORY")

TABLE = [
    Option("--jobs -j", "ID,...", "Only these jobs, arrays or elements."),
    Option("--user -u --users", "NAME,...", "Only these users'."),
    Option("--me", "", "Only yours."),
    Option("--name -n", "NAME,...", "Only those with these names."),
    Option("--partition -p --partitions", "QUEUE,...", "Only in these queues."),
    Option("--account -A --accounts", "PROJECT,...", "Only of these projects."),
    Option("--reservation -R", "ID", "Only inside this reservation."),
    Option("--nodelist -w --nodes", "HOSTS", "Only on these hosts."),
    Option("--states -t", "STATE,...", "Only in these states, or all. By default, unfinished."),
    Option("--array -r", "", "A row for each waiting element too."),
    Option("--format -o", "FORMAT", "Columns, as in '%.10i %T'."),
    Option("--Format -O", "FIELD,...", "Columns, as in JobID:.10,State."),
    Option("--long -l", "", "More columns."),
    Option("--start", "", "Pending jobs, with the begin times that they were given."),
    Option("--sort -S", "FIELD,...", "By these letters, as in P,-i."),
    Option("--noheader -h", "", "No header."),
    Option("--noconvert", "", "Sizes in MiB."),
    Option("--iterate -i", "SECONDS", "Again and again."),
    Option("--all -a --hide --local --federation --sibling", "", "No queue is hidden or remote."),
    Option("--only-job-state", "", "It changes nothing: choose the columns with --format."),
    CLUSTERS,
    *refused("XCE keeps no record of it", "--steps -s [=ID,...]", "--qos -q NAME,..."),
    *refused("use `xce jobs --json`", "--json", "--yaml", "--licenses -L NAME,...", "--verbose -v"),
]
_VARIABLES = {
    "SQUEUE_FORMAT": "--format",
    "SQUEUE_FORMAT2": "--Format",
    "SQUEUE_ACCOUNT": "--account",
    "SQUEUE_ARRAY": "--array",
    "SQUEUE_NAMES": "--name",
    "SQUEUE_PARTITION": "--partition",
    "SQUEUE_SORT": "--sort",
    "SQUEUE_STATES": "--states",
    "SQUEUE_USERS": "--user",
}


def _id_order(row: Record) -> tuple[int, int]:
    index = row.job.array_index
    return int(row.array_id), -1 if index is None or row.indexes else index


def _limit(row: Record, used_s: int = 0) -> str:
    return (
        values.format_brief_duration(max(0, row.limit_s - used_s)) if row.limit_s else "UNLIMITED"
    )


def _moment(
    letter: str, name: str, title: str, read: Callable[[Record], datetime | None]
) -> Field[Record]:
    return Field(letter, name, title, lambda row: values.format_moment(read(row), "N/A"))


def _fields(converts: bool) -> list[Field[Record]]:
    size = partial(values.format_size, converts=converts)

    def tres(row: Record) -> str:
        return values.format_resources(row.resources)

    def place(row: Record) -> str:
        return f"({row.reason})" if row.state in _SHOW_THEIR_REASON else row.node_list

    def end(row: Record) -> str:
        return values.format_moment(row.end, "NONE" if row.job.started_at else "N/A")

    return [
        Field("i", "JobArrayID", "JOBID", lambda row: row.id, _id_order),
        Field("A", "JobID", "JOBID", lambda row: row.raw_id),
        Field("F", "ArrayJobID", "ARRAY_JOB_ID", lambda row: row.array_id, _id_order),
        Field("K", "ArrayTaskID", "ARRAY_TASK_ID", lambda row: row.index or "N/A", _id_order),
        Field("j", "Name", "NAME", lambda row: row.job.name),
        Field("u", "UserName", "USER", lambda row: row.job.user),
        Field("U", "UserID", "UID", lambda row: unix_ids(row.job.user)[0]),
        Field("G", "GroupID", "GROUP", lambda row: unix_ids(row.job.user)[1]),
        Field("g", "GroupName", "GROUP", lambda row: unix_ids(row.job.user)[2]),
        Field("P", "Partition", "PARTITION", lambda row: row.job.queue),
        Field("a", "Account", "ACCOUNT", lambda row: row.job.project or NULL),
        Field("k", "Comment", "COMMENT", lambda row: row.job.description or NULL),
        Field("w", "WCKey", "WCKEY", lambda row: row.job.labels.get("wckey", NULL)),
        Field("q", "QOS", "QOS", lambda row: NULL),
        Field("T", "State", "STATE", lambda row: row.state),
        Field("t", "StateCompact", "ST", lambda row: STATE_CODES[row.state]),
        Field("r", "Reason", "REASON", lambda row: row.reason),
        Field("R", "ReasonList", "NODELIST(REASON)", place),
        Field("", "exit_code", "EXIT_CODE", lambda row: row.exit[0] << 8 | row.exit[1]),
        Field("", "RestartCnt", "RESTART_COUNT", lambda row: row.restarts),
        Field("N", "NodeList", "NODELIST", lambda row: row.node_list),
        Field("B", "BatchHost", "EXEC_HOST", lambda row: next(iter(row.job.workers), "n/a")),
        Field("Y", "SchedNodes", "SCHEDNODES", lambda row: NULL),
        Field("n", "ReqNodes", "REQ_NODES", lambda row: row.hosts_in_constraints("=")),
        Field("x", "ExcNodes", "EXC_NODES", lambda row: row.hosts_in_constraints("!=")),
        Field("D", "NumNodes", "NODES", lambda row: len(row.slots)),
        Field("C", "NumCPUs", "CPUS", lambda row: row.cpus),
        Field("c", "MinCpus", "MIN_CPUS", lambda row: row.task_cpus),
        Field("", "cpus-per-task", "CPUS_PER_TASK", lambda row: row.task_cpus),
        Field("", "NumTasks", "TASKS", lambda row: sum(row.tasks_by_host)),
        Field(
            "m",
            "MinMemory",
            "MIN_MEMORY",
            lambda row: size(row.node_memory),
            lambda row: row.node_memory,
        ),
        Field("b", "tres-per-node", "TRES_PER_NODE", lambda row: row.node_gres),
        Field("", "gres", "TRES_PER_NODE", lambda row: row.node_gres),
        Field("", "tres-alloc", "TRES_ALLOC", tres),
        Field("", "tres", "TRES_ALLOC", tres),
        Field("W", "Licenses", "LICENSES", lambda row: row.licences),
        Field("f", "Feature", "FEATURES", lambda row: row.features),
        Field("v", "Reservation", "RESERVATION", lambda row: row.job.reservation or NULL),
        Field("E", "Dependency", "DEPENDENCY", lambda row: row.dependency),
        Field("Q", "PriorityLong", "PRIORITY", lambda row: row.job.priority),
        Field("p", "Priority", "PRIORITY", lambda row: row.job.priority),
        Field("y", "Nice", "NICE", lambda row: -row.job.priority),
        Field(
            "M",
            "TimeUsed",
            "TIME",
            lambda row: values.format_brief_duration(row.elapsed_s),
            lambda row: row.elapsed_s,
        ),
        Field("l", "TimeLimit", "TIME_LIMIT", _limit, lambda row: row.limit_s),
        Field(
            "L",
            "TimeLeft",
            "TIME_LEFT",
            lambda row: _limit(row, row.elapsed_s),
            lambda row: row.limit_s - row.elapsed_s,
        ),
        _moment("V", "SubmitTime", "SUBMIT_TIME", lambda row: row.job.submitted_at),
        _moment("", "EligibleTime", "ELIGIBLE_TIME", lambda row: row.eligible_at),
        _moment("S", "StartTime", "START_TIME", lambda row: row.start),
        Field("e", "EndTime", "END_TIME", end),
        Field("o", "Command", "COMMAND", lambda row: row.command),
        Field("Z", "WorkDir", "WORK_DIR", lambda row: row.job.cwd),
        Field("", "STDOUT", "STDOUT", lambda row: row.path(row.job.output)),
        Field("", "STDERR", "STDERR", lambda row: row.path(row.job.error)),
    ]


def _format(options: Options, fields: list[Field[Record]]) -> Format[Record]:
    given = options.last("--format", "--Format", "--long")
    if given is None or given.option.name == "--long":
        usual = _STARTS if "--start" in options else _LONG if given else _USUAL
        return columns.short_format(fields, usual)
    return columns.given_format(fields, given)


def _rows(call: Call, options: Options, job_ids: list[str]) -> list[Record]:
    usual = frozenset({"PENDING"}) if "--start" in options else listing.UNFINISHED
    choice = listing.Choice(call.client, options, usual)
    jobs = listing.named_jobs(call.client, job_ids) if job_ids else choice.live_jobs()
    if len(job_ids) == 1 and not jobs:
        raise InvalidInput("Invalid job id specified. `squeue -t all` lists the jobs.")
    rows = choice.records(jobs, folds="--array" not in options)
    rows.sort(
        key=lambda row: (row.job.queue, STATE_CODES[row.state], -row.job.priority, _id_order(row))
    )
    return rows


def _run(call: Call, typed: Options, operands: list[str]) -> int:
    options = conventions.with_environment(typed, TABLE, _VARIABLES, call.warn)
    words = [given.value for given in options.all("--jobs")] + operands
    job_ids = [each for word in words for each in values.job_ids(word)]
    fields = _fields(converts="--noconvert" not in options)
    form, pause_s = _format(options, fields), options.read("--iterate", values.count)
    has_header = "--noheader" not in options
    while True:
        rows = _rows(call, options, job_ids)
        options.read("--sort", partial(columns.sort, fields, rows))
        if has_header and (pause_s or "--long" in options):
            print(time.asctime())
        form.print(rows, has_header=has_header)
        if not pause_s:
            return 0
        print(flush=True)
        time.sleep(pause_s)


SQUEUE = Command("[OPTION]...", "List jobs, by default everyone's unfinished ones.", TABLE, _run)
