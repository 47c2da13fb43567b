"""The variables that a job gets from its submitter. Its worker adds those of its allocation."""

import os
import re

from xce.cli.compat.call import Call
from xce.cli.compat.options import Options
from xce.cli.compat.slurm import values
from xce.model.errors import InvalidInput

_AS_WRITTEN = {
    "--cpus-per-task": "SLURM_CPUS_PER_TASK",
    "--ntasks-per-node": "SLURM_NTASKS_PER_NODE",
    "--gpus": "SLURM_GPUS",
    "--gpus-per-node": "SLURM_GPUS_PER_NODE",
    "--gpus-per-task": "SLURM_GPUS_PER_TASK",
    "--cpus-per-gpu": "SLURM_CPUS_PER_GPU",
    "--ntasks-per-gpu": "SLURM_NTASKS_PER_GPU",
    "--dependency": "SLURM_JOB_DEPENDENCY",
}
MEMORY = {
    "--mem": "SLURM_MEM_PER_NODE",
    "--mem-per-cpu": "SLURM_MEM_PER_CPU",
    "--mem-per-gpu": "SLURM_MEM_PER_GPU",
}
_EXPORTED = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")


def of_options(options: Options) -> dict[str, str]:
    found = {name: (options.text(option) or "").strip() for option, name in _AS_WRITTEN.items()}
    if memory := options.last(*MEMORY):
        found[MEMORY[memory.option.name]] = str(options.read(memory.option.name, values.mebibytes))
    if "--open-mode" in options:
        found["SLURM_OPEN_MODE"] = "a" if appends(options) else "t"
    if "--overcommit" in options:
        found["SLURM_OVERCOMMIT"] = "1"
    return {name: value for name, value in found.items() if value}


def of_array(text: str) -> dict[str, str]:
    indexes = values.indexes(text)
    first, last = indexes[0], indexes[-1]
    step = indexes[1] - first if len(indexes) > 1 else 1
    is_regular = all(index == first + place * step for place, index in enumerate(indexes))
    found = {"COUNT": len(indexes), "MIN": first, "MAX": last, "STEP": step if is_regular else 1}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in found.items()}


def appends(options: Options) -> bool:
    def read(text: str) -> bool:
        if not text or not any(each.startswith(text.lower()) for each in ("append", "truncate")):
            raise InvalidInput("Write append or truncate.")
        return text[0] in "aA"

    return bool(options.read("--open-mode", read))


def exported(call: Call, options: Options) -> tuple[dict[str, str], bool]:
    """The variables that --export names, and whether all others stay behind."""
    text = options.text("--export") or "ALL"
    words = [word.strip() for word in _EXPORTED.findall(text)]
    is_clean = "ALL" not in map(str.upper, words)
    found = call.bare_environment() if is_clean else {}
    for word in words:
        name, equals, value = word.partition("=")
        if equals:
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            found[name] = value[1:-1] if is_quoted else value
        elif name in os.environ:
            found[name] = os.environ[name]
        elif name.upper() not in ("ALL", "NONE", "NIL"):
            call.warn(f"--export: ${name} is not set here, so the job does not get it.")
    return found, is_clean
