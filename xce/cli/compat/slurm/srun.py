"""`srun`: runs tasks as a step of its job, or outside a job as a job of their own."""

import os
import sys
from typing import Any

from xce.cli.attendant import Attendant
from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Fate, Option, Options, ignored, refused
from xce.cli.compat.slurm import conventions, job_variables, placement, site, step_streams, values
from xce.cli.compat.slurm.job_table import JOB_OPTIONS, warn_unless
from xce.cli.compat.slurm.records import LAUNCHER_LABEL, Record
from xce.cli.compat.slurm.step_launcher import StepLauncher
from xce.cli.compat.slurm.submission import job_keywords
from xce.cli.feeder import has_input
from xce.cli.submit import undo_locale_coercion
from xce.client.operations import tasks
from xce.model import hostlists, slurm_layout
from xce.model.dialect_names import DIALECT_VARIABLES
from xce.model.errors import InvalidInput, NoPrimary
from xce.model.task_messages import TaskGroup
from xce.model.text import quoted

TABLE = [
    Option("--pty", "", "Outside a job: run the program once, with a terminal."),
    Option("--jobid", "ID", "Run in this job, from outside it."),
    Option("--label -l", "", "Put its task's rank before each line."),
    Option(
        "--unbuffered -u", "", "One task's output comes as it is written, and several's by lines."
    ),
    Option("--kill-on-bad-exit -K", "[=0|1]", "End all tasks when one fails."),
    Option("--overlap", "", "Use CPUs that other steps are using, and don't wait for them."),
    Option("--exact", "", "Keep only the CPUs that the tasks ask for from other steps, as always."),
    Option("--relative -r", "N", "Leave out the job's first N hosts."),
    Option("--mpi", "none", "There is no PMI: start MPI programs with mpirun."),
    Option("--cpu-bind --cpu_bind", "none|quiet", "Nothing is bound to CPUs."),
    Option("--wait -W", "0", "Wait for all tasks, as always."),
    *JOB_OPTIONS,
    *ignored(
        "it only tunes what Slurm does",
        *("--disable-status -X", "--quit-on-interrupt", "--threads -T N", "--slurmd-debug LEVEL"),
        *("--msg-timeout SECONDS", "--whole", "--preserve-env -E", "--accel-bind TYPE"),
    ),
    *refused(
        "run it in the command",
        "--prolog FILE",
        "--epilog FILE",
        "--task-prolog FILE",
        "--task-epilog FILE",
    ),
    *refused(
        "XCE has nothing like it",
        *("--multi-prog", "--bcast [=PATH]", "--het-group N", "--immediate -I [=SECONDS]"),
        *("--no-allocate -Z", "--resv-ports [=N]", "--x11 [=WHICH]", "--test-only"),
    ),
]
_OF_A_STEP = ("--label", "--output", "--error", "--input", "--open-mode", "--kill-on-bad-exit")
# All others that `sbatch` has too are for a job, whose memory and GPUs its steps share.
_ALSO_OF_A_STEP = {
    *("--ntasks", "--nodes", "--ntasks-per-node", "--cpus-per-task", "--exclusive", "--overcommit"),
    *("--nodelist", "--nodefile", "--exclude", "--time", "--chdir", "--export", "--distribution"),
    *("--clusters", "--quiet", *_OF_A_STEP),
}
_SIZE_VARIABLES = {"SLURM_NTASKS": "--ntasks", "SRUN_CPUS_PER_TASK": "--cpus-per-task"}
_STEP_VARIABLES = _SIZE_VARIABLES | {
    "SLURM_OPEN_MODE": "--open-mode",
    "SLURM_OVERCOMMIT": "--overcommit",
    "SLURM_OVERLAP": "--overlap",
    "SLURM_LABELIO": "--label",
    "SLURM_KILL_BAD_EXIT": "--kill-on-bad-exit",
    "SLURM_MPI_TYPE": "--mpi",
}
_JOB_VARIABLES = _SIZE_VARIABLES | {
    "SLURM_PARTITION": "--partition",
    "SLURM_ACCOUNT": "--account",
    "SLURM_TIMELIMIT": "--time",
    "SLURM_CONSTRAINT": "--constraint",
    "SLURM_RESERVATION": "--reservation",
}


def _layout_variables(counts: dict[str, int]) -> dict[str, str]:
    return {
        "SLURM_STEP_NODELIST": hostlists.compress(counts),
        "SLURM_STEP_NUM_NODES": str(len(counts)),
        "SLURM_STEP_NUM_TASKS": str(sum(counts.values())),
        "SLURM_STEP_TASKS_PER_NODE": slurm_layout.format_counts(counts.values()),
    }


def _switch(text: str) -> bool:
    """`-K=0` arrives with its sign."""
    if (plain := text.strip().removeprefix("=")) not in ("", "0", "1"):
        raise InvalidInput(f"{quoted(text)} will not do. Give 0 or 1.")
    return plain != "0"


def _one_job(text: str) -> str:
    job_id, *others = values.job_ids(text)
    if others:
        raise InvalidInput("A step runs in one job. Give only one id.")
    return job_id


