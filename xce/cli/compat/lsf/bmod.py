"""`bmod`."""

import re
from math import ceil
from typing import Any

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lsf import selection, values
from xce.cli.compat.lsf.bsub import PLAIN, plain_keywords
from xce.cli.compat.lsf.conventions import FAILED
from xce.cli.compat.lsf.demands import (
    Layout,
    gpus_in,
    requirement_text,
    span_in,
    translated,
    warn_of_guesses,
)
from xce.cli.compat.lsf.selection import lsf_id
from xce.cli.compat.lsf.submit_options import TABLE
from xce.cli.compat.options import Fate, Option, Options
from xce.cli.render import print_notice
from xce.client.results import Job
from xce.model.dialect_names import EXCLUSIVE_LABEL
from xce.model.errors import InvalidInput, Refused

# By bsub's option: what it changes, and the value that stands for none.
_CHANGEABLE: dict[str, tuple[str, object]] = {
    "-J": ("name", ""),
    "-Jd": ("description", ""),
    "-q": ("queue", ""),
    "-P": ("project", ""),
    "-g": ("set", ""),
    "-sp": ("priority", 0),
    "-n": ("tasks", 1),
    "-R": ("require", ""),
    "-M": ("mem", 0),
    "-W": ("time", 0),
    "-w": ("after", ""),
    "-b": ("begin", ""),
}


def _bmod(call: Call, options: Options, words: list[str]) -> int:
    if not words:
        raise InvalidInput("Give a job's id.")
    for name in _CHANGEABLE:
        if name in options and f"{name}n" in options:
            raise InvalidInput(f"{name}n undoes {name}. Give one of them.")
    changes = plain_keywords(call, options, PLAIN)
    changes["queue"] = options.text("-q")
    if (text := options.text("-J")) is not None:
        if cap := re.fullmatch(r"\s*%([0-9]+)\s*", text):
            changes["array_cap"] = cap[1]
        elif values.name_and_array(text)[1]:
            raise InvalidInput("-J: An array's indexes can't be changed. Give a name, or %N.")
        else:
            changes["name"] = text
    for option, (keyword, nothing) in _CHANGEABLE.items():
        if f"{option}n" in options:
            changes[keyword] = nothing
    code = 0
    for job_id, job in selection.named_jobs(call, words).items():
        try:
            if job is None:
                raise InvalidInput("No matching job found")
            call.client.modify(job, **changes | _demands(call, options, job))
        except (Refused, InvalidInput) as error:
            print_notice(f"Job <{lsf_id(job_id)}>: {str(error).rstrip('.')}. Job not modified.")
            code = FAILED
        else:
            print(f"Parameters of job <{lsf_id(job_id)}> are being changed")
    return code


def _demands(call: Call, options: Options, job: Job) -> dict[str, Any]:
    """What the whole job has is shared out again if its tasks change."""
    changes: dict[str, Any] = {}
    slots = (1, 1) if "-nn" in options else options.read("-n", values.slot_range)
    is_fitted = job.cpus != 1 or EXCLUSIVE_LABEL in job.labels or (job.gpus and job.max_tasks > 1)
    if is_fitted and (slots or options.last("-R", "-Rn")):
        raise InvalidInput("Its slots were fitted to its hosts or its GPUs. Submit it anew")
    tasks, most = slots or (job.min_tasks, job.max_tasks)
    unit, text = values.site_unit(call), requirement_text(options, call.warn)
    if gpus_in(text):
        raise InvalidInput("Its GPUs can't be changed. Submit it anew")
    layout = Layout(tasks, most, tasks_per_host=min(most, span_in(text).tasks_per_host))
    warn_of_guesses(layout, text, "-M" in options, call.warn)
    if slots:
        changes["tasks"] = slots
    if "-R" in options:
        changes["require"] = translated(text, layout, unit)
    elif slots and job.require and "-Rn" not in options:
        changes["require"] = translated(job.require, layout, "M", scale=job.min_tasks)
    limit = options.read("-M", lambda size: values.memory_limit(size, unit))
    if limit or (slots and job.mem and "-Mn" not in options):
        changes["mem"] = f"{ceil((limit or job.mem * job.min_tasks) / tasks)}B"
    return changes


def _as_change(option: Option) -> Option:
    if option.name in _CHANGEABLE or option.fate is not Fate.HONOURED:
        return option
    return option._replace(meaning="it can't be changed; submit the job anew", fate=Fate.REFUSED)


BMOD = Command(
    "OPTIONS ID...",
    "Change jobs. -J %N changes how many of an array's elements run at once.\n"
    "With -n, a job keeps the memory that it has in all.",
    (
        *map(_as_change, TABLE),
        *(Option(f"{name}n", "", f"Undo {name}.") for name in _CHANGEABLE),
    ),
    _bmod,
)
