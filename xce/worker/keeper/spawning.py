"""Starting one process, in a session of its own."""

import errno
import fcntl
import os
import signal
import subprocess
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

import msgspec

from xce.worker.accounts import Account
from xce.worker.keeper import command
from xce.worker.keeper.cgroups import Entry
from xce.worker.keeper.failure import (
    NOT_EXECUTABLE,
    NOT_FOUND,
    NOT_PREPARED,
    CannotStart,
    cannot_enter,
    host_fault,
    shown,
)
from xce.worker.keeper.hierarchies import write

_HANDLED_SIGNALS = (signal.SIGCHLD, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ)
_RECORD_BYTES = 2048  # No more than a pipe takes in one piece.
_NICEST = 19
_NO_DESCRIPTOR_ABOVE = 2**31 - 1


class Setting(NamedTuple):
    directory: bytes
    environment: dict[bytes, bytes]
    umask: int
    streams: tuple[int, int, int]
    account: Account
    cgroups: Entry = Entry()
    is_terminal: bool = False


Start = Callable[[bytes, list[bytes], Setting], int]


class Spawner:
    """A forked child is not waited for once it has left our session. As another user's, it could
    be stopped, or be led to a file system that never answers, and would take the keeper along."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._failures: dict[int, CannotStart] = {}

    def spawn(self, arguments: list[bytes], setting: Setting) -> int:
        """Return the pid, or raise `CannotStart`. Ask `failure_of` once it has exited."""
        if any(b"\0" in each for each in (*arguments, setting.directory)):
            raise ValueError("embedded null byte")
        files, way_back, is_nice = setting.cgroups
        is_plain = setting.account.is_own and not (setting.is_terminal or is_nice)
        if is_plain and (way_back or not files):
            try:
                _join(files)
                return _run(arguments, setting, _by_vfork)
            finally:
                _join(way_back)
        self._collect()
        waiting, leaving = os.pipe()
        try:
            try:
                pid = os.fork()
                if not pid:
                    self._become(arguments, setting)
            except OSError as error:
                raise host_fault("start a process", error) from error
            finally:
                os.close(leaving)
            os.read(waiting, 1)
        finally:
            os.close(waiting)
        return pid

    def failure_of(self, pid: int) -> CannotStart | None:
        """Why a process that has exited never got to its program."""
        self._collect()
        return self._failures.pop(pid, None)

    def _collect(self) -> None:
        with suppress(BlockingIOError):
            while record := os.read(self._reading, _RECORD_BYTES):
                pid, *failure = msgspec.json.decode(record)
                self._failures[pid] = CannotStart(*failure)

    def _become(self, arguments: list[bytes], setting: Setting) -> NoReturn:
        exit_code = NOT_PREPARED
        try:
            try:
                self._leave_keeper(setting)
            except OSError as error:
                raise host_fault("prepare the job's process", error) from error
            try:
                os.chdir(setting.directory)
            except OSError as error:
                raise cannot_enter(setting.directory, error.strerror) from error
            _run(arguments, setting, _by_exec)
        except CannotStart as failure:
            exit_code = failure.exit_code
            record = (os.getpid(), exit_code, failure.detail[:300], failure.is_host_fault)
            with suppress(OSError):
                os.write(self._writing, msgspec.json.encode(record).ljust(_RECORD_BYTES))
            os.write(2, f"xce: {failure.detail}\n".encode())
        finally:
            os._exit(exit_code)

    def _leave_keeper(self, setting: Setting) -> None:
        """The owner's environment and paths play no part until root's rights are gone."""
        signal.set_wakeup_fd(-1)
        for number in _HANDLED_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        for target, descriptor in enumerate(setting.streams):
            os.dup2(descriptor, target)
        if setting.is_terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        os.closerange(3, self._writing)
        os.closerange(self._writing + 1, _NO_DESCRIPTOR_ABOVE)
        _join(setting.cgroups.files)
        if setting.cgroups.is_nice:
            os.setpriority(os.PRIO_PROCESS, 0, _NICEST)
            with suppress(OSError):  # Where the kernel groups by session, only this has an effect.
                write("/proc/self/autogroup", _NICEST)
        if not (account := setting.account).is_own:
            os.setgroups(account.groups)
            os.setresgid(account.gid, account.gid, account.gid)
            os.setresuid(account.uid, account.uid, account.uid)
        os.umask(setting.umask)


def _join(files: tuple[str, ...]) -> None:
    for path in files:
        write(path, 0)


def _run(arguments: list[bytes], setting: Setting, start: Start) -> int:
    search_path = setting.environment.get(b"PATH", command.DEFAULT_PATH)
    name = arguments[0] if arguments else b""
    program = command.find_program(name, search_path, setting.directory)
    path = os.path.join(setting.directory, program)
    try:
        try:
            return start(program, arguments, setting)
        except OSError as error:
            if error.errno != errno.ENOEXEC or not command.is_text(path):
                raise
        return start(command.SHELL, [command.SHELL, b"--", program, *arguments[1:]], setting)
    except OSError as error:
        raise _explained(error, program, path) from error


def _by_exec(program: bytes, arguments: list[bytes], setting: Setting) -> NoReturn:
    os.execve(program, arguments, setting.environment)


def _by_vfork(program: bytes, arguments: list[bytes], setting: Setting) -> int:
    """It never copies the keeper's memory, and so takes a quarter of a fork's time."""
    process = subprocess.Popen(
        arguments,
        executable=program,
        stdin=setting.streams[0],
        stdout=setting.streams[1],
        stderr=setting.streams[2],
        cwd=setting.directory,
        env=setting.environment,
        umask=setting.umask,
        start_new_session=True,
    )
    process.returncode = 0  # Or `subprocess` would reap it behind the keeper's back.
    return process.pid


def _explained(error: OSError, program: bytes, path: bytes) -> CannotStart:
    # Without a file's name, it was the fork that failed, through no fault of the program.
    if not error.filename:
        return host_fault("start a process", error)
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        reason = "no such file"
        if os.path.exists(path):
            reason = "its interpreter was not found (check its #! line, and for CRLF line ends)"
        return CannotStart(NOT_FOUND, f"{shown(program)}: {reason}")
    number = errno.EISDIR if os.path.isdir(path) else error.errno or errno.EINVAL
    return CannotStart(NOT_EXECUTABLE, f"can't execute {shown(program)}: {os.strerror(number)}")
