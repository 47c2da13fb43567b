"""The keywords of `submit` that the options of `sbatch` or `srun` stand for."""

import os
import re
from datetime import datetime
from functools import partial
from typing import Any

from xce.cli.compat import lookup
from xce.cli.compat.call import Call
from xce.cli.compat.options import Options
from xce.cli.compat.slurm import dependencies, job_variables, site, values
from xce.cli.compat.slurm.job_table import warn_unless
from xce.cli.compat.slurm.shape import Wishes, amounts
from xce.client import inheritance
from xce.client.blocking import Client
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.signals import parse_signal
from xce.model.text import quoted

_DEFAULT_NICE = 100
_DEFAULT_LEAD_S = 60
_HOSTS_IN_A_CONSTRAINT = 64
_FEATURE = re.compile(r"[^\s&|,()]+")
_NAME = r"[A-Za-z_][\w.-]*"


def job_keywords(call: Call, options: Options, default_name: str) -> dict[str, Any]:
    """All but what it runs, and its streams."""
    client = call.client
    site.check_cluster(client, options)
    warn_unless(call, options, "--distribution", {"block", "*"}, "ranks go to hosts in blocks")
    if "," in (options.text("--partition") or ""):
        raise InvalidInput("--partition: a job waits in one queue. Name only one.")
    if options.read("--exclusive", _sharing):
        call.warn("--exclusive: its value is ignored, and the job shares its hosts with nobody.")
    name = options.text("--job-name") or default_name
    array, hosts = options.text("--array"), site.named_hosts(options)
    wishes = Wishes(client, options, hosts)
    shape = wishes.shape()
    _warn_of_conflicts(call, options, wishes)
    limit_s = 60 * (options.read("--time", values.minutes) or 0)
    licences = {each: number for each, _, number in options.read("--licenses", amounts) or ()}
    wckey = options.text("--wckey")
    variables, is_clean = job_variables.exported(call, options)
    return shape.keywords | {
        "dialect": "slurm",
        "name": name,
        "queue": options.text("--partition") or None,
        "project": options.text("--account") or None,
        "description": options.text("--comment"),
        "labels": shape.labels | ({"wckey": wckey} if wckey else {}),
        "resources": shape.resources | licences or None,
        "require": [*shape.require, *_selections(options, wishes.gpu_types)] or None,
        "constraints": _host_constraints(hosts, options.read("--exclude", site.hosts_in) or []),
        "reservation": options.text("--reservation") or None,
        "time": limit_s or None,
        "warn": _warning(call, options, limit_s),
        "begin": options.read("--begin", partial(values.moment, now=datetime.now(), future=True)),
        "after": options.read("--dependency", partial(after, client, name, array)) or None,
        "hold": "--hold" in options or None,
        "priority": _priority(options),
        "cwd": options.text("--chdir") or None,
        "env": variables | _variables(client, options, wishes),
        "clean_env": is_clean or None,
    }


def _sharing(text: str) -> str:
    """With whom Slurm would still share the hosts."""
    if text.lower() not in ("", "user", "mcs", "topo"):
        raise InvalidInput(f"{quoted(text)} will not do. Write it without a value.")
    return text


def _warn_of_conflicts(call: Call, options: Options, wishes: Wishes) -> None:
    if wishes.nodes and 0 < wishes.tasks < wishes.nodes[0]:
        call.warn(f"--nodes is lowered to {wishes.tasks}, since each node needs a task.")
    if last := options.last(*job_variables.MEMORY):
        for given in options.all(*job_variables.MEMORY):
            # The command line is meant to replace what a script says.
            if given.option != last.option and bool(given.where) == bool(last.where):
                call.warn(f"{given.label} is ignored: {last.label} takes its place.")


def _variables(client: Client, options: Options, wishes: Wishes) -> dict[str, str]:
    found = job_variables.of_options(options) | {
        "SLURM_CLUSTER_NAME": site.cluster_name(client),
        "SLURM_SUBMIT_DIR": os.fsdecode(inheritance.directory(b"")),
        "SLURM_JOB_UID": str(os.getuid()),
        "SLURM_JOB_GID": str(os.getgid()),
    }
    nodes = wishes.nodes[0] if wishes.nodes else len(site.named_hosts(options)) or 1
    if tasks := wishes.tasks or wishes.node_tasks * nodes:
        found["SLURM_NTASKS"] = found["SLURM_NPROCS"] = str(tasks)
    if (export := options.text("--export")) and export.upper() != "ALL":
        found["SLURM_EXPORT_ENV"] = export
    return found


