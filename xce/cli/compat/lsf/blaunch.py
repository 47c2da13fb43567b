"""`blaunch`."""

import os
from collections import Counter
from pathlib import Path

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lsf.programs import shell_line
from xce.cli.compat.options import Option, Options, ignored
from xce.cli.launch import Launcher
from xce.cli.submit import undo_locale_coercion
from xce.client.operations import tasks
from xce.model.errors import InvalidInput
from xce.net.text_files import read_text

# What `bsub` has set, and the worker can't tell a task.
_PASSED_ON = [
    "LS_SUBCWD",
    "LSB_JOBINDEX_END",
    "LSB_JOBINDEX_STEP",
    "LSB_OUTPUTFILE",
    "LSB_ERRORFILE",
    "LSB_INTERACTIVE",
]


def _blaunch(call: Call, options: Options, words: list[str]) -> int:
    if not os.environ.get("XCE_JOB_ID"):
        raise InvalidInput("It works only inside a job. Try: bsub -I -n 2 blaunch hostname")
    slots = os.environ.get("LSB_MCPU_HOSTS", "").split()
    counts = {
        host: int(count)
        for host, count in zip(slots[::2], slots[1::2], strict=False)
        if count.isdecimal()
    }
    if given := options.last("-z", "-u"):
        text = given.value if given.option.name == "-z" else read_text(Path(given.value))
        counts = Counter(
            word for line in text.splitlines() for word in line.partition("#")[0].split()
        )
        if not counts:
            raise InvalidInput(f"{given.written} names no host. Name some of $LSB_HOSTS.")
    elif len(words) > 1 and any(words[0] in (host, host.partition(".")[0]) for host in counts):
        counts, words = {words[0]: 1}, words[1:]
    if not words:
        raise InvalidInput("There is nothing to launch. Give a command.")
    undo_locale_coercion()
    command = ["/bin/sh", "-c", shell_line(words)]
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    started = call.client._run(tasks.start(call.client, command, hosts=counts, env=env))
    return Launcher(call.client, started, label=False, verbose=False).attend(capture=False)[1]


BLAUNCH = Command(
    "[-z 'HOST...' | -u FILE | HOST] COMMAND [ARG]...",
    "Inside a job, run a line of shell on its hosts: by default, once for each slot.",
    (
        Option("-z", "'HOST...'", "Once for each of these names."),
        Option("-u", "FILE", "Once for each name in this file."),
        Option("-n", "", "Give the tasks no input, which they never have."),
        *ignored("the tasks get your environment", "-use-login-shell", "-no-shell"),
    ),
    _blaunch,
    ends_at_operand=True,
)
