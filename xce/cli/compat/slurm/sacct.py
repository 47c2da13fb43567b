"""`sacct`: lists jobs with what they used, from the history too."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, time
from functools import partial
from typing import NamedTuple

from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Option, Options, refused
from xce.cli.compat.slurm import columns, conventions, listing, site, values
from xce.cli.compat.slurm.job_table import CLUSTERS
from xce.cli.compat.slurm.records import Record
from xce.cli.compat.slurm.sacct_fields import Entry, Field, fields_for
from xce.client.blocking import Client
from xce.model.errors import InvalidInput, XceError
from xce.model.text import quoted

_USUAL = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
_BRIEF = "JobID,State,ExitCode"
_LONG = (
    "JobID,JobIDRaw,JobName,Partition,MaxRSS,TotalCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,"
    "ReqMem,ReqTRES,AllocTRES"
)

TABLE = [
    Option("--jobs -j", "ID,...", "Only these jobs, arrays or elements, of any user and time."),
    Option("--user -u --uid", "NAME,...", "These users', and not yours."),
    Option("--allusers -a", "", "Everyone's."),
    Option("--name", "NAME,...", "Only those with these names."),
    Option("--partition -r", "QUEUE,...", "Only in these queues."),
    Option("--account -A --accounts", "PROJECT,...", "Only of these projects."),
    Option("--wckey -W --wckeys", "TEXT,...", "Only with these wckeys."),
    Option("--nodelist -N", "HOSTS", "Only on these hosts."),
    Option("--states -s --state", "STATE,...", "Only those that are in these states now."),
    Option("--starttime -S", "TIME", "Only those that had not ended by then, or by midnight."),
    Option("--endtime -E", "TIME", "Only those that had been submitted by then."),
    Option("--allocations -X", "", "No rows for batch steps."),
    Option("--array", "", "A row for each waiting element too."),
    Option("--format -o --fields", "FIELD[%N],...", "Columns, with widths. %-N aligns left."),
    Option("--helpformat -e", "", "List the fields."),
    Option("--brief -b", "", "Fewer columns."),
    Option("--long -l", "", "More columns."),
    Option("--noheader -n", "", "No header."),
    Option("--parsable2 -P", "", "With | between the columns."),
    Option("--parsable -p", "", "And after the last."),
    Option("--delimiter", "TEXT", "In place of that |."),
    Option("--units", "K|M|G|T|P", "For sizes."),
    Option("--noconvert", "", "Claims in MiB."),
    Option("--allclusters -L --local --federation", "", "There is one cluster."),
    Option("--duplicates -D", "", "No id is used twice. A job's row tells of its last attempt."),
    CLUSTERS,
    *refused("use `xce usage`", "--truncate -T"),
    *refused("use `xce history --json`", "--json", "--yaml", "--verbose -v"),
    *refused(
        "XCE can't choose jobs by it",
        *("--qos -q NAME", "--gid -g --group GROUP", "--associations -x ID", "--nnodes -i N"),
        *("--ncpus -I N", "--timelimit-min -k LIMIT", "--timelimit-max -K LIMIT"),
        *("--constraints -C LABELS", "--reason -R REASON", "--flags -F FLAGS"),
    ),
    *refused(
        "XCE does not give it",
        "--batch-script -B",
        "--env-vars",
        "--completion -c",
        "--file -f FILE",
    ),
]


class _Column(NamedTuple):
    field: Field
    width: int  # Negative for one that is aligned left.

    def fitted(self, text: str) -> str:
        room = abs(self.width) or len(text)
        text = text if len(text) <= room else f"{text[: room - 1]}+"
        return text.ljust(room) if self.width < 0 else text.rjust(room)


def _columns(fields: list[Field], text: str) -> list[_Column]:
    if text.strip().lower() == "all":
        return [_Column(field, field.width) for field in fields]
    found = []
    for item in text.replace(",", " ").split():
        match = re.fullmatch(r"(\w+)(?:%(-?[0-9]{1,4}))?", item.lower())
        near = [each for each in fields if match and each.name.lower().startswith(match[1])]
        if not match or not near:
            raise InvalidInput(
                f"Invalid field requested: {quoted(item)}. `sacct --helpformat` lists the fields."
            )
        field = next((each for each in near if each.name.lower() == match[1]), near[0])
        found.append(_Column(field, int(match[2] or field.width)))
    return found


def _chosen_columns(options: Options, fields: list[Field]) -> list[_Column]:
    sets = {"--brief": _BRIEF, "--long": _LONG}
    texts = [sets.get(each.option.name, each.value) for each in options.all("--format", *sets)]
    default = conventions.from_environment(TABLE, {"SACCT_FORMAT": "--format"})
    return _columns(fields, ",".join(texts or [each.value for each in default]) or _USUAL)


def _unit(text: str) -> str:
    if text.upper() not in tuple("KMGTP"):
        raise InvalidInput(f"{quoted(text)} is not a unit. Use K, M, G, T or P.")
    return text.upper()


def _records(client: Client, options: Options, chosen: list[_Column]) -> list[Record]:
    now = datetime.now()
    moment: Callable[[str], datetime] = partial(values.moment, now=now, future=False)
    since, until = options.read("--starttime", moment), options.read("--endtime", moment)
    choice = listing.Choice(client, options, listing.EVERY_STATE)
    if "--jobs" in options:
        # No numbered step has a row. `7.batch` stands for its job.
        lists = (values.items(given.value) or [""] for given in options.all("--jobs"))
        named = (each for items in lists for each in items)
        words = [each.partition(".")[0] for each in named if not re.search(r"\.[0-9]+$", each)]
        jobs = listing.named_jobs(client, (each for word in words for each in values.job_ids(word)))
    else:
        if not choice.users and "--allusers" not in options:
            choice.keep_to_caller()
        since = since or datetime.combine(now, time())
        # In this order, a job that moves to the history meanwhile is seen in either or both.
        live = {job.id: job for job in choice.live_jobs()}
        past = client.history(since=since, limit=0, **choice.filters)
        if past.warning:
            raise XceError(f"The list would be incomplete: {past.warning}")
        jobs = list(({job.id: job for job in past.jobs} | live).values())

    def is_in_time(finished_at: datetime | None, submitted_at: datetime) -> bool:
        if since and finished_at and finished_at.timestamp() < since.timestamp():
            return False
        # `now` is by this host's clock, which must not hide a job that was just submitted.
        return until in (None, now) or submitted_at.timestamp() <= (until or now).timestamp()

    jobs = [job for job in jobs if is_in_time(job.finished_at, job.submitted_at)]
    jobs.sort(key=lambda job: (int(job.array_id or job.id), job.array_index or 0))
    records = choice.records(jobs, folds="--array" not in options)
    records = [each for each in records if is_in_time(each.job.finished_at, each.job.submitted_at)]
    if "--name" in options and [each.field.name for each in chosen] == ["JobIDRaw", "State"]:
        # Snakemake polls so, and follows an array by the row that has the array's own id.
        listed = {each.array_id for each in records}
        records += [Record(job) for job in jobs if job.array and job.id in listed]
    return records


def _entries(records: list[Record], has_steps: bool) -> Iterator[Entry]:
    for record in records:
        yield Entry(record, is_step=False)
        if has_steps and record.job.has_script and record.job.started_at:
            yield Entry(record, is_step=True)


def _lines(options: Options, chosen: list[_Column], entries: Iterator[Entry]) -> list[str]:
    rows: list[list[object]] = [[each.field.value(entry) for each in chosen] for entry in entries]
    titles: list[list[object]] = [[each.field.name for each in chosen]]
    titles *= "--noheader" not in options
    if style := options.last("--parsable", "--parsable2"):
        bar = options.text("--delimiter") or "|"
        end = bar if style.option.name == "--parsable" else ""
        # Another delimiter may well be part of a time or a list, as it is in Slurm.
        cell = partial(columns.cell, delimiter=bar if bar == "|" else "")
        return [bar.join(map(cell, row)) + end for row in titles + rows]
    titles = [[str(each.field.name)[: abs(each.width) or None] for each in chosen] for _ in titles]
    titles += [["-" * abs(each.width) for each in chosen] for _ in titles]
    return [
        "".join(
            f"{each.fitted(columns.cell(value))} " for each, value in zip(chosen, row, strict=True)
        )
        for row in titles + rows
    ]


def _run(call: Call, options: Options, operands: list[str]) -> int:
    conventions.expect_no_operands(operands)
    unit, converts = options.read("--units", _unit) or "", "--noconvert" not in options
    fields = fields_for(unit, converts, lambda: site.cluster_name(call.client))
    if "--helpformat" in options:
        columns.print_lines(sorted(field.name for field in fields))
        return 0
    chosen = _chosen_columns(options, fields)
    entries = _entries(_records(call.client, options, chosen), "--allocations" not in options)
    columns.print_lines(_lines(options, chosen, entries))
    return 0


SACCT = Command("[OPTION]...", "List jobs and their use, by default yours of today.", TABLE, _run)