def _run_step(call: Call, options: Options, job_id: str, command: list[str]) -> int:
    if "--pty" in options:
        raise InvalidInput("--pty is not supported inside a job. Run the program without srun.")
    honoured = {each.name for each in JOB_OPTIONS if each.fate is Fate.HONOURED}
    for given in options.all(*(honoured - _ALSO_OF_A_STEP)):
        call.warn(f"{given.label} is ignored: a step has what its job has.")
    warn_unless(call, options, "--distribution", {"block", "*"}, "ranks go to hosts in blocks")
    client, is_own = call.client, job_id == os.environ.get("XCE_JOB_ID")
    site.check_cluster(client, options)
    job = Record(client.show(job_id))
    if job.job.finished or not job.job.workers:
        raise InvalidInput(f"Job {job.id} is not running. Unset $SLURM_JOB_ID to start a new one.")
    step = placement.plan(job, options, call.warn)
    limit_s = 60 * (options.read("--time", values.minutes) or 0)
    undo_locale_coercion()
    variables, is_clean = job_variables.exported(call, options)
    # No job inherits them, but a step is part of this one.
    own = {
        name: value for name, value in os.environ.items() if os.fsencode(name) in DIALECT_VARIABLES
    }
    variables = own | variables | job_variables.of_options(options)

    with placement.claimed(
        job, step, call.warn, overlaps="--overlap" in options or not is_own
    ) as counts:
        start = tasks.start(
            client,
            step_streams.redirected(call, options, job, counts, command),
            job_id=None if is_own else job_id,
            env=variables | _layout_variables(counts),
            cwd=options.text("--chdir"),
            groups=[TaskGroup(*each) for each in counts.items()],
            clean_env=is_clean,
        )
        kills = bool(options.read("--kill-on-bad-exit", _switch))
        launcher = StepLauncher(client, client._run(start), label="--label" in options, kills=kills)
        return launcher.run(limit_s)


def _job(call: Call, options: Options, command: list[str]) -> dict[str, Any]:
    """One task is the job's own process. For more, that process is another `srun`."""
    job = job_keywords(call, options, os.path.basename(command[0]))
    slots = job["tasks"] if isinstance(job["tasks"], int) else job["tasks"][1]
    is_single = slots == 1 and job["env"].get("SLURM_NTASKS", "1") == "1"
    passed_on = options.all(*_OF_A_STEP)
    if "--pty" in options:
        if passed_on:
            raise InvalidInput(f"{passed_on[0].label} does not go with --pty. Leave one out.")
        if not is_single:
            call.warn("with --pty the program runs once. An srun in it starts the job's tasks.")
        job["env"] |= {"TERM": os.environ["TERM"]} if "TERM" in os.environ else {}
    elif passed_on or not is_single:
        words = [
            f"{each.option.name}={each.value}" if each.option.value else each.option.name
            for each in passed_on
        ]
        job["labels"][LAUNCHER_LABEL] = ""
        launcher = [sys.executable, "-EP", "-m", "xce", "compat", "run", "srun"]
        return job | {"command": [*launcher, *words, "--", *command]}
    if is_single:
        ones = ("NTASKS", "NPROCS", "STEP_NUM_NODES", "STEP_NUM_TASKS", "STEP_TASKS_PER_NODE")
        job["env"] |= {f"SLURM_{name}": "1" for name in ones}
        job["env"] |= {"SLURM_STEP_ID": "0", "SLURM_STEPID": "0"}
    return job | {"command": command, "warn": job["warn"] and job["warn"].partition(":")[2]}


def _run_job(call: Call, options: Options, command: list[str]) -> int:
    if relative := options.last("--relative"):
        call.warn(f"{relative.label} is ignored: it is for a step inside a job.")
    job = _job(call, options, command)
    is_fed = has_input() and not (LAUNCHER_LABEL in job["labels"] and os.isatty(0))
    source = "terminal" if "--pty" in options else "pipe" if is_fed else None
    call.client.queues()  # While Ctrl-C can still simply end this command, leaving no job.
    attendant = Attendant(call.client, source)
    attendant.catch_signals()
    job_id = call.submit(input=source, **job)
    try:
        return attendant.attend(job_id)
    except NoPrimary as error:
        advice = f"Job {job_id} may still run. End it with `scancel {job_id}`."
        raise NoPrimary(f"{error}\n{advice}", may_have_taken_effect=True) from None


def _run(call: Call, typed: Options, command: list[str]) -> int:
    if not command:
        raise InvalidInput("There is nothing to run. Give a program, as in `srun hostname`.")
    if ":" in command:
        raise InvalidInput("':' makes a heterogeneous step, which is not supported. Use two sruns.")
    own = conventions.with_environment(typed, TABLE, {"SLURM_JOB_ID": "--jobid"}, call.warn)
    job_id = own.read("--jobid", _one_job)
    variables = _STEP_VARIABLES if job_id else _JOB_VARIABLES
    options = conventions.with_environment(typed, TABLE, variables, call.warn)
    options.read("--kill-on-bad-exit", _switch)  # A mistake is told before anything starts.
    if (mpi := options.last("--mpi")) and mpi.value.lower() != "none":
        raise InvalidInput(f"{mpi.label} is not supported: there is no PMI. Use mpirun in a job.")
    warn_unless(call, options, "--cpu-bind", {"none", "no", "q", "quiet"}, "XCE binds nothing")
    warn_unless(call, options, "--wait", {"0"}, "srun waits for all tasks")
    if job_id:
        return _run_step(call, options, job_id, command)
    return _run_job(call, options, command)


SRUN = Command(
    "[OPTION]... PROGRAM [ARG]...",
    "Run a program as tasks: of the job that this is in, or else of a new one.",
    TABLE,
    _run,
    ends_at_operand=True,
)
