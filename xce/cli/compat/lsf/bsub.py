"""`bsub`."""

import os
import re
import signal
import time
from contextlib import suppress
from typing import Any

from xce.cli.compat.call import Call, Command
from xce.cli.compat.directives import read_directives
from xce.cli.compat.lsf import values
from xce.cli.compat.lsf.conventions import parse
from xce.cli.compat.lsf.demands import demands
from xce.cli.compat.lsf.programs import (
    MARKER,
    environment_keywords,
    program_keywords,
    read_program,
)
from xce.cli.compat.lsf.submit_options import TABLE
from xce.cli.compat.options import Options
from xce.cli.render import print_line, print_notice
from xce.cli.threads import ENDING_SIGNALS
from xce.client.job_options import check_option
from xce.client.operations.steps import growing_pauses
from xce.client.scripts import read_script
from xce.model.errors import InvalidInput, Refused
from xce.model.index_ranges import parse_array
from xce.model.text import printable, quoted

KILLED_WHILE_PENDING = 126
_QUIET_S = 5  # After this long, a job that is waited for says why it has not started.
# Those that need no more than another name. `bmod` shares them.
PLAIN = {"-Jd": "description", "-g": "set", "-sp": "priority", "-w": "after"}
_PLAIN_AT_SUBMIT = PLAIN | {"-E": "pre_exec", "-Ep": "post_exec", "-U": "reservation"}


def plain_keywords(call: Call, options: Options, keywords: dict[str, str]) -> dict[str, Any]:
    job: dict[str, Any] = {}
    for name, keyword in keywords.items():
        if given := options.last(name):
            with given.blamed():
                check_option(keyword, given.value)
            job[keyword] = given.value
    job["project"] = options.read("-P", values.project)
    job["time"] = options.read("-W", values.minutes)
    if "/" in (options.text("-W") or ""):
        call.warn("the host in -W is ignored: a limit is the same on every host.")
    job["begin"] = options.read("-b", values.moment)
    return job


def _bsub(call: Call, options: Options, words: list[str]) -> int:
    program = read_program(words, spools="-Zs" in options)
    scripted = Options(
        read_directives(
            program.script or program.header,
            MARKER,
            lambda line: parse(line, TABLE, False),
            call.warn,
            may_follow_commands=True,
        )
    )
    scripted.judge(call.warn)
    options = Options((*scripted.given, *options.given))
    queue = _queue(call, options)
    job = plain_keywords(call, options, _PLAIN_AT_SUBMIT) | _outputs(options)
    # What stands in for a missing option must not win over the script's #XCE lines.
    own = read_script(program.script).options if program.script else {}
    if "output" in job and "error" not in own:
        job.setdefault("error", "/dev/stdout")
    if job["project"] is None:
        job["project"] = values.project(os.environ.get("LSB_DEFAULTPROJECT", "")) or None
    name, array = values.name_and_array(options.text("-J") or "")
    job |= {
        "name": name or own.get("name") or program.name,
        "array": array,
        "queue": queue,
        "dialect": "lsf",
    }
    job |= {"hold": "-H" in options or None, "warn": _warning(options)}
    job |= demands(call, options, queue) | program_keywords(program, options)
    job |= environment_keywords(call, options)
    job["env"] = _own_variables(options, array) | job["env"]
    if options.last("-I", "-Ip"):
        return _interact(call, job, has_terminal="-Ip" in options, has_stdin=bool(words))
    job_id = _submit(call, job)
    return _wait(call, job_id) if "-K" in options else 0


def _queue(call: Call, options: Options) -> str | None:
    names = (options.text("-q") or os.environ.get("LSB_DEFAULTQUEUE", "")).split()
    if len(names) > 1:
        call.warn(f"only the first of the queues, {quoted(names[0])}, is used.")
    return names[0] if names else None


def _outputs(options: Options) -> dict[str, Any]:
    folder = options.read("-outdir", lambda text: _directory(text, "UPGH")) or ""
    job: dict[str, Any] = {"cwd": options.read("-cwd", _directory)}
    overwritten = []
    for keyword, suffix, names in (
        ("output", "out", ("-o", "-oo")),
        ("error", "err", ("-e", "-eo")),
    ):
        if given := options.last(*names):
            with given.blamed():
                job[keyword] = values.output_path(given.value, suffix, folder, job["cwd"] or "")
            overwritten += [keyword] if given.option.name == names[1] else []
    job["overwrite"] = "both" if len(overwritten) == 2 else next(iter(overwritten), None)
    return job


