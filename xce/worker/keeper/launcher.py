"""Preparing the place where an attempt's commands run, and clearing it up after the last."""

import codecs
import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from xce.model.attempts import AttemptId
from xce.model.job_ids import format_job_id
from xce.model.jobs import Input
from xce.model.launch import Volume
from xce.worker import layout
from xce.worker.accounts import Account, account_for, acting_as
from xce.worker.clock import now_ms
from xce.worker.core.keeper_effects import SpawnFetch
from xce.worker.core.keeper_messages import Launch
from xce.worker.core.variables import VOLUME_PREFIX
from xce.worker.keeper import command, containers, procfs
from xce.worker.keeper.cgroups import Cgroups
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart, cannot_enter, host_fault
from xce.worker.keeper.fetchers import Fetchers
from xce.worker.keeper.outputs import Outputs, note_ends
from xce.worker.keeper.scratch import Scratch, Scratches, write_file
from xce.worker.keeper.spawning import Setting, Spawner
from xce.worker.keeper.volumes import Volumes

# Gives a command the input that it should have.
Connect = Callable[[Setting], Setting]


@dataclass(slots=True)
class _Place:
    account: Account
    scratch: Scratch
    directory: bytes = b""
    files: list[str] = field(default_factory=list)  # To remove.
    volumes: dict[bytes, bytes] = field(default_factory=dict)  # Their paths, by variable.


class Launcher:
    """Every path that a user names is touched only with that user's rights.

    The `start` methods return a pid or raise `CannotStart`. Either way, `clear_up` must follow.
    """

    def __init__(
        self, data_dir: Path, journal: str, scratches: Scratches, cgroups: Cgroups
    ) -> None:
        self.spawner = Spawner()
        self.fetchers = Fetchers(data_dir, self.spawner)
        self._spool = str(data_dir / layout.SPOOL)
        self._journal = journal
        self._scratches, self._cgroups = scratches, cgroups
        self._volumes = Volumes(data_dir, journal)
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
        with self._starting(attempt, launch) as setting:
            interpreter = self._interpreter(attempt, launch.script)
            arguments = [*interpreter, *launch.arguments]
            environment = setting.environment
            if launch.container:
                directories = (environment[b"TMPDIR"], *self._places[attempt].volumes.values())
                own = [Volume(each, each, writable=True) for each in directories]
                files = (environment[b"XCE_HOSTFILE"], *interpreter[-1:])
                files += (environment[b"LSB_DJOB_HOSTFILE"],) if launch.slots else ()
                own += (Volume(each, each) for each in files)
                with acting_as(setting.account):
                    box = self._box(attempt, launch, setting)
                    arguments, environment = containers.run_command(box, arguments, own)
            ready = setting._replace(environment=environment)
            return self.spawner.spawn(arguments, connect(ready) if connect else ready)

    def start_shell(
        self, attempt: AttemptId, launch: Launch, text: bytes, variables: dict[bytes, bytes]
    ) -> int:
        """Run a hook or a checkpoint command, with the job's directory, environment and output."""
        with self._starting(attempt, launch) as setting:
            setting.environment.update(variables)
            return self.spawner.spawn([command.SHELL, b"-c", text], setting)

    def start_fetch(self, spawn: SpawnFetch) -> int:
        with self._starting(spawn.attempt, spawn.launch) as setting:
            place = self._places[spawn.attempt]
            path = place.scratch.path_for(layout.name_of(spawn.attempt) + layout.FETCH_SUFFIX)
            place.files.append(path)
            return self.fetchers.start(spawn, setting, path)

    def start_clean_up(self, attempt: AttemptId, launch: Launch) -> int:
        with self._starting(attempt, launch) as setting, open(os.devnull, "wb") as null:
            with acting_as(setting.account):
                box = self._box(attempt, launch, setting)
                arguments, environment = containers.clean_up_command(box)
            streams = (self._null, null.fileno(), setting.streams[2])
            return self.spawner.spawn(
                arguments, setting._replace(environment=environment, streams=streams)
            )

    def start_check(
        self, attempt: AttemptId, launch: Launch, words: tuple[bytes, ...], marker: bytes
    ) -> tuple[int, int]:
        """Return the pid, and a pipe from its output, which is kept out of the job's."""
        with _explained(), ExitStack() as on_failure, ExitStack() as always:
            with self.as_owner(attempt):  # Or it could not open /dev/stderr.
                reading, writing = os.pipe()
            on_failure.callback(os.close, reading)
            always.callback(os.close, writing)
            os.set_blocking(reading, False)
            environment = _environment_in(self._places[attempt], launch)
            setting = self._setting(attempt, launch, environment, (writing, writing))
            setting.environment[procfs.MARKER] = marker
            pid = self.spawner.spawn(list(words), setting)
            on_failure.pop_all()
        return pid, reading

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

    @contextmanager
    def _starting(self, attempt: AttemptId, launch: Launch) -> Iterator[Setting]:
        outputs = Outputs(f"{self._spool}/{layout.name_of(attempt)}")
        try:
            with _explained():
                yield self._prepare(attempt, launch, outputs)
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
        environment = _environment_in(place, launch)
        outputs.divert(launch, place.account, place.directory, attempt.job_id, is_first=is_first)
        if is_first:
            place.scratch.provide(name, place.account)
            is_inside = place.scratch is self._scratches.own
            for volume in launch.volumes:
                path = self._volumes.provide(volume, place.account, reaches_data_dir=is_inside)
                place.volumes[VOLUME_PREFIX + volume.name.upper().encode()] = path
        stdout, stderr = outputs.descriptors
        return self._setting(attempt, launch, environment, (stdout, stderr))

    def _setting(
        self,
        attempt: AttemptId,
        launch: Launch,
        environment: dict[bytes, bytes],
        outputs: tuple[int, int],
    ) -> Setting:
        place, name = self._places[attempt], layout.name_of(attempt)
        environment.update(launch.variables)
        environment.update(place.volumes)
        environment[b"TMPDIR"] = os.fsencode(place.scratch.path_for(name))
        environment[b"XCE_JOB_ID"] = format_job_id(attempt.job_id).encode()
        environment[b"XCE_ATTEMPT"] = b"%d" % attempt.number
        environment[b"XCE_HOSTFILE"] = os.fsencode(_host_file(place, name, launch))
        if launch.slots:
            slot_file = os.fsencode(_slot_file(place, name, launch))
            environment[b"LSB_DJOB_HOSTFILE"] = environment[b"LSB_DJOB_RANKFILE"] = slot_file
        environment[b"XCE_CHECKPOINT_DIR"] = self.checkpoint_directory(attempt, launch)
        environment[procfs.MARKER] = self.marker(attempt)
        streams, cgroups = (self._null, *outputs), self._cgroups.enter(attempt, launch)
        umask = launch.umask & 0o777
        return Setting(place.directory, environment, umask, streams, place.account, cgroups)

    def _box(self, attempt: AttemptId, launch: Launch, setting: Setting) -> containers.Box:
        if launch.container is None or launch.launcher is None:
            raise CannotStart(
                NOT_PREPARED,
                "since the submit, cluster.toml has dropped the job's launcher, or one of its "
                "volumes or parameters: submit it again to learn which",
            )
        # Not the marker itself, since anyone can read the name.
        unique = hashlib.sha256(self.marker(attempt)).hexdigest()[:8]
        return containers.Box(
            launch.launcher,
            launch.container,
            f"xce-{layout.name_of(attempt)}-{unique}".encode(),
            setting.directory,
            setting.environment,
            setting.umask,
            has_terminal=launch.input is Input.TERMINAL,
            has_gpus=launch.has_gpus,
        )

    def _interpreter(self, attempt: AttemptId, script: bytes) -> list[bytes]:
        if not script:
            return []
        place, script = self._places[attempt], script.removeprefix(codecs.BOM_UTF8)
        path = place.scratch.path_for(layout.name_of(attempt) + layout.SCRIPT_SUFFIX)
        place.files.append(path)
        write_file(path, script, 0o700, place.account)
        return command.script_command(script, os.fsencode(path))


