"""Reading small text files, with errors that name the file, and writing them whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import printable, without_secrets
from xce.model.toml_text import decode_text
from xce.model.units import format_size

FilePath = str | os.PathLike[str]


@contextmanager
def blaming_file(path: FilePath) -> Iterator[None]:
    """Put the file's name before the errors raised inside."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(without_secrets(f"{printable(os.fspath(path))}: {error}")) from None


def read_text(path: FilePath) -> str:
    """Read a settings file. Call it under `blaming_file`."""
    try:
        with open(path, "rb") as file:
            return read_stream(file)
    except FileNotFoundError:
        if without_secrets(os.fspath(path)) != os.fspath(path):
            raise InvalidInput("this is a token. Put it in a client.toml, as `token`.") from None
        raise InvalidInput("no such file. Check the path; `xce init` writes these files.") from None
    except IsADirectoryError:
        raise InvalidInput("this is a directory. Give the path of a .toml file in it.") from None
    except PermissionError:
        raise InvalidInput("permission denied. Ask the file's owner for a copy.") from None
    except OSError as error:
        raise InvalidInput(f"can't be read ({error.strerror}). Check the path.") from None


def read_stream(stream: BinaryIO) -> str:
    data = stream.read(limits.CONFIG_BYTES + 1)
    if len(data) > limits.CONFIG_BYTES:
        raise InvalidInput(
            f"the file is larger than {format_size(limits.CONFIG_BYTES)}. "
            "Check the path, or shorten the file."
        )
    return decode_text(data)


def replace_file(path: FilePath, data: bytes) -> None:
    """Write a private file so that a reader sees the old content or the new, never a part."""
    temporary = f"{os.fspath(path)}.{os.getpid()}.new"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
