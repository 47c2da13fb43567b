"""Turns LSF's slots, limits and resource strings into tasks and what each of them claims.

LSF's amounts are for the job or for each host, and XCE's are for each task.
"""

import os
import re
from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple

from xce.cli.compat.call import Call
from xce.cli.compat.lookup import whole_host_cpus
from xce.cli.compat.lsf import values
from xce.cli.compat.lsf.selection import hosts_named
from xce.cli.compat.options import Options
from xce.client.values import parse_whole
from xce.model import limits
from xce.model.dialect_names import EXCLUSIVE_LABEL
from xce.model.errors import InvalidInput
from xce.model.requirement_text import parse_requirement
from xce.model.requirements import Span
from xce.model.text import quoted

_SIZE = r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:\s*[KMGTPE]i?B?\b)?)"
_RUSAGE = re.compile(r"(?i)\brusage\s*\[[^\]]*\]")
_RESERVED_SIZE = re.compile(rf"(?i)\b(mem|swp|swap|tmp)\s*=\s*{_SIZE}(?:\s*/\s*(task|job|host)\b)?")
_RESERVED_GPUS = re.compile(r"(?i)\bngpus_(?:physical|excl_p|shared)\s*=\s*([0-9]+)(?:\.0*)?")
_COMPARED_SIZE = re.compile(
    r"(?i)(\b(?:max)?(?:mem|swp|swap|tmp)\s*[<>=!]=?\s*)([0-9]+\.?[0-9]*)(?![\w.]|\s+[KMGT]B?\b)"
)
_PLACEMENT_HINT = re.compile(r"(?i)\b(affinity|cu)\s*\[[^\]]*\]")
_GPU_HINTS = ("mode", "j_exclusive", "aff", "block", "gpack")
_SNAKEMAKE_NAME = re.compile(r"Snakemake_.*___\([0-9a-f-]{36}\)")


class Layout(NamedTuple):
    least_tasks: int = 1
    most_tasks: int = 1
    cpus: float = 1  # This and the next are for each task.
    gpus: int = 0
    tasks_per_host: int = 0  # Zero if the scheduler is free to choose.
    require: str = ""
    labels: dict[str, str] | None = None


def demands(call: Call, options: Options, queue: str | None) -> dict[str, Any]:
    """The keywords of `Client.submit` for -n, -nnodes, -x, -gpu, -M, -R and -m."""
    unit = values.site_unit(call)
    text = requirement_text(options, call.warn)
    layout = _layout(call, options, queue, span_in(text), text)
    warn_of_guesses(layout, text, "-M" in options, call.warn)
    scale = layout.least_tasks if _reserves_per_slot(options) else 1
    job: dict[str, Any] = {
        "tasks": (layout.least_tasks, layout.most_tasks),
        "cpus": layout.cpus,
        "gpus": layout.gpus or None,
        "labels": layout.labels,
        "require": f"{translated(text, layout, unit, scale)} {layout.require}".strip() or None,
        "constraints": options.read("-m", lambda hosts: _hosts(call, hosts)),
    }
    if limit := options.read("-M", lambda limit: values.memory_limit(limit, unit)):
        job["mem"] = f"{ceil(limit / layout.least_tasks)}B"
    if layout == Layout():  # Which leaves these to the script's #XCE lines.
        del job["tasks"], job["cpus"]
    return job


def span_in(text: str) -> Span:
    return parse_requirement(translated(text, Layout(), "M")).span or Span()


def gpus_in(text: str) -> int:
    """On each host."""
    counts = set(map(int, _RESERVED_GPUS.findall(" ".join(_RUSAGE.findall(text)))))
    if len(counts) > 1:
        raise InvalidInput("-R: Alternatives can't differ in their GPUs. Give one number.")
    return counts.pop() if counts else 0


def warn_of_guesses(
    layout: Layout, text: str, has_limit: bool, warn: Callable[[str], None]
) -> None:
    scopes = {
        found[2].lower() for each in _RUSAGE.findall(text) for found in _RESERVED_SIZE.findall(each)
    }
    if layout.least_tasks < layout.most_tasks and (has_limit or scopes & {"", "job"}):
        warn("memory is shared among the fewest slots of -n, so with more the job gets more.")
    is_spread = layout.most_tasks > 1 and not (layout.tasks_per_host or span_in(text).one_host)
    if "host" in scopes and is_spread:
        warn("/host in -R is taken for the whole job. Give span[ptile=N] to say what a host gets.")


def _reserves_per_slot(options: Options) -> bool:
    """Snakemake divides a rule's memory by its threads, unless a variable tells it not to.

    `env.sh` can't set that, since Snakemake then crashes on every rule that names no memory.
    """
    is_told = os.environ.get("SNAKEMAKE_LSF_MEMFMT", "").lower() == "perjob"
    return not is_told and bool(_SNAKEMAKE_NAME.fullmatch(options.text("-J") or ""))


