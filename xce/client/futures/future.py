"""A future that stands for a job."""

import threading
from concurrent.futures import Future
from typing import TypeVar

Value = TypeVar("Value")


class JobFuture(Future[Value]):
    """The outcome of a call that runs as a job.

    A job can be stopped at any time, so `cancel` succeeds until the future is done. To the base
    class it therefore stays pending while the job runs.
    """

    def __init__(self) -> None:
        super().__init__()
        self._job_id: str | None = None
        self._is_placed = False
        self._answered = threading.Event()
        self.add_done_callback(_tell_waiters)

    @property
    def job_id(self) -> str | None:
        """Waits until the cluster has the job. `None` if it was refused, or never sent."""
        self._answered.wait()
        return self._job_id

    def running(self) -> bool:
        """Whether the job is on a worker, by the latest news. It can still be cancelled."""
        return self._is_placed and not self.done()

    def _note_answer(self, job_id: str | None) -> None:
        self._job_id = self._job_id or job_id
        self._answered.set()

    def _note_placed(self, is_placed: bool) -> None:
        self._is_placed = is_placed


def _tell_waiters(future: Future[Value]) -> None:
    """`wait` and `as_completed` count a cancelled future as done only after this."""
    if future.cancelled():
        future.set_running_or_notify_cancel()
