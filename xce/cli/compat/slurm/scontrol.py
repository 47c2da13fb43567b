"""`scontrol`: shows jobs, nodes and partitions, and holds, releases or changes jobs."""

import os
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Option, Options, ignored, refused
from xce.cli.compat.slurm import columns, descriptions, listing, nodes, site, values
from xce.cli.compat.slurm.descriptions import Lines
from xce.cli.compat.slurm.job_table import CLUSTERS
from xce.client.blocking import Client
from xce.model import hostlists, limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted

Value = TypeVar("Value")

TABLE = [
    Option("--oneliner -o", "", "Show each job, node or partition on one line."),
    Option("--all -a --hide --local --federation", "", "No queue is hidden or remote."),
    Option("--quiet -Q", "", "Only errors are told, as always."),
    CLUSTERS,
    *ignored("`xce show` has the details", "--details -d", "--verbose -v"),
    *refused("use `xce show --json`", "--json", "--yaml"),
]
_SUMMARY = """\
show job|node|partition [NAME]      show hostnames|hostlist|hostlistsorted [HOSTS]
show config                         ping
hold|release|suspend|resume|requeue|requeuehold ID,...
update JobId=ID KEY=VALUE...        with TimeLimit, JobName, Comment, Partition, Account,
                                    Dependency, StartTime, Nice or ArrayTaskThrottle"""


def _choose(word: str, choices: Mapping[str, Value], what: str) -> Value:
    """By its start, in any case."""
    plain = word.lower()
    near = [plain] if plain in choices else [name for name in choices if name.startswith(plain)]
    if not word or len({id(choices[name]) for name in near}) != 1:
        raise InvalidInput(f"{quoted(word)} is not supported as {what}. Use: {', '.join(choices)}.")
    return choices[near[0]]


def _blocks(options: Options, blocks: list[Lines]) -> list[str]:
    found = []
    for block in blocks:
        lines = [
            " ".join(f"{key}={columns.cell(value)}" for key, value in pairs.items())
            for pairs in block
            if pairs
        ]
        found.append(" ".join(lines) if "--oneliner" in options else "\n   ".join(lines) + "\n")
    return found


def _show_jobs(call: Call, options: Options, name: str) -> list[str]:
    choice = listing.Choice(call.client, Options([]), listing.EVERY_STATE)
    jobs = listing.named_jobs(call.client, values.job_ids(name)) if name else choice.live_jobs()
    if name and not jobs:
        raise InvalidInput("Invalid job id specified. `squeue -t all` lists the jobs.")
    blocks = list(map(descriptions.of_job, choice.records(jobs, folds=True)))
    return _blocks(options, blocks) or ["No jobs in the system"]


def _show_nodes(call: Call, options: Options, name: str) -> list[str]:
    hosts, partitions = nodes.survey(call.client)
    known = {each.worker.name: each for each in hosts}
    names = hostlists.expand(name) or list(known)
    if missing := [each for each in names if each not in known]:
        raise InvalidInput(f"Node {quoted(missing[0])} not found. `sinfo -N` lists the nodes.")
    return _blocks(options, [descriptions.of_node(known[each], partitions) for each in names])


def _show_partitions(call: Call, options: Options, name: str) -> list[str]:
    found = [each for each in nodes.survey(call.client)[1] if name in ("", each.queue.name)]
    if not found:
        raise InvalidInput(f"Partition {quoted(name)} not found. `sinfo` lists the partitions.")
    return _blocks(options, list(map(descriptions.of_partition, found)))


def _show_config(call: Call, options: Options, name: str) -> list[str]:
    pairs = descriptions.of_cluster(call.client).items()
    title = f"Configuration data as of {values.format_moment(datetime.now())}"
    return [title, *(f"{key:23} = {columns.cell(value)}" for key, value in pairs)]


def _hosts(text: str) -> list[str]:
    text = text or os.environ.get("SLURM_JOB_NODELIST") or os.environ.get("SLURM_NODELIST", "")
    if not text:
        raise InvalidInput("The host list is empty. Give one, or run this inside a job.")
    return list(map(columns.cell, site.hosts_in(text)))


_SUBJECTS: dict[str, Callable[[Call, Options, str], list[str]]] = {
    **dict.fromkeys(("jobs", "jobid"), _show_jobs),
    **dict.fromkeys(("nodes", "nodename"), _show_nodes),
    **dict.fromkeys(("partitions", "partitionname"), _show_partitions),
    "configuration": _show_config,
    "hostnames": lambda _call, _options, text: _hosts(text),
    "hostlist": lambda _call, _options, text: [hostlists.compress(_hosts(text))],
    "hostlistsorted": lambda _call, _options, text: [
        hostlists.compress(sorted(_hosts(text), key=nodes.name_order))
    ],
}


