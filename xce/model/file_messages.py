"""The files in a job's directory, which its worker reads with its owner's rights."""

from enum import IntEnum

from xce.model.record import Record


class FileKind(IntEnum):
    FILE = 0
    DIRECTORY = 1
    OTHER = 2  # Such as a pipe, a device or a broken link. It can't be read.


class BrowseFiles(Record):
    """From a client to the primary, and on to the worker of the job's latest attempt.

    It is answered by `Files`: a page of a directory's entries, or with `read` a piece of a file.
    """

    job_id: int
    path: bytes = b""  # Within the job's directory.
    read: bool = False
    after: bytes = b""  # The last name of the previous page.
    offset: int = 0
    # The primary fills these in, whatever the client has sent.
    directory: bytes = b""
    user: str = ""
    may_be_root: bool = False
    attempt: int = 0  # The previous answer's, so that a requeue can't join two workers' files.


class FileEntry(Record):
    name: bytes
    kind: FileKind
    size: int = 0
    modified_ms: int = 0


class Files(Record):
    entries: tuple[FileEntry, ...] = ()  # In order of name.
    data: bytes = b""
    has_more: bool = False
    attempt: int = 0
