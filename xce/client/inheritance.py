"""What a job takes over from the process that submits it."""

import os
from collections.abc import Mapping

from xce.model.dialect_names import DIALECT_VARIABLES
from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted

# They describe the job that the submitter itself runs in, if any.
_PARENT_VARIABLES = frozenset(
    b"XCE_" + name
    for name in (
        *(b"JOB_ID", b"ATTEMPT", b"ARRAY_ID", b"ARRAY_INDEX", b"JOB_NAME", b"QUEUE", b"JOB_SET"),
        *(b"WORKER", b"CPUS", b"TASKS", b"HOSTS", b"HOSTFILE", b"TASK_RANK", b"TASK_COUNT"),
        *(b"CHECKPOINT_DIR", b"RESTART", b"EXIT_CODE", b"JOB_PID", b"JOB_PIDS"),
        *(b"HOST", b"SERVICE", b"INSTANCE", b"CRON_TICK"),
    )
)
_PARENT_PREFIXES = (b"XCE_PORT_", b"XCE_VOLUME_")

_last_environment: tuple[dict[bytes, bytes], bytes] = ({}, b"")
_is_withheld = False

_USUAL_UMASK = 0o022


def withhold() -> None:
    """For a process that submits for others: from now on, no job takes anything over from it."""
    global _is_withheld  # noqa: PLW0603
    _is_withheld = True
    # Scripts' option lines read variables by name, and times of day are read in $TZ.
    os.environ.clear()
    os.environ["TZ"] = "UTC"


def is_withheld() -> bool:
    return _is_withheld


def origin() -> str:
    return "" if _is_withheld else printable(os.uname().nodename)


def _join(variables: Mapping[bytes, bytes]) -> bytes:
    return b"".join(b"%b=%b\0" % pair for pair in variables.items())


def _inherited(variables: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    dropped = _PARENT_VARIABLES
    if b"XCE_JOB_ID" in variables:  # Outside a job these are the user's own choice.
        dropped |= {b"CUDA_VISIBLE_DEVICES", *DIALECT_VARIABLES}
    return {
        name: value
        for name, value in variables.items()
        if name and name not in dropped and not name.startswith(_PARENT_PREFIXES)
    }


def environment(overrides: Mapping[bytes, bytes], clean: bool) -> bytes:
    global _last_environment  # noqa: PLW0603
    if clean or _is_withheld:
        return _join(overrides)
    # Walking `os.environb` would cost more than the rest of a submit; the dict behind it is quick.
    current = dict(getattr(os.environb, "_data", os.environb))
    if overrides:
        return _join({**_inherited(current), **overrides})
    last = _last_environment
    if current != last[0]:
        last = _last_environment = (current, _join(_inherited(current)))
    return last[1]


def file_path(wanted: bytes) -> bytes:
    """No shell has expanded a `~`, and the worker would make a directory of that name."""
    if not wanted.startswith(b"~/"):
        return wanted
    if _is_withheld:
        raise InvalidInput(f"{quoted(wanted)} starts with ~. Give it from / or from `cwd`.")
    return os.path.expanduser(wanted)


def directory(wanted: bytes) -> bytes:
    """An absolute path. `wanted` is relative to the current directory, and may be empty."""
    if wanted.startswith(b"/"):
        return wanted
    if _is_withheld and wanted:
        raise InvalidInput(
            f"The directory {quoted(wanted)} is relative, and this request comes from none. "
            "Give an absolute path."
        )
    if _is_withheld:
        return b""  # The owner's home on the worker, or for a task its job's directory.
    try:
        current = os.getcwdb()
    except OSError as error:
        raise InvalidInput(
            f"The current directory can't be found ({error.strerror}). Change to one that exists, "
            "or give the job an absolute directory with --cwd."
        ) from None
    # Not normalised: `link/..` must mean on the worker what it means here.
    return current if wanted in (b"", b".") else os.path.join(current, wanted)


def umask() -> int:
    if _is_withheld:
        return _USUAL_UMASK
    # `os.umask` can only be read by changing it, which would race with other threads' files.
    try:
        descriptor = os.open("/proc/self/status", os.O_RDONLY)
        try:
            return int(os.read(descriptor, 256).partition(b"\nUmask:")[2][:5], 8)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        mask = os.umask(0o077)
        os.umask(mask)
        return mask
