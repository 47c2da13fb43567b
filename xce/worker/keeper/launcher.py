"""Preparing the place where an attempt's commands run, and clearing it up after the last."""

import codecs
import errno
import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from xce.model.attempts import AttemptId
from xce.model.job_ids import format_job_id
from xce.worker import layout
from xce.worker.accounts import Account, account_for, acting_as
from xce.worker.clock import now_ms
from xce.worker.core.keeper_messages import Launch
from xce.worker.keeper import command, procfs
from xce.worker.keeper.cgroups import Cgroups
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart, cannot_enter, host_fault
from xce.worker.keeper.outputs import Outputs, note_ends
from xce.worker.keeper.scratch import Scratch, Scratches, write_file
from xce.worker.keeper.spawning import Setting, Spawner

# Gives a command the input that it should have.
Connect = Callable[[Setting], Setting]


@dataclass(slots=True)
class _Place:
    account: Account
    scratch: Scratch
    directory: bytes = b""
    files: list[str] = field(default_factory=list)  # To remove.


class Launcher:
    """Every path that a user names is touched only with that user's rights.

    The `start` methods return a pid or raise `CannotStart`. Either way, `clear_up` must follow.
    """

    def __init__(
        self, data_dir: Path, journal: str, scratches: Scratches, cgroups: Cgroups
    ) -> None:
        self.spawner = Spawner()
        self._spool = str(data_dir / layout.SPOOL)
        self._journal = journal
        self._scratches, self._cgroups = scratches, cgroups
        self._null = os.open(os.devnull, os.O_RDONLY)
        self._places: dict[AttemptId, _Place] = {}

    def marker(self, attempt: AttemptId) -> bytes:
        """It tells neither the journal's id nor another attempt's marker."""
        text = f"{self._journal}-{layout.name_of(attempt)}"
        return hashlib.sha256(text.encode()).hexdigest()[:32].encode()

    def as_owner(self, attempt: AttemptId) -> AbstractContextManager[None]:
        return acting_as(self._places[attempt].account)

    def checkpoint_directory(
        self, attempt: AttemptId, launch: Launch, relative: bytes = b""
    ) -> bytes:
        return os.path.join(
            self._places[attempt].directory, relative or launch.checkpoint_directory
        )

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
        self._cgroups.leave(attempt, now_ms())
        note_ends(f"{self._spool}/{name}")
        if place := self._places.pop(attempt, None):
            trash = place.scratch.trash
            (trash.discard if may_linger else trash.take_back)(place.scratch.path_for(name))
            for path in place.files:
                with suppress(OSError):
                    os.unlink(path)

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
                    return self.spawner.spawn([command.SHELL, b"-c", text], setting)
                arguments = [*self._interpreter(attempt, launch.script), *launch.arguments]
                return self.spawner.spawn(arguments, connect(setting) if connect else setting)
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
        outputs.open_spool()
        place, name = self._places.get(attempt), layout.name_of(attempt)
        is_first = place is None
        if place is None:
            account = _owner_of(launch)
            place = self._places[attempt] = _Place(account, self._scratches.for_account(account))
        account = place.account
        with acting_as(account):
            home = account.home if os.path.isdir(account.home) else b"/"  # Some accounts have none.
            directory = place.directory = launch.directory or home
            _check_directory(directory)
            environment = command.environment_from(
                launch.environment, account.name, home, directory
            )
        outputs.divert(launch, account, directory, attempt.job_id, is_first=is_first)
        if is_first:
            place.scratch.provide(name, account)

        environment.update(launch.variables)
        environment[b"TMPDIR"] = os.fsencode(place.scratch.path_for(name))
        environment[b"XCE_JOB_ID"] = format_job_id(attempt.job_id).encode()
        environment[b"XCE_ATTEMPT"] = b"%d" % attempt.number
        environment[b"XCE_HOSTFILE"] = os.fsencode(_host_file(place, name, launch, is_first))
        environment[b"XCE_CHECKPOINT_DIR"] = self.checkpoint_directory(attempt, launch)
        environment[procfs.MARKER] = self.marker(attempt)
        stdout, stderr = outputs.descriptors
        streams, cgroups = (self._null, stdout, stderr), self._cgroups.enter(attempt, launch)
        return Setting(directory, environment, launch.umask & 0o777, streams, account, cgroups)

    def _interpreter(self, attempt: AttemptId, script: bytes) -> list[bytes]:
        if not script:
            return []
        place, script = self._places[attempt], script.removeprefix(codecs.BOM_UTF8)
        path = place.scratch.path_for(layout.name_of(attempt) + layout.SCRIPT_SUFFIX)
        place.files.append(path)
        write_file(path, script, 0o700, place.account)
        return command.script_command(script, os.fsencode(path))


def _owner_of(launch: Launch) -> Account:
    account = account_for(launch.user)
    if account is None:
        raise CannotStart(
            NOT_PREPARED,
            f"the user {launch.user} is unknown on this worker's host: ask an admin to add them",
        )
    if account.uid == 0 and not launch.may_be_root:
        raise CannotStart(
            NOT_PREPARED,
            "only an admin's job may run as root: submit it as another user, "
            "or with root's admin token",
        )
    return account


def _host_file(place: _Place, name: str, launch: Launch, is_first: bool) -> str:
    if launch.host_file.count(b"\n") <= 1:
        return place.scratch.shared_host_file(launch.host_file)
    path = place.scratch.path_for(name + layout.HOST_FILE_SUFFIX)
    if is_first:
        place.files.append(path)
        write_file(path, launch.host_file, 0o400, place.account)
    return path


def _check_directory(directory: bytes) -> None:
    try:
        is_directory = stat.S_ISDIR(os.stat(directory).st_mode)
    except OSError as error:
        raise cannot_enter(directory, error.strerror) from error
    if not (is_directory and os.access(directory, os.X_OK, effective_ids=True)):
        raise cannot_enter(directory, os.strerror(errno.EACCES if is_directory else errno.ENOTDIR))
