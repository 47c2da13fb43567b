"""`bkill`, `bstop`, `bresume` and `brequeue`."""

import signal
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lookup import elements_of
from xce.cli.compat.lsf import selection
from xce.cli.compat.lsf.conventions import FAILED
from xce.cli.compat.lsf.selection import EXITED, FINISHED, PLACED, UNFINISHED, WAITING, lsf_id
from xce.cli.compat.options import Option, Options, ignored, refused
from xce.cli.render import print_notice
from xce.client.results import Job
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.signals import parse_signal

_USAGE = "[OPTIONS] [ID... | 0]"
_CHOICE = (
    "0 stands for all of your jobs that the filters leave. With no id, -J and -g do too, and the"
    "\nother filters take the latest."
)


class Step(NamedTuple):
    """One of the client's methods, and the states of the jobs that it suits."""

    act: Callable[..., int]
    states: Sequence[str]


def _act(call: Call, options: Options, words: list[str], verb: str, *steps: Step) -> int:
    choice = selection.Choice(call, options)
    states = [state for step in steps for state in step.states]
    if not words and not choice.has_filters:
        raise InvalidInput("Give a job's id, a filter, or 0 for all of your jobs.")
    if words and "0" not in words:
        outcomes = []
        for job_id, job in selection.named_jobs(call, words).items():
            left = choice.admitted([job] if job else [])
            if choice.narrows_arrays:
                left = choice.rows(left, states)
            outcomes += [_on_named(each.id, each, verb, steps) for each in left]
            outcomes += [] if left else [_on_named(job_id, None, verb, steps)]
        return 0 if all(outcomes) else FAILED
    jobs = choice.matching(states)
    if choice.narrows_arrays:
        jobs = choice.rows(jobs, states)
    if not (words or options.last("-J", "-g")):
        jobs = jobs[-1:]
    if not jobs:
        print_notice("No matching job found")
        return FAILED
    for step in steps:
        try:
            step.act(*(job for job in jobs if selection.is_in(job, step.states)))
        except Refused as error:
            if error.status != Status.CONFLICT:  # Which means that one has changed meanwhile.
                raise
    for job in jobs:
        print(f"Job <{lsf_id(job.id)}> is being {verb}")
    return 0


def _on_named(job_id: str, job: Job | None, verb: str, steps: Sequence[Step]) -> bool:
    problem, is_done = "No matching job found", False
    # The step that suits it goes first. Another may by the time that it gets there.
    for step in sorted(steps, key=lambda step: not (job and selection.is_in(job, step.states))):
        if job is None or (is_done and not job.array):
            break
        try:
            is_done = bool(step.act(job)) or is_done
        except Refused as error:
            if problem.startswith("No matching"):
                problem = str(error)
    if is_done:
        print(f"Job <{lsf_id(job_id)}> is being {verb}")
    else:
        is_over = job and (job.finished or "already finished" in problem) and verb != "requeued"
        print_notice(
            f"Job <{lsf_id(job_id)}>: {'Job has already finished' if is_over else problem}"
        )
    return is_done


def _bkill(call: Call, options: Options, words: list[str]) -> int:
    if "-l" in options:
        print(" ".join(each.name.removeprefix("SIG") for each in sorted(signal.Signals)))
        return 0
    number = options.read("-s", parse_signal)
    if number in (signal.SIGSTOP, signal.SIGCONT):
        return (_bstop if number == signal.SIGSTOP else _bresume)(call, options, words)
    kill = partial(call.client.kill, signal=number)
    if "-r" in options and number is None:
        # Only an admin may give a job up unseen. Anyone can have it killed with no grace.
        is_admin = call.client.whoami().role == "admin"
        kill = partial(kill, force=True) if is_admin else partial(kill, signal=signal.SIGKILL)
    verb = "terminated" if number in (None, signal.SIGKILL) else "signaled"
    # Only these end a job that has no process yet.
    ends = number in (None, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
    return _act(call, options, words, verb, Step(kill, UNFINISHED if ends else PLACED))


def _bstop(call: Call, options: Options, words: list[str]) -> int:
    steps = Step(call.client.hold, WAITING), Step(call.client.suspend, PLACED)
    return _act(call, options, words, "stopped", *steps)


def _bresume(call: Call, options: Options, words: list[str]) -> int:
    steps = Step(call.client.resume, ("suspended",)), Step(call.client.release, ("held",))
    return _act(call, options, words, "resumed", *steps)


def _brequeue(call: Call, options: Options, words: list[str]) -> int:
    kinds = {"-a": (*PLACED, *FINISHED), "-d": ("succeeded",), "-e": EXITED, "-r": PLACED}
    states = [state for given in options.all(*kinds) for state in kinds[given.option.name]]
    states = list(dict.fromkeys(states or PLACED))

    def requeue(*jobs: Job) -> int:
        chosen = [each for job in jobs for each in elements_of(call.client, job, states)]
        if jobs and not chosen:
            advice = "-d takes one that is done, -e one that has exited, and -a any"
            raise Refused(Status.CONFLICT, f"Job is not in a state for that: {advice}")
        return call.client.requeue(*chosen, hold="-H" in options)

    return _act(call, options, words, "requeued", Step(requeue, states))


_SHARED = (
    *selection.FILTERS,
    *ignored("a job's timeline records only who acted", "-C REASON"),
    *refused("XCE has nothing like it", "-app NAME", "-sla NAME"),
)
BKILL = Command(
    _USAGE,
    f"Cancel jobs, or send them a signal.\n{_CHOICE}",
    (
        Option("-s", "SIGNAL", "Only send this. STOP and CONT are as bstop and bresume."),
        Option("-l", "", "List the signals."),
        Option("-r", "", "At once. An admin's does not even wait for the host."),
        Option("-b", "", "Be quick with many, as XCE always is."),
        *ignored("a job that is killed ends as EXIT", "-d"),
        *refused("choose the jobs with bjobs, and give their ids", "-stat STATE"),
        *_SHARED,
    ),
    _bkill,
)
BSTOP = Command(_USAGE, f"Suspend running jobs, and hold pending ones.\n{_CHOICE}", _SHARED, _bstop)
BRESUME = Command(_USAGE, f"Undo bstop or bsub -H.\n{_CHOICE}", _SHARED, _bresume)
BREQUEUE = Command(
    _USAGE,
    f"Run jobs again, and first stop those that run.\n{_CHOICE}",
    (
        Option("-r", "", "Those that run, which is the default."),
        Option("-d", "", "Those that are done."),
        Option("-e", "", "Those that have exited."),
        Option("-a", "", "All three."),
        Option("-H", "", "Leave them held."),
        *_SHARED,
    ),
    _brequeue,
)
