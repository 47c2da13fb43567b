"""`bjobs`."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lookup import elements_of
from xce.cli.compat.lsf import job_fields, long_form, selection
from xce.cli.compat.lsf.conventions import FAILED
from xce.cli.compat.lsf.selection import FINISHED, UNFINISHED, WAITING, lsf_id
from xce.cli.compat.lsf.tables import FORMAT_OPTIONS, Column, Table, print_records
from xce.cli.compat.options import Given, Option, Options, refused
from xce.cli.render import print_line, print_notice
from xce.client.results import Job

_USUAL = (
    Column("JOBID", 7),
    Column("USER", 7, cuts="end"),
    Column("STAT", 5),
    Column("QUEUE", 10, cuts="end"),
    Column("FROM_HOST", 11, cuts="end"),
    Column("EXEC_HOST", 11, cuts="end"),
    Column("JOB_NAME", 10, cuts="start"),
    Column("SUBMIT_TIME"),
)
_ARRAY_COUNTS = {
    "NJOBS": (*UNFINISHED, *FINISHED),
    "PEND": ("pending",),
    "DONE": ("succeeded",),
    "RUN": ("running", "unknown"),
    "EXIT": selection.EXITED,
    "SSUSP": ("suspended",),
    "USUSP": ("suspended",),
    "PSUSP": ("held",),
}
# By option: the states that it shows, and what is said if there is no such job.
STATE_OPTIONS = {
    "-a": ((*UNFINISHED, *FINISHED), "job"),
    "-d": (FINISHED, "recently finished job"),
    "-p": (WAITING, "pending job"),
    "-r": (("running", "unknown"), "running job"),
    "-s": (("suspended", "held"), "suspended job"),
}
STATE_TABLE = (
    Option("-a", "", "Also those that have finished lately."),
    Option("-d", "", "Only those."),
    Option("-p -p0 -p1 -p2 -p3", "", "Pending jobs, with the reason why each waits."),
    Option("-r", "", "Running jobs."),
    Option("-s", "", "Suspended jobs, with the reason."),
)


def states_of(options: Options, usual: Sequence[str]) -> list[str]:
    chosen = [STATE_OPTIONS[given.option.name][0] for given in options.all(*STATE_OPTIONS)]
    return list(dict.fromkeys(state for states in chosen or [tuple(usual)] for state in states))


def _bjobs(call: Call, options: Options, words: list[str]) -> int:
    if (text := os.environ.get("LSB_BJOBS_FORMAT")) and not options.last("-o", "-w", "-l", "-UF"):
        options.given.append(Given(FORMAT_OPTIONS[1], "$LSB_BJOBS_FORMAT", text))
    table = Table(options, job_fields.FIELDS, _USUAL, job_fields.ALIASES)
    choice = selection.Choice(call, options)
    named: dict[str, Job | None] = {}
    if words and words != ["0"]:
        states = states_of(options, (*UNFINISHED, *FINISHED))
        named = selection.named_jobs(call, words)
        jobs = [job for job in named.values() if job]
    else:
        states = states_of(options, UNFINISHED)
        jobs = choice.matching(states)
    # All is read before anything is printed, so that an outage never leaves half a list.
    if "-A" in options:
        jobs = [job for job in choice.admitted(jobs) if job.array]
    else:
        jobs = choice.rows(jobs, states)
    if table.is_json:
        missing = [lsf_id(job_id) for job_id, job in named.items() if job is None]
        errors = [{"JOBID": each, "ERROR": f"Job <{each}> is not found"} for each in missing]
        print_records("bjobs", "JOBS", [*(_record(table, job) for job in jobs), *errors])
        return 0
    if jobs and "-A" in options:
        _print_arrays(call, options, jobs)
    elif options.last("-l", "-UF"):
        _print_long(call, jobs, wraps="-UF" not in options)
    elif jobs:
        _print_rows(
            table, jobs, with_reasons=bool(options.last("-p", "-s")) and "-o" not in options
        )
    if selection.report_missing(named):
        return FAILED
    if not jobs:
        given = options.last(*STATE_OPTIONS)
        print_notice(
            f"No {STATE_OPTIONS[given.option.name][1] if given else 'unfinished job'} found"
        )
    return 0


def _record(table: Table[Job], job: Job) -> dict[str, str]:
    record = table.record(job)
    reasons = (record.get(f"{kind}_REASON") for kind in ("EXIT", "KILL", "SUSPEND"))
    if reason := next(filter(None, reasons), None):
        record["reason"] = reason  # PSI/J reads this key whenever one of those has a value.
    return record


def _print_rows(table: Table[Job], jobs: Sequence[Job], *, with_reasons: bool) -> None:
    table.print_header()
    for job in jobs:
        table.print_row(job)
        if with_reasons and job.state in (*WAITING, "suspended"):
            print_line(f" {job.reason};")


def _print_arrays(call: Call, options: Options, jobs: Sequence[Job]) -> None:
    # An array's counts don't tell who has suspended its elements.
    suspended = Counter(
        (job.id, job_fields.stat(each))
        for job in jobs
        for each in elements_of(call.client, job, ("suspended",))
    )

    def count(name: str, job: Job) -> int:
        if _ARRAY_COUNTS[name] == ("suspended",):
            return suspended[job.id, name]
        return sum((job.counts or {})[state] for state in _ARRAY_COUNTS[name])

    fields = job_fields.FIELDS | {name: partial(count, name) for name in _ARRAY_COUNTS}
    columns = (
        Column("JOBID", 8),
        Column("JOB_NAME", 11, "ARRAY_SPEC"),
        Column("USER", 7, "OWNER"),
        *(Column(name, -5) for name in _ARRAY_COUNTS),
    )
    Table(options, fields, columns, job_fields.ALIASES).print_all("bjobs", "JOBS", jobs)


def _print_long(call: Call, jobs: Sequence[Job], *, wraps: bool) -> None:
    # For one job, there is time to ask what keeps it from each host.
    is_one_waiting = len(jobs) == 1 and jobs[0].state == "pending"
    hosts = call.client.why(jobs[0].id).hosts if is_one_waiting else ()
    for place, job in enumerate(jobs):
        print(f"{long_form.SEPARATOR}\n" if place else "")
        paragraphs = [long_form.heading(job, with_state=True), long_form.submission(job)]
        if job.workers:
            paragraphs.append(long_form.start(job, job.attempts[-1], "Started on"))
        for paragraph in (*paragraphs, *long_form.ending(job)):
            long_form.print_paragraph(paragraph, wraps=wraps)
        if job.state in (*WAITING, "suspended", "unknown"):
            title = "PENDING" if job.state in WAITING else "SUSPENDING"
            print(" ITS HOST IS SILENT:" if job.state == "unknown" else f" {title} REASONS:")
            print_line(f" {job.reason};")
        for each in hosts:
            print_line(f" {each.text}: {each.count} host{'s' * (each.count > 1)};")
        long_form.print_usage(job)


BJOBS = Command(
    "[OPTIONS] [ID]...",
    "List your unfinished jobs, or those that are named.",
    (
        *STATE_TABLE,
        *selection.FILTERS,
        Option("-l", "", "All about each."),
        Option("-UF", "", "Likewise, with no line cut."),
        Option("-A", "", "Arrays, with how many of their elements are in each state."),
        Option("-X", "", "Name each host, as XCE always does."),
        *FORMAT_OPTIONS,
        *refused("choose the fields with -o", "-W", "-WF", "-WL", "-WP", "-sum", "-psum"),
        *refused("XCE has nothing like it", "-app NAME", "-sla NAME", "-G GROUP", "-x", "-aps"),
    ),
    _bjobs,
)
