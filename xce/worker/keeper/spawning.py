"""Starting one process. No Python runs in the child, which never copies the keeper's memory."""

import errno
import os
import signal
import subprocess
from typing import NamedTuple

from xce.worker.keeper import command
from xce.worker.keeper.failure import NOT_EXECUTABLE, NOT_FOUND, CannotStart, host_fault, shown


class Setting(NamedTuple):
    directory: bytes
    environment: dict[bytes, bytes]
    umask: int
    streams: tuple[int, int, int]
    terminal: str = ""  # Its path. It takes the place of all three streams.


def spawn(arguments: list[bytes], setting: Setting) -> int:
    """Return the pid, which also names a new session, or raise `CannotStart`."""
    search_path = setting.environment.get(b"PATH", command.DEFAULT_PATH)
    name = arguments[0] if arguments else b""
    program = command.find_program(name, search_path, setting.directory)
    path = os.path.join(setting.directory, program)
    start = _on_terminal if setting.terminal else _on_streams
    try:
        try:
            return start(program, arguments, setting)
        except OSError as error:
            if error.errno != errno.ENOEXEC or not command.is_text(path):
                raise
        return start(command.SHELL, [command.SHELL, b"--", program, *arguments[1:]], setting)
    except OSError as error:
        raise _explained(error, program, path) from error


def _on_streams(program: bytes, arguments: list[bytes], setting: Setting) -> int:
    # These options keep `subprocess` on its vfork path; `user` or `preexec_fn` would not.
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


def _on_terminal(program: bytes, arguments: list[bytes], setting: Setting) -> int:
    """A session's leader gains its controlling terminal by opening it, which only `posix_spawn`
    can be told to do. That sets no directory or umask, so the keeper, with its one thread, lends
    the child its own."""
    os.chdir(setting.directory)
    own_umask = os.umask(setting.umask)
    try:
        return os.posix_spawn(
            program,
            arguments,
            setting.environment,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, setting.terminal, os.O_RDWR, 0),
                (os.POSIX_SPAWN_DUP2, 0, 1),
                (os.POSIX_SPAWN_DUP2, 0, 2),
            ],
            setsid=True,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    finally:
        os.umask(own_umask)
        os.chdir("/")


def _explained(error: OSError, program: bytes, path: bytes) -> CannotStart:
    # Without a file's name, it was the fork that failed, through no fault of the program.
    if not error.filename or error.errno == errno.EAGAIN:
        return host_fault("start a process", error)
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        reason = "no such file"
        if os.path.exists(path):
            reason = "its interpreter was not found (check its #! line, and for CRLF line ends)"
        return CannotStart(NOT_FOUND, f"{shown(program)}: {reason}")
    number = errno.EISDIR if os.path.isdir(path) else error.errno or errno.EINVAL
    return CannotStart(NOT_EXECUTABLE, f"can't execute {shown(program)}: {os.strerror(number)}")
