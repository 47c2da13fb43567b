"""`scancel`: cancels jobs, or signals them."""

import signal

from xce.cli.compat import lookup
from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Option, Options, ignored, refused
from xce.cli.compat.slurm import conventions, listing, values
from xce.cli.compat.slurm.job_table import CLUSTERS
from xce.cli.compat.slurm.records import LAUNCHER_LABEL
from xce.client.blocking import Client
from xce.client.results import Job
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.signals import parse_signal

_FILTERS = [
    Option("--user -u", "NAME", "This user's jobs, and not yours."),
    Option("--me", "", "Your jobs."),
    Option("--name -n --jobname", "NAME", "Those with this name."),
    Option("--partition -p", "QUEUE", "Those in this queue."),
    Option("--account -A", "PROJECT", "Those of this project."),
    Option("--reservation -R", "ID", "Those inside this reservation."),
    Option("--wckey", "TEXT", "Those with this wckey."),
    Option("--nodelist -w", "HOSTS", "Those on these hosts."),
    Option("--states -t --state", "STATE", "Those that are PENDING, RUNNING or SUSPENDED."),
]
TABLE = [
    *_FILTERS,
    Option("--signal -s", "SIGNAL", "Only send this, to the tasks that srun has started."),
    Option("--batch -b", "", "Send it to the script's shell instead."),
    Option("--full -f", "", "Send it to all processes."),
    Option("--quiet -Q", "", "Say nothing of jobs that have ended."),
    Option("--verbose -v", "", "Say so even when cancelling."),
    CLUSTERS,
    *ignored("it only tunes what Slurm does", "--hurry -H", "--ctld"),
    *refused("look with squeue first", "--interactive -i"),
    *refused("XCE can't choose jobs by it", "--qos -q NAME", "--sibling NAME"),
]
_VARIABLES = {
    f"SCANCEL_{name.upper()}": f"--{name}"
    for name in (
        *("account", "name", "partition", "state", "user", "wckey"),
        *("batch", "full", "interactive", "qos"),
    )
}


def _filtered(client: Client, options: Options, named: list[Job] | None) -> list[Job]:
    for given in options.all(*(each.name for each in _FILTERS if each.value)):
        # A shell variable that is not set must not widen what is cancelled.
        if not values.items(given.value):
            raise InvalidInput(f"{given.label} is empty. Give it a value, or leave it out.")
    if "--me" in options and (user := options.last("--user")):
        raise InvalidInput(f"{user.label} does not go with --me. Leave one out.")
    # Its --name is one name, commas and all, unlike that of squeue.
    choice = listing.Choice(client, options, listing.UNFINISHED, splits_names=False)
    if named is None and not choice.users:
        choice.keep_to_caller()
    jobs = choice.live_jobs() if named is None else named
    if not options.last("--states", "--nodelist"):
        return [job for job in jobs if choice.admits(job) and not job.finished]
    return [each.job for each in choice.records(jobs, folds=False) if not each.job.finished]


def _aimed(options: Options, number: int | None, job: Job) -> str | None:
    if number is None:
        return None
    # A job of `srun` with one task has no script, and that task is its own process.
    is_own_task = not job.has_script and LAUNCHER_LABEL not in job.labels
    if number == signal.SIGKILL or "--full" in options or is_own_task:
        return str(number)
    return f"{'first' if '--batch' in options else 'tasks'}:{number}"


def _run(call: Call, typed: Options, operands: list[str]) -> int:
    if any("." in word for word in operands):
        raise InvalidInput("A step can't be named. Give its job, or signal its srun.")
    job_ids = [each for word in operands for each in values.job_ids(word)]
    if not job_ids and not typed.last(*(each.name for each in _FILTERS)):
        raise InvalidInput("No job identification provided. Give ids, or a filter such as --me.")
    options = conventions.with_environment(typed, TABLE, _VARIABLES, call.warn)
    client, number = call.client, options.read("--signal", parse_signal)
    found = lookup.find_jobs(client, job_ids)
    by_signal: dict[str | None, list[str]] = {}
    for job in _filtered(client, options, list(found.values()) if job_ids else None):
        if job_ids or number in (None, signal.SIGKILL) or job.state not in ("pending", "held"):
            by_signal.setdefault(_aimed(options, number, job), []).append(job.id)
    for aimed, targets in by_signal.items():
        try:
            client.kill(*targets, signal=aimed)
        except Refused as error:
            # One that has just finished is no failure.
            now = lookup.find_jobs(client, targets).values()
            if error.status != Status.CONFLICT or not all(map(_is_ending, now)):
                raise
    gone = [each for each in job_ids if each not in found or found[each].finished]
    if gone and "--quiet" not in options and (number or "--verbose" in options):
        shown = ", ".join(each.replace(".", "_") for each in gone[:20])
        problem = f"Invalid job id specified: {shown} has ended or never was. See squeue."
        if number:
            raise InvalidInput(problem)
        call.warn(problem)
    return 0


def _is_ending(job: Job) -> bool:
    return job.finished or job.reason.startswith("being ")


SCANCEL = Command("[OPTION]... [ID]...", "Cancel jobs, arrays or elements.", TABLE, _run)
