"""A job's id is one 64-bit number. An array's element has its index, plus one, in the top bits."""

ARRAY_BITS = 40
LAST_JOB_ID = (1 << ARRAY_BITS) - 1


def element_id(array_id: int, index: int) -> int:
    return (index + 1) << ARRAY_BITS | array_id


def is_element(job_id: int) -> bool:
    return job_id > LAST_JOB_ID


def array_of(job_id: int) -> int:
    """The id itself, if it is not an element's."""
    return job_id & LAST_JOB_ID


def index_of(job_id: int) -> int:
    """-1 if the id is not an element's."""
    return (job_id >> ARRAY_BITS) - 1


def listing_order(job_id: int) -> tuple[int, int]:
    """Elements follow their array."""
    return array_of(job_id), index_of(job_id)


def format_job_id(job_id: int) -> str:
    return f"{array_of(job_id)}.{index_of(job_id)}" if is_element(job_id) else str(job_id)
