"""The base protocol's fields in `runtasks`, and in the notices that follow it."""

from msgspec.structs import replace

from xce.model.attempts import NO_EXIT_CODE, Ending
from xce.model.task_messages import RunTasks, TaskGroup, TaskNotice
from xce.wire.base_commands import shell_arguments, working_directory
from xce.wire.bounds import NotServed
from xce.wire.loading import Builder, Reader

_NEVER_RAN = (Ending.NOT_STARTED, Ending.PRE_EXEC_FAILED, Ending.HOST_FAULT)
# By field. A task runs in whatever its job runs in.
_UNSERVED = {"launcherData": "launcher data", "launcher": "a launch type"}


def write_notify(builder: Builder, request: RunTasks) -> None:
    """Inverted, so that a program which knows nothing of the field gets notices."""
    builder.isQuiet = not request.notify


def read_notify(reader: Reader) -> tuple[bool]:
    return (not reader.isQuiet,)


def complete_group(reader: Reader, group: TaskGroup) -> TaskGroup:
    arguments = shell_arguments(reader.cmdline)
    directory = working_directory(reader.home, reader.textDirectory)
    unserved = [what for name, what in _UNSERVED.items() if reader._get(name)]
    if arguments and group.arguments:
        unserved.append("both a command line and arguments")
    if directory and group.directory:
        unserved.append("a directory as both text and bytes")
    if unserved:
        raise NotServed("a runtasks with " + " and ".join(unserved))
    return replace(
        group, arguments=arguments or group.arguments, directory=directory or group.directory
    )


def is_running(notice: TaskNotice) -> bool:
    return notice.task.result is None


def has_failed(notice: TaskNotice) -> bool:
    result = notice.task.result
    return result is not None and (result.ending in _NEVER_RAN or result.exit_code == NO_EXIT_CODE)


def write_notice(builder: Builder, notice: TaskNotice) -> None:
    task = notice.task
    builder.host = task.worker
    builder.rank = min(task.rank, 2**31 - 1)
    if task.result is None:
        builder.pids = [task.pid]
        builder.unsignedClientIndex = notice.client_index % 2**32
        return
    builder.exitCode = task.result.exit_code
    if has_failed(notice):
        builder.detail = task.result.detail
