"""How much of the controllers' memory one user's jobs may take."""

from xce.model.errors import Refused, Status
from xce.model.text import counted
from xce.model.units import format_size
from xce.state.tables import State


def stored_bytes(state: State, user: str) -> int:
    return state.jobs.rows.bytes_of[user] + state.blobs.bytes_of[user]


def check_may_store(state: State, user: str, more_bytes: int = 0) -> None:
    most = state.config.settings.each_user.max_stored_bytes
    if stored_bytes(state, user) + more_bytes > most:
        raise Refused(
            Status.CONFLICT,
            f"{user}'s jobs would take more than {format_size(most)} on the controllers, which is "
            "the limit (`max_stored`). Finished jobs count until they are forgotten: wait, or "
            "submit with --clean-env and shorter scripts",
        )


def check_may_submit(state: State, user: str, count: int, more_bytes: int = 0) -> None:
    most = state.config.settings.each_user.max_pending
    if (waiting := state.jobs.waiting_of[user]) + count > most:
        raise Refused(
            Status.CONFLICT,
            f"{user} has {counted(waiting, 'job')} waiting, and may have {most} "
            "(`max_pending`): wait for some to start, cancel some, or use an array",
        )
    check_may_store(state, user, more_bytes)
