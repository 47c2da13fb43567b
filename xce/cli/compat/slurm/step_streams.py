"""The input and output of a step's tasks, which have no files and no stdin of their own."""

import os
import select
import shlex
import stat

from xce.cli.compat.call import Call
from xce.cli.compat.options import Options
from xce.cli.compat.slurm import job_variables
from xce.cli.compat.slurm.records import Record
from xce.cli.feeder import has_input
from xce.cli.logs import STDERR, STDOUT
from xce.cli.terminal import STDIN
from xce.model import slurm_file_names
from xce.model.slurm_file_names import Code
from xce.model.text import quoted

# The codes that only a task knows, and the variables that have them.
_OF_TASKS = {"t": "SLURM_PROCID", "n": "SLURM_NODEID", "N": "SLURMD_NODENAME", "s": "SLURM_STEP_ID"}
_OWN_INPUT = "/proc/self/fd/0"


def redirected(
    call: Call, options: Options, job: Record, counts: dict[str, int], command: list[str]
) -> list[str]:
    """The command for each task. A file that all tasks share becomes this process's own stream."""
    steps = [*_outputs(call, options, job, counts), *_input(call, options, job, counts)]
    if not steps:
        return command
    # dash would drop exported functions, such as `module`.
    has_functions = any(name.startswith("BASH_FUNC_") for name in os.environ)
    line = " && ".join([*steps, 'exec "$@"'])
    return ["/bin/bash" if has_functions else "/bin/sh", "-c", line, "srun", *command]


def _letters(pattern: str) -> set[str]:
    return {each.letter for each in slurm_file_names.pieces(pattern) if isinstance(each, Code)}


def _shell_word(pattern: str, job: Record) -> str:
    def spell(piece: str | Code) -> str:
        if isinstance(piece, str) or piece.letter not in (*_OF_TASKS, "J"):
            return shlex.quote(slurm_file_names.spelled(piece, job.file_codes))
        if piece.letter == "J":
            return f'{spell(piece._replace(letter="j"))}."$SLURM_STEP_ID"'
        value = f'"${_OF_TASKS[piece.letter]}"'
        is_padded = piece.width and piece.letter != "N"
        return f'"$(printf %0{piece.width}d {value})"' if is_padded else value

    return "".join(map(spell, slurm_file_names.pieces(pattern)))


def _outputs(call: Call, options: Options, job: Record, counts: dict[str, int]) -> list[str]:
    def pattern_of(name: str) -> str:
        text = options.text(name) or ""
        return {"none": os.devnull, "all": ""}.get(text.lower(), text)

    output = pattern_of("--output")
    error = pattern_of("--error") if "--error" in options else output
    appends, steps = job_variables.appends(options), []
    for descriptor, pattern in ((STDOUT, output), (STDERR, error)):
        letters, is_repeat = _letters(pattern), descriptor == STDERR and error == output
        if letters & {*_OF_TASKS, "J"}:
            if "--label" in options and not is_repeat:
                call.warn(f"--label is ignored in {quoted(pattern)}, which the tasks write to.")
            # Tasks that share a file would empty it of each other's lines.
            sharers = max(counts.values()) if letters & {"n", "N"} else sum(counts.values())
            arrow = ">" if not appends and ("t" in letters or sharers == 1) else ">>"
            target = ">&1" if is_repeat else f"{arrow} {_shell_word(pattern, job)}"
            steps.append(f"exec {descriptor}{target}")
        elif pattern and is_repeat:
            os.dup2(STDOUT, STDERR)
        elif pattern:
            name = slurm_file_names.expand(pattern, job.file_codes)
            with open(
                os.path.join(options.text("--chdir") or "", name), "ab" if appends else "wb"
            ) as file:
                os.dup2(file.fileno(), descriptor)
    return steps


def _input(call: Call, options: Options, job: Record, counts: dict[str, int]) -> list[str]:
    wish = options.text("--input") or "all"
    if wish.lower() in ("none", os.devnull):
        return []
    # As in Slurm, a number that is no task's rank names a file.
    if wish.lower() != "all" and wish not in map(str, range(sum(counts.values()))):
        return [f"exec < {_shell_word(wish, job)}"]
    if not has_input() or os.isatty(STDIN) or _is_spent():
        return []
    rank = None if wish.lower() == "all" else int(wish)
    hosts = [name for name, count in counts.items() for _ in range(count)]
    status, path = os.fstat(STDIN), os.path.realpath(_OWN_INPUT)
    is_file = stat.S_ISREG(status.st_mode) and not os.lseek(STDIN, 0, os.SEEK_CUR)
    if not (is_file and os.path.exists(path)):
        # A process of the same user on this host can open this one's stdin.
        path = f"/proc/{os.getpid()}/fd/0"
        here = None if job.job.image else os.environ.get("XCE_WORKER")
        readers = set(hosts if rank is None and is_file else hosts[rank or 0 :][:1])
        can_open = (is_file or stat.S_ISFIFO(status.st_mode)) and os.access(_OWN_INPUT, os.R_OK)
        if readers != {here} or not can_open:
            call.warn("stdin does not reach the tasks. Give them a file, with --input or <.")
            return []
        if rank is None and not is_file and len(hosts) > 1:
            call.warn("only task 0 gets stdin. To feed all, give a file, with --input or <.")
            rank = 0
    step = f"exec < {shlex.quote(path)}"
    return [step if rank is None else f'if [ "$SLURM_PROCID" = {rank} ]; then {step}; fi']


def _is_spent() -> bool:
    """Whether stdin is a pipe that is closed and empty."""
    poll = select.poll()
    poll.register(STDIN, select.POLLIN)
    return [events for _, events in poll.poll(0)] == [select.POLLHUP]
