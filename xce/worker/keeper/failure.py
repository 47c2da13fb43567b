"""Why a job could not start."""

from xce.model.text import quoted

NOT_FOUND = 127
NOT_EXECUTABLE = 126
NOT_PREPARED = 1
_SHOWN_BYTES = 400


class CannotStart(Exception):
    def __init__(self, exit_code: int, detail: str) -> None:
        super().__init__(detail)
        self.exit_code, self.detail = exit_code, detail


def shown(name: bytes) -> str:
    return quoted(name, _SHOWN_BYTES)
