"""Preparing the place where an attempt's commands run, and clearing it up after the last."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from xce.model.attempts import AttemptId
from xce.model.job_ids import format_job_id
from xce.worker import layout
from xce.worker.core.keeper_messages import Launch
from xce.worker.keeper import command, procfs
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart, host_fault, shown
from xce.worker.keeper.outputs import Outputs, note_ends
from xce.worker.keeper.spawning import Setting, spawn
from xce.worker.keeper.trash import Trash

# Gives a command the input that it should have.
Connect = Callable[[Setting], Setting]


class Launcher:
    """Every job runs as the keeper's own user, whatever `Launch.user` says.

    The `start` methods return a pid or raise `CannotStart`. Either way, `clear_up` must follow.
    """

    def __init__(self, data_dir: Path, journal: str, trash: Trash) -> None:
        self._spool = str(data_dir / layout.SPOOL)
        self._temporary = str(data_dir / layout.TEMPORARY)
        self._host_files = str(data_dir / layout.HOST_FILES)
        self._journal = journal
        self._trash = trash
        self._account = command.own_account()
        self._null = os.open(os.devnull, os.O_RDONLY)
        self._prepared: dict[AttemptId, list[str]] = {}  # With the files to remove.
        self._shared_host_files: dict[bytes, tuple[str, tuple[int, int]]] = {}  # By content.

    def marker(self, attempt: AttemptId) -> bytes:
        return f"{self._journal}-{layout.name_of(attempt)}".encode()

    def checkpoint_directory(self, launch: Launch, relative: bytes = b"") -> bytes:
        directory = launch.directory or self._account.home
        return os.path.join(directory, relative or launch.checkpoint_directory)

    def start_job(self, attempt: AttemptId, launch: Launch, connect: Connect | None) -> int:
        return self._start(attempt, launch, None, {}, connect)

    def start_shell(
        self, attempt: AttemptId, launch: Launch, text: bytes, variables: dict[bytes, bytes]
    ) -> int:
        """Run a hook or a checkpoint command, with the job's directory, environment and output."""
        return self._start(attempt, launch, text, variables, None)

    def clear_up(self, attempt: AttemptId, *, may_linger: bool) -> None:
        """`may_linger`: some process of the attempt could still be alive."""
        name = layout.name_of(attempt)
        note_ends(f"{self._spool}/{name}")
        (self._trash.discard if may_linger else self._trash.take_back)(f"{self._temporary}/{name}")
        for path in self._prepared.pop(attempt, ()):
            with suppress(OSError):
                os.unlink(path)

    def clear_up_everything(self) -> None:
        """With no job running. A power loss may have undone an earlier `clear_up`."""
        for name in os.listdir(self._temporary):
            self._trash.discard(f"{self._temporary}/{name}")

    def _start(
        self,
        attempt: AttemptId,
        launch: Launch,
        text: bytes | None,
        variables: dict[bytes, bytes],
        connect: Connect | None,
    ) -> int:
        outputs = Outputs(f"{self._spool}/{layout.name_of(attempt)}")
        try:
            # What users name raises `CannotStart` itself, so any `OSError` is the worker's own.
            try:
                setting = self._prepare(attempt, launch, outputs)
                setting.environment.update(variables)
                if text is not None:
                    return spawn([command.SHELL, b"-c", text], setting)
                arguments = [*self._interpreter(attempt, launch.script), *launch.arguments]
                return spawn(arguments, connect(setting) if connect else setting)
            except OSError as error:
                raise host_fault("prepare the job", error) from error
            except ValueError as error:
                raise CannotStart(NOT_PREPARED, f"the job can't be run: {error}") from error
        except CannotStart as failure:
            outputs.complain(failure.detail)
            raise
        finally:
            outputs.close()

    def _prepare(self, attempt: AttemptId, launch: Launch, outputs: Outputs) -> Setting:
        is_first = attempt not in self._prepared
        self._prepared.setdefault(attempt, [])
        outputs.open_spool()
        directory = launch.directory or self._account.home
        _check_directory(directory)
        outputs.divert(launch, directory, attempt.job_id, is_first=is_first)
        temporary = f"{self._temporary}/{layout.name_of(attempt)}"
        if is_first:
            self._trash.provide(temporary)

        environment = command.environment_from(launch.environment, self._account, directory)
        environment.update(launch.variables)
        environment[b"TMPDIR"] = os.fsencode(temporary)
        environment[b"XCE_JOB_ID"] = format_job_id(attempt.job_id).encode()
        environment[b"XCE_ATTEMPT"] = b"%d" % attempt.number
        environment[b"XCE_HOSTFILE"] = os.fsencode(self._host_file(attempt, launch, is_first))
        environment[b"XCE_CHECKPOINT_DIR"] = self.checkpoint_directory(launch)
        environment[procfs.MARKER] = self.marker(attempt)
        stdout, stderr = outputs.descriptors
        return Setting(directory, environment, launch.umask & 0o777, (self._null, stdout, stderr))

    def _interpreter(self, attempt: AttemptId, script: bytes) -> list[bytes]:
        if not script:
            return []
        path = f"{self._temporary}/{layout.name_of(attempt)}{layout.SCRIPT_SUFFIX}"
        self._prepared[attempt].append(path)
        return command.script_command(script, os.fsencode(path))

    def _host_file(self, attempt: AttemptId, launch: Launch, is_first: bool) -> str:
        content = launch.host_file
        if content.count(b"\n") > 1:
            path = f"{self._temporary}/{layout.name_of(attempt)}{layout.HOST_FILE_SUFFIX}"
            if is_first:
                self._prepared[attempt].append(path)
                _write_read_only(path, content)
            return path
        # Jobs on this host alone share theirs: a new file costs a good part of a whole spawn.
        with suppress(KeyError, OSError):
            path, version = self._shared_host_files[content]
            if _version_of(path) == version:
                return path
        path = f"{self._host_files}/{int(content.rpartition(b'=')[2] or 0)}"
        os.makedirs(self._host_files, exist_ok=True)
        self._trash.discard(path)
        _write_read_only(path, content)
        self._shared_host_files[content] = path, _version_of(path)
        return path


def _version_of(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_ctime_ns


def _write_read_only(path: str, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o400), "wb") as file:
        file.write(content)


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
