"""The base protocol gives a command and its directory as text."""

import posixpath

SHELL_PREFIX = (b"/bin/sh", b"-c")


def shell_arguments(cmdline: str) -> tuple[bytes, ...]:
    return (*SHELL_PREFIX, cmdline.encode()) if cmdline else ()


def working_directory(home: str, directory: str) -> bytes:
    return (posixpath.join(home, directory) if directory else home).encode()
