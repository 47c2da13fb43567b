"""Where this user's state lives, and which directory holds the cluster of `xce up`."""

import os

from xce.net.text_files import FilePath, replace_file


def state_directory() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(
        base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "xce"
    )


def default_local_directory() -> str:
    return os.path.join(state_directory(), "local")


def current_local_directory() -> str:
    """The directory of the latest `xce up` if it is still there, and else the default one."""
    try:
        with open(_pointer(), "rb") as file:
            directory = os.fsdecode(file.read().removesuffix(b"\n"))
    except OSError:
        return default_local_directory()
    usable = os.path.isabs(directory) and os.path.isfile(os.path.join(directory, "client.toml"))
    return directory if usable else default_local_directory()


def remember_local_directory(directory: FilePath) -> None:
    os.makedirs(state_directory(), mode=0o700, exist_ok=True)
    replace_file(_pointer(), os.fsencode(os.path.abspath(directory)) + b"\n")


def _pointer() -> str:
    return os.path.join(state_directory(), "current-local")
