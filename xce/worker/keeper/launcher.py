"""Starting an attempt's first process, and clearing up after its last."""

import errno
import os
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from xce.model.attempts import AttemptId
from xce.worker import layout
from xce.worker.core.keeper_messages import Launch
from xce.worker.keeper import command, procfs
from xce.worker.keeper.failure import NOT_EXECUTABLE, NOT_FOUND, NOT_PREPARED, CannotStart, shown
from xce.worker.keeper.outputs import Outputs, note_ends
from xce.worker.keeper.trash import Trash


class Launcher:
    """Every job runs as the keeper's own user, whatever `Launch.user` says."""

    def __init__(self, data_dir: Path, journal: str, trash: Trash) -> None:
        self._spool = str(data_dir / layout.SPOOL)
        self._temporary = str(data_dir / layout.TEMPORARY)
        self._journal = journal
        self._trash = trash
        self._account = command.own_account()
        self._null = os.open(os.devnull, os.O_RDONLY)

    def marker(self, attempt: AttemptId) -> bytes:
        return f"{self._journal}-{layout.name_of(attempt)}".encode()

    def start(self, attempt: AttemptId, launch: Launch) -> int:
        """Return the pid, or raise `CannotStart`. Either way, `clear_up` must follow."""
        outputs = Outputs(f"{self._spool}/{layout.name_of(attempt)}")
        try:
            return self._start(attempt, launch, outputs)
        except CannotStart as failure:
            outputs.complain(failure.detail)
            raise
        except (OSError, ValueError) as error:
            detail = f"the worker could not prepare the job: {error}"
            outputs.complain(detail)
            raise CannotStart(NOT_PREPARED, detail) from error
        finally:
            outputs.close()

    def clear_up(self, attempt: AttemptId, *, may_linger: bool) -> None:
        """`may_linger`: some process of the attempt could still be alive."""
        name = layout.name_of(attempt)
        note_ends(f"{self._spool}/{name}")
        (self._trash.discard if may_linger else self._trash.take_back)(f"{self._temporary}/{name}")
        with suppress(OSError):
            os.unlink(f"{self._temporary}/{name}{layout.SCRIPT_SUFFIX}")

    def clear_up_everything(self) -> None:
        """With no job running. A power loss may have undone an earlier `clear_up`."""
        for name in os.listdir(self._temporary):
            self._trash.discard(f"{self._temporary}/{name}")

    def _start(self, attempt: AttemptId, launch: Launch, outputs: Outputs) -> int:
        outputs.open_spool()
        directory = launch.directory or self._account.home
        _check_directory(directory)
        outputs.divert(launch, directory, attempt.job_id)

        temporary = os.fsencode(f"{self._temporary}/{layout.name_of(attempt)}")
        self._trash.provide(os.fsdecode(temporary))
        environment = command.environment_from(launch.environment, self._account, directory)
        environment[b"TMPDIR"] = temporary
        environment[b"XCE_JOB_ID"] = b"%d" % attempt.job_id
        environment[b"XCE_ATTEMPT"] = b"%d" % attempt.number
        environment[procfs.MARKER] = self.marker(attempt)

        arguments = list(launch.arguments)
        if launch.script:
            script_path = temporary + layout.SCRIPT_SUFFIX.encode()
            arguments[:0] = command.script_command(launch.script, script_path)
        search_path = environment.get(b"PATH", command.DEFAULT_PATH)
        program = command.find_program(arguments[0] if arguments else b"", search_path, directory)

        def spawn(program: bytes, arguments: list[bytes]) -> int:
            # These options keep `subprocess` on its vfork path; `user` or `preexec_fn` would not.
            process = subprocess.Popen(
                arguments,
                executable=program,
                stdin=self._null,
                stdout=outputs.descriptors[0],
                stderr=outputs.descriptors[1],
                cwd=directory,
                env=environment,
                umask=launch.umask & 0o777,
                start_new_session=True,
            )
            process.returncode = 0  # Or `subprocess` would reap it behind the keeper's back.
            return process.pid

        try:
            return spawn(program, arguments)
        except OSError as error:
            path = os.path.join(directory, program)
            if error.errno == errno.ENOEXEC and command.is_text(path):
                return spawn(command.SHELL, [command.SHELL, b"--", program, *arguments[1:]])
            raise _explained(error, program, path) from error


def _check_directory(directory: bytes) -> None:
    try:
        is_directory = stat.S_ISDIR(os.stat(directory).st_mode)
    except OSError as error:
        reason = error.strerror
    else:
        if is_directory and os.access(directory, os.X_OK):
            return
        reason = os.strerror(errno.EACCES if is_directory else errno.ENOTDIR)
    raise CannotStart(
        NOT_PREPARED,
        f"can't enter the directory {shown(directory)} on the worker: {reason}. "
        "Submit with a --cwd that exists there",
    )


def _explained(error: OSError, program: bytes, path: bytes) -> CannotStart:
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        reason = "no such file"
        if os.path.exists(path):
            reason = "its interpreter was not found (check its #! line, and for CRLF line ends)"
        return CannotStart(NOT_FOUND, f"{shown(program)}: {reason}")
    number = errno.EISDIR if os.path.isdir(path) else error.errno or errno.EINVAL
    # Without a file's name, it was the fork that failed, through no fault of the program.
    exit_code = NOT_EXECUTABLE if error.filename else NOT_PREPARED
    return CannotStart(exit_code, f"can't execute {shown(program)}: {os.strerror(number)}")
