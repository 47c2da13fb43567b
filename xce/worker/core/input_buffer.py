"""What has been sent to a job's input, and has yet to go into its pipe or terminal."""

from xce.model import limits
from xce.worker.core.keeper_messages import Feed

BUFFER_BYTES = 256 * limits.KIB
LARGEST_WINDOW = 0xFFFF  # The kernel counts rows and columns in 16 bits.


class InputBuffer:
    """The core fills it, and its host removes what it has written from the front of `pending`."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self.has_ended = False  # Nothing will follow `pending`.
        self.window = (24, 80)  # Rows and columns.
        self._offset = 0
        self._is_unread = False

    def take(self, feed: Feed) -> int:
        """Return the offset that the sender should go on from."""
        if feed.rows > 0:
            columns = feed.columns if feed.columns > 0 else self.window[1]
            self.window = min(feed.rows, LARGEST_WINDOW), min(columns, LARGEST_WINDOW)
        end = feed.offset + len(feed.data)
        if self._is_unread or self.has_ended:
            return max(self._offset, end)
        if feed.offset <= self._offset <= end:
            fresh = feed.data[self._offset - feed.offset :][: BUFFER_BYTES - len(self.pending)]
            self.pending += fresh
            self._offset += len(fresh)
            self.has_ended = feed.is_end and self._offset == end
        return self._offset

    def abandon(self) -> None:
        """Nothing will read any more, so whatever is sent counts as taken."""
        self._is_unread = True
        self.pending.clear()
