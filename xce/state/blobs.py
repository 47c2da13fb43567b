"""Scripts and environments, stored once however many jobs use them."""

from collections import Counter

NO_BLOB = 0


class Blobs:
    def __init__(self) -> None:
        self.contents: dict[int, bytes] = {}
        self.last_id = 0
        self._ids: dict[bytes, int] = {}
        self.bytes_of: Counter[str] = Counter()  # By user. One that they share counts for each.
        self._holds: Counter[tuple[int, str]] = Counter()
        self._users: Counter[int] = Counter()

    def add(self, content: bytes) -> int:
        """Return the content's id. It stays for as long as something `hold`s it."""
        if not content:
            return NO_BLOB
        blob_id = self._ids.get(content)
        if blob_id is None:
            blob_id = self.last_id = self.last_id + 1
            self.record(blob_id, content)
        return blob_id

    def could_record(self, blob_id: int, content: bytes) -> bool:
        is_new = blob_id not in self.contents and content not in self._ids
        return is_new and 0 < blob_id <= self.last_id

    def record(self, blob_id: int, content: bytes) -> None:
        self.contents[blob_id], self._ids[content] = content, blob_id

    def get(self, blob_id: int) -> bytes:
        return self.contents[blob_id] if blob_id else b""

    def hold(self, blob_id: int, user: str, count: int = 1) -> None:
        if not blob_id:
            return
        if (blob_id, user) not in self._holds:
            self._users[blob_id] += 1
            self.bytes_of[user] += len(self.contents[blob_id])
        self._holds[blob_id, user] += count

    def release(self, blob_id: int, user: str) -> None:
        if not blob_id:
            return
        self._holds[blob_id, user] -= 1
        if not self._holds[blob_id, user]:
            del self._holds[blob_id, user]
            self.bytes_of[user] -= len(self.contents[blob_id])
            self._users[blob_id] -= 1
            if not self._users[blob_id]:
                del self._users[blob_id], self._ids[self.contents.pop(blob_id)]

    def drop_unheld(self) -> None:
        for blob_id in [each for each in self.contents if each not in self._users]:
            self._ids.pop(self.contents.pop(blob_id), None)