def _show(call: Call, options: Options, words: list[str]) -> None:
    subject, *names = [*words[0].split("=", 1), *words[1:]] if words else [""]
    show = _choose(subject, _SUBJECTS, "something to show")
    if names and not values.items(",".join(names)):
        raise InvalidInput(f"The name after {quoted(subject)} is empty. Give one, or leave it out.")
    columns.print_lines(show(call, options, ",".join(names)))


def _job_ids(words: list[str]) -> list[str]:
    return values.job_ids(
        ",".join(word.lower().removeprefix("jobid=").removeprefix("job=") for word in words)
    )


def _switch(wanted: str, call: Call, options: Options, words: list[str]) -> None:
    """As in Slurm, it is no error to hold or release a job that already is so."""
    client, job_ids = call.client, _job_ids(words)
    settled = ("held",) if wanted == "hold" else ("pending", "running", "suspended", "unknown")
    found = {job.id: job for job in listing.named_jobs(client, job_ids)}

    def is_settled(job_id: str) -> bool:
        job = found.get(job_id)
        if job is None or job.counts is None:
            return job is not None and job.state in settled
        return not job.finished and not job.counts["pending" if wanted == "hold" else "held"]

    act = client.hold if wanted == "hold" else client.release
    act(*(each for each in job_ids if not is_settled(each)))


def _act(method: str, call: Call, options: Options, words: list[str], **more: bool) -> None:
    getattr(call.client, method)(*_job_ids(words), **more)


def _required(text: str) -> str:
    if not text.strip():
        raise InvalidInput("A job's name or partition can't be empty. Give it a value.")
    return text


def _time_limit(client: Client, job_id: str, text: str) -> int:
    change_s = 60 * values.minutes(text.lstrip("+-"))
    if text[:1] not in ("+", "-"):
        return change_s
    limit_s = (client.show(job_id).time_limit_ms or 0) // 1000
    if not limit_s or (text[0] == "-" and change_s >= limit_s):
        raise InvalidInput(f"Its time limit can't change by {quoted(text)}. Give a whole limit.")
    return limit_s + (change_s if text[0] == "+" else -change_s)


def _dependency(client: Client, job_id: str, text: str) -> str:
    from xce.cli.compat.slurm.submission import after

    return after(client, None, client.show(job_id).array, text)


def _update(call: Call, options: Options, words: list[str]) -> None:
    if words[:1] and words[0].lower() in ("job", "jobid"):
        words = [f"jobid={''.join(words[1:2])}", *words[2:]]
    pairs = {key.lower(): value for key, _, value in (word.partition("=") for word in words)}
    if (named := pairs.pop("jobid", None) or pairs.pop("job", None)) is None:
        raise InvalidInput("Only jobs can be updated: give JobId=ID. For nodes, see `xce host`.")
    if bare := [word for word in words if "=" not in word]:
        raise InvalidInput(f"{quoted(bare[0])} has no value. Write KEY=VALUE, with no spaces.")
    client = call.client
    for job_id in values.job_ids(named):
        keys: dict[str, tuple[str, Callable[[str], Any]]] = {
            "timelimit": ("time", partial(_time_limit, client, job_id)),
            **dict.fromkeys(("jobname", "name"), ("name", _required)),
            "comment": ("description", str),
            "partition": ("queue", _required),
            "account": ("project", str),
            "dependency": ("after", partial(_dependency, client, job_id)),
            "starttime": ("begin", partial(values.moment, now=datetime.now(), future=True)),
            "nice": ("priority", lambda text: -values.count(text, -limits.PRIORITY)),
            "arraytaskthrottle": ("array_cap", partial(values.count, least=0)),
        }
        readers = [(_choose(key, keys, "a key to update"), text) for key, text in pairs.items()]
        client.modify(job_id, **{keyword: read(text) for (keyword, read), text in readers})


def _ping(call: Call, options: Options, words: list[str]) -> None:
    call.client.whoami()  # It waits for a primary.
    status = call.client.status()
    for each in sorted(status.controllers, key=lambda each: each.name != status.primary):
        role = "primary" if each.name == status.primary else "backup"
        health = "UP" if each.reachable else "DOWN"
        print(f"Slurmctld({role}) at {columns.cell(each.name)} is {health}")


_VERBS: dict[str, Callable[[Call, Options, list[str]], None]] = {
    "show": _show,
    **dict.fromkeys(("hold", "uhold"), partial(_switch, "hold")),
    "release": partial(_switch, "release"),
    "requeue": partial(_act, "requeue"),
    "requeuehold": partial(_act, "requeue", hold=True),
    "suspend": partial(_act, "suspend"),
    "resume": partial(_act, "resume"),
    "update": _update,
    "ping": _ping,
}


def _run(call: Call, options: Options, operands: list[str]) -> int:
    verb = _choose(operands[0] if operands else "", _VERBS, "a command")
    if "--clusters" in options:
        site.check_cluster(call.client, options)
    verb(call, options, operands[1:])
    return 0


SCONTROL = Command("[OPTION]... COMMAND", _SUMMARY, TABLE, _run)
