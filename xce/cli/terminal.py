"""The user's terminal, on stdin."""

import os
import termios
import tty
from contextlib import suppress
from typing import Any

STDIN = 0


def window_size() -> tuple[int, int]:
    """Rows and columns, or zeros if no standard stream is a terminal."""
    for descriptor in range(3):
        with suppress(termios.error):
            return termios.tcgetwinsize(descriptor)
    return 0, 0


def is_in_background() -> bool:
    """Whether what is typed belongs to another process group, such as the shell's."""
    try:
        return os.tcgetpgrp(STDIN) != os.getpgrp()
    except OSError:  # It is not this process's controlling terminal.
        return False


class RawMode:
    """While it is on, every key is a byte for the job, and output is shown as it comes."""

    def __init__(self) -> None:
        self._saved: list[Any] | None = None

    @property
    def is_on(self) -> bool:
        return self._saved is not None

    def turn_on(self) -> None:
        """It does nothing if stdin is no terminal. In the background it waits for `fg`."""
        with suppress(termios.error):
            # From the background this stops the process, before it can save the modes of the
            # shell's line editor as the ones to go back to.
            termios.tcdrain(STDIN)
            self._saved = self._saved or termios.tcgetattr(STDIN)
            tty.setraw(STDIN, termios.TCSADRAIN)  # Which keeps what was typed ahead.

    def turn_off(self) -> None:
        saved, self._saved = self._saved, None
        if saved is not None and not is_in_background():
            with suppress(termios.error):  # It has hung up.
                termios.tcsetattr(STDIN, termios.TCSANOW, saved)
