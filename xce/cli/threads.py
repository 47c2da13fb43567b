"""Lets a command wait for several things at once, and still answer a signal at once."""

import signal
import threading
from collections.abc import Callable, Iterable
from functools import partial
from queue import Empty, SimpleQueue

SIGNAL_EXIT_BASE = 128
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MAIN_THREAD_SIGNALS = (*ENDING_SIGNALS, signal.SIGQUIT, signal.SIGWINCH, signal.SIGCONT)


class Events:
    """Threads and signal handlers queue functions, and the main thread calls them."""

    def __init__(self) -> None:
        self.awaited = 0  # How many threads have yet to end, of those that must.
        self._queue: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def put(self, event: Callable[[], None]) -> None:
        self._queue.put(event)

    def catch(self, numbers: Iterable[int], handle: Callable[[int], None]) -> None:
        for number in numbers:
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda caught, _: self.put(partial(handle, caught)))

    def start(self, work: Callable[[], None], awaited: bool = True) -> None:
        """Work in a thread. What it raises is raised again in the main thread."""

        def run() -> None:
            failure = None
            try:
                work()
            except Exception as error:
                failure = error
            self.put(partial(self._on_end, awaited, failure))

        self.awaited += awaited
        # The thread inherits the mask. A signal that it took would not wake the main thread.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _MAIN_THREAD_SIGNALS)
        try:
            threading.Thread(target=run, daemon=True).start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _on_end(self, awaited: bool, failure: Exception | None) -> None:
        self.awaited -= awaited
        if failure is not None:
            raise failure

    def handle_next(self, timeout_s: float | None = None) -> bool:
        """Say whether an event came in time."""
        try:
            event = self._queue.get(timeout=timeout_s)
        except Empty:
            return False
        event()
        return True
