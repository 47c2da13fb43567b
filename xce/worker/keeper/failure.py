"""Why a job could not start, and whose fault that is."""

from xce.model.text import quoted

NOT_FOUND = 127
NOT_EXECUTABLE = 126
NOT_PREPARED = 1
_SHOWN_BYTES = 400


class CannotStart(Exception):
    def __init__(self, exit_code: int, detail: str, is_host_fault: bool = False) -> None:
        super().__init__(detail)
        self.exit_code, self.detail, self.is_host_fault = exit_code, detail, is_host_fault


def host_fault(work: str, error: OSError) -> CannotStart:
    """Only for work that nothing in a job's description can upset: it helps to close the host."""
    return CannotStart(NOT_PREPARED, f"the worker could not {work}: {error}", is_host_fault=True)


def cannot_enter(directory: bytes, reason: str | None) -> CannotStart:
    return CannotStart(
        NOT_PREPARED,
        f"can't enter the directory {shown(directory)} on the worker: {reason}. "
        "Submit with a --cwd that exists there",
    )


def shown(name: bytes) -> str:
    return quoted(name, _SHOWN_BYTES)
