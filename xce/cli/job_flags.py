"""The flags of a job's options, for `submit`, `run` and `modify`."""

from collections.abc import Callable
from functools import partial

import click

from xce.cli.job_values import Checked
from xce.cli.options import Function, completed
from xce.client.job_options import REPEATABLE, check_option, flag_of

# By keyword: what the value looks like, what it means, and what a submit without it gets.
_HELP = {
    "name": ("TEXT", "A name to find the job by.", ""),
    "description": ("TEXT", "A note for people.", ""),
    "labels": ("K=V", "A label to filter by.", ""),
    "set": ("NAME", "The job set, to watch, wait for or cancel with others.", ""),
    "queue": ("NAME", "The queue.", "the cluster's"),
    "project": ("NAME", "The project that the job belongs to.", ""),
    "priority": ("N", "Within a queue, higher goes first.", "0"),
    "cpus": ("N", "CPUs for each task, such as 4 or 0.5.", "1"),
    "mem": (
        "SIZE",
        "Memory for each task, such as 512M or 2G. A job that uses more is killed.",
        "none",
    ),
    "gpus": ("N", "GPUs for each task.", "0"),
    "resources": ("K=N", "Claim some of a site's resource, such as a licence.", ""),
    "require": ("TEXT", "Which hosts, as in 'select[mem>4000] span[hosts=1]'.", ""),
    "tolerate": ("K[=V]", "Also use hosts with this taint.", ""),
    "constraints": ("K[!]=V,...", "Only hosts whose label has one of these values, or none.", ""),
    "tier": ("NAME", "preferred (within your quota), preemptible or revocable.", "preemptible"),
    "ports": ("NAME", "Claim a port. {port.NAME} in the command becomes its number.", ""),
    "tasks": ("N|MIN-MAX", "Claim room for this many tasks, on one host or several.", "1"),
    "array": ("INDEXES", "One run for each index, as in 1-100:2,200%10 (10 at once).", ""),
    "array_cap": ("N", "How many of an array's elements may run at once. 0 means all.", ""),
    "after": ("TEXT", "Start once this holds, as in 'done(12) && ended(13)'.", ""),
    "begin": ("TIME", "Start no earlier than 18:00, +2h or 2030-01-31T08:00.", ""),
    "time": ("DURATION", "End an attempt that runs longer, such as 90s or 1h30m.", "the queue's"),
    "warn": ("SIGNAL@DURATION", "Signal it that long before its time limit: USR1@5m.", ""),
    "retries": ("N", "Run it up to N more times if it fails or is lost.", "0"),
    "retry_mem": ("FACTOR", "Multiply --mem by this for a retry after a memory kill.", ""),
    "checkpoint_method": ("NAME", "How `xce checkpoint` saves it.", "signal"),
    "pre_exec": ("TEXT", "A line of shell to run first. If it fails, the job waits again.", ""),
    "post_exec": ("TEXT", "A line of shell to run after the job, however it ends.", ""),
    "cwd": ("DIR", "Where it runs.", "the current directory"),
    "output": ("FILE", "Append stdout to this file on the worker. %j is the job's id.", ""),
    "error": ("FILE", "Likewise for stderr.", ""),
    "overwrite": ("output|error|both", "Empty that file first, instead of appending.", ""),
    "dialect": ("lsf|slurm", "Also give it that scheduler's variables, such as LSB_JOBID.", ""),
    "key": ("TEXT", "If you have a job with this key, use that and submit nothing.", ""),
    "on_partition": (
        "replace|stop|wait",
        "If its worker is cut off: give it up after a delay, stop it first, or wait for ever.",
        "replace",
    ),
    "partition_delay": ("DURATION", "That delay, for replace.", "the cluster's"),
    "fetch": (
        "'URL [WORD]...'",
        "Fetch a file first. Words: checksum=sha256:HEX, to=PATH, extract, executable, cache.",
        "",
    ),
    "image": ("IMAGE", "Run it in a container, such as ./tools.sif.", ""),
    "launcher": ("NAME", "The container's runtime, such as apptainer or podman.", "the site's"),
    "volumes": (
        "SRC:DST[:ro|rw]",
        "Show a host's path in the container, by default read-only.",
        "",
    ),
    "launcher_options": ("K=V", "An option for the runtime, of those that the site allows.", ""),
    "reservation": ("RESERVATION", "Run it on what `xce reserve` has got you.", ""),
    "namespace": ("TEXT", "For an executor that leases it.", ""),
    "annotations": ("K=V", "A note for that executor.", ""),
    "expose": ("PORT", "A port for that executor to expose.", ""),
    "executor_spec": ("TEXT", "Passed to that executor as it is. Then no command is needed.", ""),
}
_SWITCHES = {
    "hold": "Wait for `xce release`.",
    "dedicated": "Run on the hosts that are dedicated to you, and no others.",
}
_COMPLETED = {
    "queue": completed("queues"),
    "reservation": completed("reservations"),
} | dict.fromkeys(("cwd", "output", "error", "image"), completed("files"))


def job_flag(keyword: str, *, show_default: bool = True) -> Callable[[Function], Function]:
    """Its value is None if it is not given, and else the text, or a tuple of them."""
    if keyword in _SWITCHES:
        return click.option(f"--{keyword}/--no-{keyword}", default=None, help=_SWITCHES[keyword])
    metavar, meaning, default = _HELP[keyword]
    is_repeatable = keyword in REPEATABLE
    meaning += " Repeatable." * is_repeatable
    return click.option(
        flag_of(keyword),
        keyword,
        metavar=metavar,
        type=Checked(keyword, partial(check_option, keyword)),
        multiple=is_repeatable,
        shell_complete=_COMPLETED.get(keyword),
        callback=lambda context, option, value: None if value == () else value,
        help=f"{meaning}  [default: {default}]" if default and show_default else meaning,
    )
