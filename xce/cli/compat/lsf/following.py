"""`bpeek` and `bwait`."""

import time
from functools import partial
from itertools import chain

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lookup import find_jobs
from xce.cli.compat.lsf import selection, values
from xce.cli.compat.options import Option, Options
from xce.cli.logs import STDERR, STDOUT, copy_chunks
from xce.cli.render import print_line, print_notice
from xce.cli.threads import Events
from xce.client.operations.steps import growing_pauses
from xce.client.results import Job
from xce.model.attempts import NO_EXIT_CODE
from xce.model.condition_text import parse_condition
from xce.model.conditions import AllOf, Condition, Not, Settled, Term, terms_of
from xce.model.errors import InvalidInput
from xce.model.job_ids import format_job_id
from xce.model.jobs import JobState, Standing
from xce.model.text import quoted
from xce.state.verdicts import NEVER_HOLDS, Verdict, joined, judge_term

NEVER_SATISFIED = 1
TIMED_OUT = 2


def _bpeek(call: Call, options: Options, words: list[str]) -> int:
    choice, named = selection.Choice(call, options), selection.named_jobs(call, words)
    jobs = choice.admitted(filter(None, named.values()))
    if not words:
        jobs = choice.rows(choice.matching(selection.PLACED), selection.PLACED)[-1:]
    elif choice.narrows_arrays:
        jobs = choice.rows(jobs, (*selection.UNFINISHED, *selection.FINISHED))
    if not jobs:
        raise InvalidInput("No matching job found")
    job, shown = jobs[0], selection.lsf_id(jobs[0].id)
    if job.array or len(jobs) > 1 or len(named) > 1:
        raise InvalidInput(f"Name one job, or one element as in '{job.array_id or job.id}[1]'.")
    if not job.attempts:
        raise InvalidInput(f"Job <{shown}> : Not yet started.")
    print_line("<< output from stdout >>")
    if "-f" in options:
        events = Events()
        for descriptor in (STDOUT, STDERR):
            chunks = call.client.follow(job, descriptor == STDERR)
            events.start(partial(copy_chunks, chunks, descriptor))
        while events.awaited:
            events.handle_next()
        return 0
    copy_chunks(call.client._log_chunks(job, False, None), STDOUT)
    errors = call.client._log_chunks(job, True, None)
    if first := next(filter(None, errors), b""):
        copy_chunks(chain((b"\n<< output from stderr >>\n", first), errors), STDOUT)
    return 0


def _bwait(call: Call, options: Options, words: list[str]) -> int:
    condition = options.read("-w", parse_condition)
    if condition is None or words:
        raise InvalidInput("Give one condition, in quotes, as in -w 'ended(12)'.")
    patience = options.read("-t", values.minutes)
    targets = {term: _targets(call, term) for term in terms_of(condition)}
    since, pauses = time.monotonic(), growing_pauses()
    while True:
        jobs = find_jobs(call.client, (each for ids in targets.values() for each in ids))
        verdict = _judge(
            condition, {term: list(map(jobs.get, ids)) for term, ids in targets.items()}
        )
        if verdict.holds:
            return 0
        if verdict.is_fixed:
            print_notice("Wait condition is never satisfied")
            return NEVER_SATISFIED
        if patience and time.monotonic() - since > patience.total_seconds():
            print_notice("Wait condition timed out")
            return TIMED_OUT
        time.sleep(next(pauses).milliseconds / 1000)


def _targets(call: Call, term: Term) -> list[str]:
    if term.job_id:
        ids = list(find_jobs(call.client, [format_job_id(term.job_id)]))
    else:
        user, pattern = call.client.whoami().user, values.name_pattern(term.name)
        ids = [job.id for job in call.client.jobs(all=True, user=user, name=pattern)]
    if not ids:
        named = format_job_id(term.job_id) if term.job_id else quoted(term.name)
        raise InvalidInput(f"{named}: No matching job found")
    return ids


def _judge(condition: Condition, targets: dict[Term, list[Job | None]]) -> Verdict:
    assert not isinstance(condition, Settled)  # No text parses to one.
    if isinstance(condition, Term):
        return joined(AllOf(()), [_judge_job(condition, job) for job in targets[condition]])
    if isinstance(condition, Not):
        verdict = _judge(condition.operand, targets)
        return Verdict(not verdict.holds, verdict.is_fixed)
    return joined(condition, [_judge(operand, targets) for operand in condition.operands])


def _judge_job(term: Term, job: Job | None) -> Verdict:
    if job is None:
        return NEVER_HOLDS
    last = job.attempts[-1] if job.attempts else None
    codes = (last.exit_code, last.post_exit_code) if last else (None, None)
    exit_code, post_exit_code = (NO_EXIT_CODE if code is None else code for code in codes)
    counts = tuple(job.counts[state.name.lower()] for state in JobState) if job.counts else ()
    ran = (*selection.PLACED, "succeeded", "failed", "lost")
    has_started = bool(last) or selection.is_in(job, ran)
    standing = Standing(JobState[job.state.upper()], exit_code, post_exit_code, has_started)
    return judge_term(term, standing, counts)


BPEEK = Command(
    "[OPTIONS] [ID]",
    "Print the output of a job, or of your latest that runs.",
    (Option("-f", "", "Keep printing until it has finished."), *selection.FILTERS),
    _bpeek,
)
BWAIT = Command(
    "-w CONDITION [-t MINUTES]",
    "Wait for a condition. Exit 1 if it can never hold, and 2 if the time is up.",
    (
        Option("-w", "CONDITION", "As for bsub, such as 'ended(12) && done(name)'."),
        Option("-t", "MINUTES", "Give up after this long."),
    ),
    _bwait,
)
