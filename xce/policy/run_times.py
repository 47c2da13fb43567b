"""When a job will have used up its time limit, which stands still outside its run window."""

from xce.model.site import Window
from xce.model.windows import is_open, next_change

UNKNOWN_END = 2**62
WINDOW_CHANGES = 64  # The end of a job that outlasts more is taken to be unknown.


class RunTimes:
    def __init__(self) -> None:
        self._spells: dict[tuple[Window, int], tuple[bool, int]] = {}

    def end_ms(self, window: Window | None, from_ms: int, left_ms: int) -> int:
        if window is None or left_ms <= 0:
            return from_ms + max(0, left_ms)
        for _ in range(WINDOW_CHANGES):
            runs, until_ms = self.spell(window, from_ms)
            if runs and from_ms + left_ms <= until_ms:
                return from_ms + left_ms
            if until_ms == UNKNOWN_END:
                break
            from_ms, left_ms = until_ms, left_ms - runs * (until_ms - from_ms)
        return UNKNOWN_END

    def spell(self, window: Window, time_ms: int) -> tuple[bool, int]:
        """Whether it is open, and until when that lasts."""
        if (spell := self._spells.get((window, time_ms))) is None:
            spell = is_open(window, time_ms), next_change(window, time_ms) or UNKNOWN_END
            self._spells[window, time_ms] = spell
        return spell