@contextmanager
def _explained() -> Iterator[None]:
    """What users name raises `CannotStart` itself, so any `OSError` is the worker's own."""
    try:
        yield
    except OSError as error:
        raise host_fault("prepare the job", error) from error
    except ValueError as error:
        raise CannotStart(NOT_PREPARED, f"the job can't be run: {error}") from error


def _environment_in(place: _Place, launch: Launch) -> dict[bytes, bytes]:
    """It also settles the place's directory."""
    with acting_as(account := place.account):
        home = account.home if os.path.isdir(account.home) else b"/"  # Some accounts have none.
        place.directory = launch.directory or home
        _check_directory(place.directory)
        return command.environment_from(launch.environment, account.name, home, place.directory)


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


def _host_file(place: _Place, name: str, launch: Launch) -> str:
    if launch.host_file.count(b"\n") <= 1:
        return place.scratch.shared_host_file(launch.host_file)
    return _own_file(place, name + layout.HOST_FILE_SUFFIX, launch.host_file)


def _slot_file(place: _Place, name: str, launch: Launch) -> str:
    lines = "".join(f"{host}\n" * count for host, count in launch.slots.items())
    return _own_file(place, name + layout.SLOT_FILE_SUFFIX, lines.encode())


def _own_file(place: _Place, name: str, content: bytes) -> str:
    path = place.scratch.path_for(name)
    if path not in place.files:
        place.files.append(path)
        write_file(path, content, 0o400, place.account)
    return path


def _check_directory(directory: bytes) -> None:
    try:
        is_directory = stat.S_ISDIR(os.stat(directory).st_mode)
    except OSError as error:
        raise cannot_enter(directory, error.strerror) from error
    if not (is_directory and os.access(directory, os.X_OK, effective_ids=True)):
        raise cannot_enter(directory, os.strerror(errno.EACCES if is_directory else errno.ENOTDIR))
