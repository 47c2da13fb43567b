"""`bhist`."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import itemgetter

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lsf import job_fields, long_form, selection
from xce.cli.compat.lsf.bjobs import STATE_TABLE, states_of
from xce.cli.compat.lsf.conventions import FAILED
from xce.cli.compat.lsf.selection import EXITED, FINISHED, UNFINISHED
from xce.cli.compat.lsf.tables import Column, Table
from xce.cli.compat.options import Option, Options, refused
from xce.cli.render import print_notice
from xce.client.results import Job
from xce.client.values import parse_whole

# What stands for one of LSF's event files, of which -n says how many to read.
_JOBS_PER_FILE = 1000
_SPELLS = ("PEND", "PSUSP", "RUN", "USUSP", "SSUSP", "UNKWN", "TOTAL")
_SUMMARY = "Summary of time in seconds spent in various states"


def _bhist(call: Call, options: Options, words: list[str]) -> int:
    choice, named = selection.Choice(call, options), selection.named_jobs(call, words)
    usual = (*UNFINISHED, *FINISHED) if words else UNFINISHED
    states = states_of(options, () if "-e" in options else usual)
    states += [state for state in EXITED if "-e" in options and state not in states]
    found = filter(None, named.values()) if words else _matching(call, options, choice, states)
    jobs = choice.rows(found, states)
    code = FAILED if selection.report_missing(named) else 0
    if not jobs:
        print_notice("No matching job found")
        return FAILED
    if options.last("-l", "-UF"):
        for place, job in enumerate(jobs):
            print(f"\n{long_form.SEPARATOR}\n" if place else "")
            _print_long(job, wraps="-UF" not in options)
        return code
    print(f"{_SUMMARY}:")
    columns = [
        Column("JOBID", 7),
        Column("USER", 7, cuts="end"),
        Column("JOB_NAME", 9, cuts="start"),
    ]
    columns += (Column(name, 7) for name in _SPELLS)
    rows = (
        {"JOBID": job_fields.number(job), "USER": job.user, "JOB_NAME": job_fields.name(job)}
        | _seconds(job)
        for job in jobs
    )
    fields = {column.field: itemgetter(column.field) for column in columns}
    Table(options, fields, columns).print_all("bhist", "JOBS", rows)
    return code


def _matching(
    call: Call, options: Options, choice: selection.Choice, states: list[str]
) -> list[Job]:
    jobs = {job.id: job for job in choice.matching(states)}
    if not set(states) <= set(UNFINISHED):
        files = options.read("-n", lambda text: parse_whole(text, "It", 0, 10**6))
        limit = _JOBS_PER_FILE * (1 if files is None else files)
        past = call.client.history(limit=limit, **choice.filters())
        if past.more:
            call.warn(f"only the latest {limit} finished jobs are shown. -n 0 shows all.")
        if past.warning:
            call.warn(past.warning)
        jobs = {job.id: job for job in past.jobs if selection.is_in(job, states)} | jobs
    return sorted(jobs.values(), key=lambda job: int(job.id))


def _seconds(job: Job) -> dict[str, int]:
    """XCE keeps no account of how long a host was silent, so that counts as running."""
    end = job.finished_at or datetime.now(UTC)
    spent: Counter[str] = Counter()
    is_by_hand = any(event.text == "suspended" for event in job.timeline)
    for attempt in job.attempts:
        passed = ((attempt.finished_at or end) - attempt.started_at).total_seconds()
        spent["RUN"] += round(passed - attempt.suspended_ms / 1000)
        spent["USUSP" if is_by_hand else "SSUSP"] += round(attempt.suspended_ms / 1000)
    held_since: datetime | None = None
    for event in job.timeline:
        if event.text == "held":
            held_since = held_since or event.at
        elif event.text == "released":
            spent["PSUSP"] += round((event.at - (held_since or job.submitted_at)).total_seconds())
            held_since = None
    if job.state == "held":
        spent["PSUSP"] += round((end - (held_since or job.submitted_at)).total_seconds())
    total = max(round((end - job.submitted_at).total_seconds()), spent.total())
    spent["PEND"], spent["TOTAL"] = total - spent.total(), total
    return {name: spent[name] for name in _SPELLS}


def _events(job: Job) -> Iterator[str]:
    starts = {f"attempt {attempt.number} started": attempt for attempt in job.attempts}
    for event in job.timeline[1:]:
        if attempt := starts.get(event.text.partition(" on ")[0]):
            yield long_form.start(job, attempt, "Dispatched to")
        elif not event.text.startswith("finished as"):
            who = f" by user <{event.user}>" if event.user else ""
            yield f"{long_form.stamp(event.at)}: {event.text[0].upper()}{event.text[1:]}{who};"


def _print_long(job: Job, *, wraps: bool) -> None:
    first = (long_form.heading(job, with_state=False), long_form.submission(job))
    for paragraph in (*first, *_events(job), *long_form.ending(job)):
        long_form.print_paragraph(paragraph, wraps=wraps)
    long_form.print_usage(job)
    print(f"\n{_SUMMARY} by  {long_form.stamp(job.finished_at or datetime.now(UTC))}")
    for cells in (_SPELLS, _seconds(job).values()):
        print(f"  {''.join(f'{cell:<9}' for cell in cells)}".rstrip())


BHIST = Command(
    "[OPTIONS] [ID]...",
    "Show what has happened to your unfinished jobs, or to those that are named.",
    (
        *STATE_TABLE,
        Option("-e", "", "Jobs that did not succeed."),
        *selection.FILTERS,
        Option("-n", "N", "Look at the latest N thousand finished jobs. 0 means all."),
        Option("-l", "", "Every event of each."),
        Option("-UF", "", "Likewise, with no line cut."),
        Option("-w", "", "Cut no column short."),
        *refused("use `xce history --since`", "-C TIMES", "-S TIMES", "-D TIMES", "-T TIMES"),
        *refused("use -l", "-b", "-t"),
        *refused("the history is in the controllers", "-f FILE"),
    ),
    _bhist,
)