def _directory(text: str, codes: str = "JIUPGH") -> str:
    if found := re.search(f"%[{codes}]", text):
        raise InvalidInput(f"{found[0]} is not supported in it. Make the directory in the job.")
    return os.path.expanduser(text)


def _warning(options: Options) -> str | None:
    name, lead = options.read("-wa", values.warning_signal), options.read("-wt", values.minutes)
    if (name is None) != (lead is None):
        raise InvalidInput("-wa and -wt go together. Give both.")
    return f"{name}@{lead.total_seconds():.0f}s" if lead else None


def _own_variables(options: Options, array: str | None) -> dict[str, str]:
    """Those that are known by now. The worker adds the others."""
    variables = {
        "LSB_OUTPUTFILE": options.text("-o", "-oo"),
        "LSB_ERRORFILE": options.text("-e", "-eo"),
        "LSB_INTERACTIVE": "Y" if options.last("-I", "-Ip") else None,
    }
    with suppress(OSError):  # A job may name its directory, and be submitted from none.
        variables["LS_SUBCWD"] = os.getcwd()
    if array:
        ranges = options.read("-J", lambda _: parse_array(array)[0]) or ()
        variables["LSB_JOBINDEX_END"] = str(max(each.last for each in ranges))
        variables["LSB_JOBINDEX_STEP"] = str(ranges[0].step)
    return {name: value for name, value in variables.items() if value}


def _submit(call: Call, job: dict[str, Any]) -> str:
    where = f"queue <{job['queue']}>"
    if not job["queue"]:  # Asked first, so that nothing can fail once there is a job.
        default = next(queue.name for queue in call.client.queues() if queue.default)
        where = f"default queue <{default}>"
    job_id = call.submit(**job)
    print_line(f"Job <{job_id}> is submitted to {where}.")
    return job_id


def _await_start(call: Call, job_id: str) -> None:
    print_notice("<<Waiting for dispatch ...>>")
    pauses, since, told = growing_pauses(), time.monotonic(), False
    while (job := call.client.show(job_id)).state in ("pending", "held") and not job.attempts:
        if not told and time.monotonic() - since > _QUIET_S:
            told = True
            print_notice(f"bsub: job {job_id} is {job.state}: {printable(job.reason)}")
        time.sleep(next(pauses).milliseconds / 1000)
    if job.attempts:
        print_notice(f"<<Starting on {job.attempts[-1].worker}>>")


def _killing_on_signals() -> None:
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _kill(call: Call, job_id: str) -> None:
    with suppress(Refused):  # It has just finished.
        call.client.kill(job_id)
        print_notice(f"Job <{job_id}> is being terminated")


def _wait(call: Call, job_id: str) -> int:
    try:
        _killing_on_signals()
        _await_start(call, job_id)
        job = call.client.wait(job_id)
    except KeyboardInterrupt:
        _kill(call, job_id)
        raise
    print_notice("<<Job is finished>>")
    if job.state == "succeeded":
        return 0
    return job.exit_code or (1 if job.attempts or job.array else KILLED_WHILE_PENDING)


def _interact(call: Call, job: dict[str, Any], *, has_terminal: bool, has_stdin: bool) -> int:
    from xce.cli.attendant import Attendant
    from xce.cli.feeder import has_input

    if job["array"]:
        raise InvalidInput("An array can't be interactive. Leave out -I, or the indexes of -J.")
    if has_terminal and ("output" in job or "error" in job):
        raise InvalidInput("With a terminal the job writes to you. Leave out -o and -e.")
    source = "terminal" if has_terminal else "pipe" if has_stdin and has_input() else None
    if has_terminal and "TERM" in os.environ:
        job["env"].setdefault("TERM", os.environ["TERM"])
    job_id = _submit(call, job | {"input": source})
    attendant = Attendant(call.client, source)
    try:
        _killing_on_signals()
        _await_start(call, job_id)
        attendant.catch_signals()
    except KeyboardInterrupt:
        _kill(call, job_id)
        raise
    return attendant.attend(job_id)


BSUB = Command(
    "[OPTIONS] [COMMAND [ARG]... | SCRIPT [ARG]... | < SCRIPT]",
    "Submit a job. A script's #BSUB lines give options, and the command line wins over them.",
    TABLE,
    _bsub,
    ends_at_operand=True,
)
