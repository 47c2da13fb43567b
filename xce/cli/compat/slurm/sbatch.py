"""`sbatch`: submits a script."""

import os
import sys
from functools import partial
from typing import Any

from xce.cli.compat import lookup
from xce.cli.compat.call import Call, Command
from xce.cli.compat.directives import has_directives, read_directives
from xce.cli.compat.options import Option, Options, ignored, refused
from xce.cli.compat.slurm import conventions, job_variables, site
from xce.cli.compat.slurm.job_table import JOB_OPTIONS
from xce.cli.compat.slurm.records import COMMAND_LABEL
from xce.cli.compat.slurm.submission import job_keywords
from xce.client.blocking import Client
from xce.client.scripts import as_plain_text, read_source
from xce.model import limits
from xce.model.errors import InvalidInput, NoPrimary

TABLE = [
    Option("--wrap", "COMMAND", "Run this line of shell in place of a script."),
    Option("--array -a", "INDEXES", "One element for each index, as in 0-99:2%10."),
    Option("--parsable", "", "Print only the id."),
    Option("--wait -W", "", "Wait for the job, and exit with its code."),
    Option("--no-requeue", "", "Do not run it again when its host is lost, which is the default."),
    Option("--kill-on-invalid-dep", "yes", "Cancel it if its dependency can't hold, as always."),
    Option("--ignore-pbs", "", "Say nothing of #PBS and #BSUB lines, which are never read."),
    *JOB_OPTIONS,
    *ignored("only `scontrol requeue` or preemption runs a job again", "--requeue"),
    *ignored("a job starts when all its hosts are ready", "--wait-all-nodes 0|1"),
    *ignored("start the script with `#!/bin/bash -l`", "--get-user-env [=MODE]"),
    *refused("use --export", "--export-file FILE"),
    *refused("use --constraint", "--batch LABELS"),
    *refused("submit it with --hold, and ask `xce why`", "--test-only"),
]
_VARIABLES = {
    **{
        f"SBATCH_{name.upper().replace('-', '_')}": f"--{name}"
        for name in (
            *("account", "clusters", "constraint", "cpus-per-gpu", "distribution", "error"),
            *("exclusive", "export", "gpus", "gpus-per-node", "gpus-per-task", "gres", "input"),
            *("job-name", "mem-per-cpu", "mem-per-gpu", "no-requeue", "open-mode", "output"),
            *("overcommit", "partition", "qos", "requeue", "reservation", "signal", "wait"),
            *("wckey", "container", "hint", "gpu-bind", "mem-bind", "ignore-pbs"),
        )
    },
    "SBATCH_ARRAY_INX": "--array",
    "SBATCH_MEM_PER_NODE": "--mem",
    "SBATCH_TIMELIMIT": "--time",
    "SLURM_CLUSTERS": "--clusters",
}


def _script(wrapped: str | None, operands: list[str]) -> bytes:
    if wrapped is not None:
        if operands:
            raise InvalidInput("--wrap takes the place of a script. Quote all of its command.")
        return b"#!/bin/sh\n%b\n" % os.fsencode(wrapped)
    if operands[:1] == [":"]:
        raise InvalidInput("Heterogeneous jobs are not supported. Submit each part by itself.")
    if operands:
        with open(operands[0], "rb") as file:
            script = as_plain_text(read_source(file))
    else:
        script = as_plain_text(read_source(sys.stdin.buffer))
    if not script.strip():
        raise InvalidInput("The batch script is empty. Give a file, or --wrap and a command.")
    if not script.startswith(b"#!"):
        raise InvalidInput(
            "This is not a batch script, whose first line names its interpreter. "
            "Start it with #!/bin/bash, or run a program with --wrap."
        )
    return script


def _with_defaults(call: Call, typed: Options, script: bytes) -> Options:
    """The command line wins over the environment, and that over the script."""
    parse = partial(conventions.parse, table=TABLE, ends_at_operand=False)
    scripted = [] if "--wrap" in typed else read_directives(script, "SBATCH", parse, call.warn)
    defaults = Options([*scripted, *conventions.from_environment(TABLE, _VARIABLES)])
    if wrap := defaults.last("--wrap"):
        raise InvalidInput(
            f"{wrap.label} is for the command line. Write the command in the script."
        )
    defaults.judge(call.warn)
    options = Options([*defaults.given, *typed.given])
    for marker in () if "--ignore-pbs" in options or scripted else ("PBS", "BSUB"):
        if has_directives(script, marker):
            call.warn(f"#{marker} lines are ignored: give those options on #SBATCH lines.")
    return options


def _streams(options: Options) -> dict[str, Any]:
    def path(name: str) -> str | None:
        text = options.text(name)
        return os.devnull if text and text.lower() == "none" else text

    if path("--input") not in (None, os.devnull):
        raise InvalidInput("--input is not supported: write `exec < FILE` in the script.")
    output = path("--output") or ("slurm-%A_%a.out" if options.text("--array") else "slurm-%j.out")
    return {
        "output": output,
        "error": path("--error") or output,
        "overwrite": None if job_variables.appends(options) else "both",
    }


def _wait(client: Client, job_id: str) -> int:
    """An array's is its elements' highest. As in Slurm, an end by a signal is 1."""
    try:
        job = client.wait(job_id)
        failures = lookup.elements_of(client, job, ("failed", "cancelled", "lost"))
    except NoPrimary as error:
        advice = f"Job {job_id} may still run: see `squeue -j {job_id}`."
        raise NoPrimary(f"{error}\n{advice}", may_have_taken_effect=True) from None
    return max((1 if each.signal else each.exit_code or 1 for each in failures), default=0)


def _run(call: Call, typed: Options, operands: list[str]) -> int:
    script = _script(typed.text("--wrap"), operands)
    options = _with_defaults(call, typed, script)
    if (options.text("--kill-on-invalid-dep") or "yes").lower() != "yes":
        call.warn("--kill-on-invalid-dep is ignored: such a job is always cancelled.")
    name = os.path.basename(operands[0]) if operands else "wrap" if "--wrap" in typed else "sbatch"
    job = _streams(options) | job_keywords(call, options, name)
    if array := options.text("--array"):
        job["env"] |= options.read("--array", job_variables.of_array)
    # Scripts ask `scontrol show job` where they came from, since they run as a copy.
    path = os.path.abspath(operands[0]) if operands else ""
    if 0 < len(path) <= limits.LABEL_CHARACTERS and path.isprintable():
        job["labels"][COMMAND_LABEL] = path
    job_id = call.submit(script=script, command=operands[1:], array=array or None, **job)
    cluster = site.cluster_name(call.client) if "--clusters" in options else ""
    if "--parsable" in options:
        print(job_id + (cluster and f";{cluster}"), flush=True)
    elif "--quiet" not in options:
        print(f"Submitted batch job {job_id}" + (cluster and f" on cluster {cluster}"), flush=True)
    return _wait(call.client, job_id) if "--wait" in options else 0


SBATCH = Command(
    "[OPTION]... [SCRIPT [ARG]...]",
    "Submit a script, from a file or stdin. Its #SBATCH lines and $SBATCH_* give options too.",
    TABLE,
    _run,
    ends_at_operand=True,
)
