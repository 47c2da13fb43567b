"""A disk in memory that keeps only what POSIX promises, and fails in the ways real ones do."""

import errno
import os
from pathlib import Path

SECTOR = 64  # Small, so that small writes span several and can tear.


class PowerLoss(BaseException):
    """Raised in place of a system call, to stop a program between any two of them."""


def _error(code, path=None):
    return OSError(code, os.strerror(code), path and str(path))


class Inode:
    def __init__(self):
        self.cached = bytearray()  # What reads see.
        self.stored = bytearray()  # What survives for certain.
        self.dirty = set()  # Sectors that a sync would write.
        self.locked = False

    def touch(self, start, end):
        self.dirty.update(range(start // SECTOR, (end + SECTOR - 1) // SECTOR))

    def write_back(self, sectors, size):
        del self.stored[size:]
        self.stored.extend(bytes(size - len(self.stored)))
        for sector in sectors:
            start = sector * SECTOR
            end = min(start + SECTOR, size, len(self.cached))
            if start < end:
                self.stored[start:end] = self.cached[start:end]

    def lose_power(self, random):
        """Any of the unsynced sectors may have arrived, whatever the order they were written in."""
        if self.dirty:
            share = random.choice([0, 0.5, 0.9, 1])
            old, new = len(self.stored), len(self.cached)
            size = random.choice([old, new, new, random.randint(min(old, new), max(old, new))])
            self.write_back([at for at in sorted(self.dirty) if random.random() < share], size)
        self.cached, self.dirty = bytearray(self.stored), set()


class Directory:
    def __init__(self):
        self.cached = {}
        self.stored = {}
        self.changes = []  # Unsynced. Each is atomic, and they may arrive in any order.
        self.locked = False

    def change(self, updates):
        self.changes.append(updates)
        self._update(self.cached, updates)

    @staticmethod
    def _update(entries, updates):
        for name, node in updates.items():
            if node is None:
                entries.pop(name, None)
            else:
                entries[name] = node

    def lose_power(self, random):
        for updates in self.changes:
            if random.random() < 0.5:
                self._update(self.stored, updates)
        self.cached, self.changes = dict(self.stored), []
        for _, node in sorted(self.cached.items()):
            node.lose_power(random)


class Handle:
    def __init__(self, disk, node):
        self.disk, self.node, self.holds_lock = disk, node, False

    def size(self):
        return len(self.node.cached)

    def read(self, offset, size):
        return bytes(self.node.cached[offset : offset + size])

    def write(self, offset, data):
        self.disk.step()
        cached = self.node.cached
        fits = len(data)
        if self.disk.free_bytes is not None:
            fits = min(fits, max(0, len(cached) - offset) + self.disk.free_bytes)
            self.disk.free_bytes -= max(0, offset + fits - len(cached))
        if fits:
            cached.extend(bytes(max(0, offset - len(cached))))
            cached[offset : offset + fits] = data[:fits]
            self.node.touch(offset, offset + fits)
        if fits < len(data):
            raise _error(errno.ENOSPC)

    def truncate(self, size):
        self.disk.step()
        self.node.touch(size, len(self.node.cached))
        del self.node.cached[size:]

    def sync(self):
        self.disk.step()
        node = self.node
        if self.disk.failing_syncs:
            self.disk.failing_syncs -= 1
            node.dirty = set()  # As Linux does: the pages stay in the cache, marked clean.
            raise _error(errno.EIO)
        if node.dirty:
            node.write_back(node.dirty, len(node.cached))
            node.dirty = set()
        self.disk.syncs += 1

    def drop_cache(self):
        if not self.node.dirty:
            self.node.cached = bytearray(self.node.stored)

    def try_lock(self):
        if self.node.locked:
            return False
        self.node.locked = self.holds_lock = True
        self.disk.locks.append(self)
        return True

    def close(self):
        if self.holds_lock:
            self.node.locked = self.holds_lock = False


class SimulatedDisk:
    """Implements `wal.FileSystem`."""

    def __init__(self, random):
        self.random = random
        self.root = Directory()
        self.locks = []
        self.syncs = 0
        self.free_bytes = None  # None is without limit.
        self.failing_syncs = 0
        self.steps_until_power_loss = None

    def step(self):
        if self.steps_until_power_loss is not None:
            if self.steps_until_power_loss == 0:
                raise PowerLoss
            self.steps_until_power_loss -= 1

    def end_process(self):
        """The process dies, and the page cache lives on."""
        self.steps_until_power_loss = None
        for handle in self.locks:
            handle.close()
        self.locks = []

    def lose_power(self):
        self.end_process()
        self.root.lose_power(self.random)

    def flip_bit(self, path, offset):
        node = self.find(path)
        for content in (node.cached, node.stored):
            if offset < len(content):
                content[offset] ^= 0x10

    def contents(self, path=Path("/")):
        node = self.find(path)
        if isinstance(node, Inode):
            return {path: bytes(node.cached)}
        return {
            file: data
            for name in self.names(path)
            for file, data in self.contents(path / name).items()
        }

    def find(self, path):
        node = self.root
        for name in path.parts[1:]:
            if name not in node.cached:
                raise _error(errno.ENOENT, path)
            node = node.cached[name]
        return node

    def create(self, path):
        self.step()
        parent = self.find(path.parent)
        if path.name not in parent.cached:
            parent.change({path.name: Inode()})
        handle = self.open(path)
        handle.truncate(0)
        return handle

    def open(self, path, *, writable=False):
        return Handle(self, self.find(path))

    def exists(self, path):
        try:
            self.find(path)
        except FileNotFoundError:
            return False
        return True

    def names(self, directory):
        return sorted(self.find(directory).cached)

    def make_directory(self, path):
        self.step()
        if not self.exists(path):
            self.find(path.parent).change({path.name: Directory()})

    def rename(self, source, target):
        self.step()
        node = self.find(source)
        if source.parent == target.parent:
            self.find(source.parent).change({source.name: None, target.name: node})
        else:
            self.find(target.parent).change({target.name: node})
            self.find(source.parent).change({source.name: None})

    def remove(self, path):
        self.step()
        self.find(path)
        self.find(path.parent).change({path.name: None})

    def sync_directory(self, path):
        self.step()
        directory = self.find(path)
        directory.stored, directory.changes = dict(directory.cached), []
