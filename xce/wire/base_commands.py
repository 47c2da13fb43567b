"""The base protocol gives a command and its directory as text."""

import posixpath

SHELL_PREFIX = (b"/bin/sh", b"-c")
# By field: what jobs and tasks alike cannot ask for.
UNSERVED_LAUNCHERS = {"launcherData": "launcher data", "launcher": "a launch type"}


def shell_arguments(cmdline: str) -> tuple[bytes, ...]:
    return (*SHELL_PREFIX, cmdline.encode()) if cmdline else ()


def working_directory(home: str, directory: str) -> bytes:
    return (posixpath.join(home, directory) if directory else home).encode()
