"""Feeds the pipe or the terminal of a job that was submitted with one."""

from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask
from xce.client.values import JobId, parse_job_id
from xce.model import limits
from xce.model.task_messages import InputTaken, WriteInput


def write_input(
    client: BaseClient,
    job_id: JobId,
    attempt: int,
    offset: int,
    data: bytes = b"",
    *,
    is_end: bool = False,
    size: tuple[int, int] = (0, 0),
) -> Operation[int]:
    """Offer the bytes from `offset` of an attempt's input, and return the offset to go on from.

    The job may take only some. Offering any again is harmless. `size` is rows and columns.
    """
    chunk = data[: limits.INPUT_CHUNK_BYTES]
    is_end = is_end and len(chunk) == len(data)
    request = WriteInput(parse_job_id(job_id), attempt, offset, chunk, is_end, *size)
    return (yield from ask(request, InputTaken)).offset