def requirement_text(options: Options, warn: Callable[[str], None]) -> str:
    """As for other options, those of the command line replace the script's."""
    given = options.all("-R")
    texts = []
    for each in [each for each in given if not each.where] or given:
        for hint in _PLACEMENT_HINT.findall(each.value):
            warn(f"{hint}[...] in {each.label} is ignored: XCE binds no CPUs and knows no racks.")
        texts.append(_PLACEMENT_HINT.sub("", each.value).strip())
        with each.blamed():
            parse_requirement(translated(texts[-1], Layout(), "M"))
    return " ".join(texts)


def translated(text: str, layout: Layout, unit: str | None, scale: int = 1) -> str:
    """With every size in units, and for one task. `scale` multiplies those that are reserved."""

    def share(found: re.Match[str]) -> str:
        among = {"task": 1, "host": layout.tasks_per_host}.get((found[3] or "").lower())
        amount = values.size(found[2], unit or "M") * scale / (among or layout.least_tasks)
        return f"{found[1]}={f'{amount / limits.MIB:.3f}'.rstrip('0').rstrip('.')}M"

    def reserved(section: re.Match[str]) -> str:
        return _RESERVED_GPUS.sub(f"gpu={layout.gpus}", _RESERVED_SIZE.sub(share, section[0]))

    text = _RUSAGE.sub(reserved, text)
    return text if unit in (None, "M") else _COMPARED_SIZE.sub(rf"\1\g<2>{unit}", text)


def _layout(call: Call, options: Options, queue: str | None, span: Span, text: str) -> Layout:
    least, most = options.read("-n", values.slot_range) or (1, 1)
    gpus, are_per_task = options.read("-gpu", lambda spec: _gpus(spec, call.warn)) or (
        gpus_in(text),
        False,
    )
    per_host = min(most, span.tasks_per_host)
    hosts = options.read("-nnodes", lambda count: parse_whole(count, "It", 1, limits.TASKS))
    if not (hosts or "-x" in options or (gpus and not are_per_task and most > 1)):
        return Layout(least, most, 1, gpus, per_host)
    # From here on, what each host gets must be known before the job is placed.
    if least < most:
        call.warn(f"with -x, -nnodes or GPUs on each host, -n gives {least} slots and no more.")
    per_host = min(least, per_host) if "-n" in options or not hosts else span.tasks_per_host
    if hosts:
        per_host = per_host or ceil(least / hosts)
        if hosts * per_host < least:
            raise InvalidInput(f"{hosts} hosts of {per_host} slots are fewer than -n. Raise ptile.")
    elif span.one_host:
        per_host = least
    cpus = 0
    # PSI/J gives every job both -nnodes and -n, and means only that many slots.
    if "-x" in options or (hosts and "-n" not in options):
        cpus = whole_host_cpus(call.client, queue, hosts or 1, per_host)
        is_all = hosts and "-n" not in options and not span.tasks_per_host
        per_host = cpus if is_all else per_host or min(least, cpus)
    per_host = per_host or least
    hosts = hosts or ceil(least / per_host)
    host_gpus = gpus * per_host if are_per_task else gpus
    # GPUs can't be shared out among the slots, so one task may have to stand for all of a host's.
    tasks_per_host = 1 if host_gpus % per_host else per_host
    return Layout(
        hosts * tasks_per_host,
        hosts * tasks_per_host,
        (cpus or per_host) * 1000 // tasks_per_host / 1000,
        host_gpus // tasks_per_host,
        tasks_per_host,
        f"span[ptile={tasks_per_host}]" + (f" select[ncpus=={cpus}]" if cpus else ""),
        {EXCLUSIVE_LABEL: str(per_host // tasks_per_host)} if cpus else None,
    )


def _gpus(spec: str, warn: Callable[[str], None]) -> tuple[int, bool]:
    """How many, and whether that is for each task and not for each host."""
    count, per = "1", "host"
    for part in () if spec.strip() == "-" else spec.split(":"):
        key, _, value = (each.strip().lower() for each in part.partition("="))
        if key == "num":
            count, _, per = value.partition("/")
        elif key in _GPU_HINTS or (key, value) == ("mps", "no"):
            warn(f"{key} in -gpu is ignored: a job always has its GPUs to itself.")
        else:
            raise InvalidInput(
                f"{quoted(key)} is not supported. Give num=N, and choose hosts by a label with -R."
            )
    if per not in ("", "host", "task"):
        raise InvalidInput(f"num is for each host or each task, and not {quoted(per)}.")
    return parse_whole(count, "num", 0, limits.GPUS), per == "task"


def _hosts(call: Call, text: str) -> str | None:
    words = text.split()
    names = [re.sub(r"\+[0-9]*$|!$", "", word) for word in words]
    if names != words:
        call.warn("the preferences in -m are ignored: use order[...] in -R.")
    if "others" in names or "all" in names:
        return None
    return "host=" + ",".join(each.name for each in hosts_named(call, names or [""]))