def after(client: Client, name: str | None, array: str | None, text: str) -> str:
    """`name` is that of a job that is about to be submitted. `array` has the job's indexes."""

    def namesakes() -> list[str]:
        if name is None:
            raise InvalidInput("Only a new job can be a singleton. Name the jobs, with afterany.")
        return [job.id for job in client.jobs(user=client.whoami().user) if job.name == name]

    condition = dependencies.condition(text, namesakes)
    # XCE pairs elements by their position, and Slurm by their index.
    for job in lookup.find_jobs(client, dependencies.partners(condition)).values():
        if not (array and job.array and [*values.indexes(job.array)] == [*values.indexes(array)]):
            its, own = (quoted(each) if each else "none" for each in (job.array, array))
            raise InvalidInput(
                f"aftercorr pairs arrays with the same indexes, but job {job.id} has {its} and "
                f"this one {own}. Make them the same, or use afterok."
            )
    return condition


def _priority(options: Options) -> int | None:
    read = partial(values.count, least=-limits.PRIORITY)
    nice = options.read("--nice", lambda text: read(text) if text else _DEFAULT_NICE)
    return (options.read("--priority", read) or 0) - (nice or 0) or None


def _selections(options: Options, gpu_types: set[str]) -> list[str]:
    tests = [_features(kind) for kind in sorted(gpu_types)]
    tests.append(options.read("--constraint", _features) or "")
    if space := options.read("--tmp", values.mebibytes):
        tests.append(f"tmp>={space}")
    return [f"select[{test}]" for test in tests if test]


def _features(text: str) -> str:
    """A feature is a label of hosts, alone or as NAME=VALUE."""

    def test(match: re.Match[str]) -> str:
        if not (feature := re.fullmatch(rf"({_NAME})(?:=([\w.:+-]+))?", match[0])):
            raise InvalidInput(
                f"{quoted(match[0])} is not supported. Give hosts' labels, as NAME or NAME=VALUE, "
                "joined by & and |."
            )
        return f"{feature[1]}=='{feature[2]}'" if feature[2] else feature[1]

    return re.sub(r"\|+", " || ", re.sub(r"[&,]+", " && ", _FEATURE.sub(test, text.strip())))


def _host_constraints(named: list[str], excluded: list[str]) -> list[str] | None:
    found = [f"host={','.join(named)}"] if named else []
    for start in range(0, len(excluded), _HOSTS_IN_A_CONSTRAINT):
        found.append(f"host!={','.join(excluded[start : start + _HOSTS_IN_A_CONSTRAINT])}")
    return found or None


def _signal(text: str) -> tuple[str, int, int]:
    """The letters before it, its number, and how many seconds early it comes."""
    match = re.fullmatch(r"(?i)(?:([BR]{1,2}):)?(\w+)(?:@([0-9]{1,9}))?", text.strip())
    if not match:
        raise InvalidInput(f"{quoted(text)} will not do. Write it as in USR1@60 or B:USR1@60.")
    return (match[1] or "").upper(), parse_signal(match[2]), int(match[3] or _DEFAULT_LEAD_S)


def _warning(call: Call, options: Options, limit_s: float) -> str | None:
    if (wish := options.read("--signal", _signal)) is None:
        return None
    letters, number, lead_s = wish
    if "R" in letters:
        call.warn("--signal: R: is ignored, since no job may run into a reservation.")
    if not limit_s:
        queue = lookup.queue_named(lookup.settings_of(call.client), options.text("--partition"))
        limit_s = (queue.default_time_ms or queue.max_time_ms) / 1000
    if not limit_s:
        return None  # There is no end to warn of, in Slurm either.
    if lead_s >= limit_s:
        call.warn(
            f"--signal: {lead_s} s is not less than the time limit, so the signal comes halfway."
        )
    lead_ms = int(limit_s * 500) if lead_s >= limit_s else max(1, lead_s * 1000)
    return f"{'first' if 'B' in letters else 'tasks'}:{number}@{lead_ms}ms"
