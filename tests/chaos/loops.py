"""Threads that repeat a step, and hand their first error to the main thread."""

import threading
from collections import Counter


class Loops:
    def __init__(self):
        self.rounds = Counter()
        self._errors, self._threads = [], []
        self._is_stopping = threading.Event()

    def start(self, name, step, pause_seconds):
        def repeat():
            try:
                while not self._is_stopping.wait(pause_seconds):
                    step()
                    self.rounds[name] += 1
            except Exception as error:
                error.add_note(f"It was met by: {name}")
                self._errors.append(error)

        self.rounds[name] = 0
        self._threads.append(threading.Thread(target=repeat, daemon=True))
        self._threads[-1].start()

    def check(self):
        if self._errors:
            raise self._errors[0]

    def have_stopped(self):
        self._is_stopping.set()
        return not any(thread.is_alive() for thread in self._threads)
