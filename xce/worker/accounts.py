"""Whom a job runs as, and touching files with that user's rights instead of root's."""

import ctypes
import errno
import os
import pwd
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import NamedTuple

REMEMBER_SECONDS = 10  # A name service may take long, and an array asks for each element.

# The numbers of setgroups, setresgid and setresuid. The C library's own act on every thread.
_GENERIC_CALLS = (159, 149, 147)
_CALLS = {
    "x86_64": (116, 119, 117),
    "aarch64": _GENERIC_CALLS,
    "riscv64": _GENERIC_CALLS,
    "ppc64le": (81, 169, 164),
    "s390x": (206, 210, 208),
}
_UNCHANGED = -1
_libc = ctypes.CDLL(None, use_errno=True)


class Account(NamedTuple):
    name: str
    home: bytes
    uid: int
    gid: int
    groups: tuple[int, ...] = ()
    is_own: bool = False  # The worker's, so there is nothing to switch.


@cache
def own_account() -> Account:
    uid, gid = os.getuid(), os.getgid()
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:  # Containers often run under a number that has no name.
        return Account(str(uid), os.environb.get(b"HOME") or b"/", uid, gid, is_own=True)
    return Account(entry.pw_name, os.fsencode(entry.pw_dir), uid, gid, is_own=True)


def account_for(user: str) -> Account | None:
    """A worker that is not root has only its own. None if this host does not know the user."""
    if not user or os.getuid():
        return own_account()
    try:
        return _look_up(user, time.monotonic() // REMEMBER_SECONDS)
    except (KeyError, ValueError):
        return None


@lru_cache(maxsize=1024)
def _look_up(user: str, period: float) -> Account:
    entry = pwd.getpwnam(user)
    if entry.pw_uid == 0:
        return own_account()
    groups = tuple(os.getgrouplist(entry.pw_name, entry.pw_gid))
    return Account(entry.pw_name, os.fsencode(entry.pw_dir), entry.pw_uid, entry.pw_gid, groups)


@contextmanager
def acting_as(account: Account) -> Iterator[None]:
    """For this thread alone. Its real ids stay root's, so the user can't signal or trace it."""
    if account.is_own:
        yield
        return
    if (calls := _CALLS.get(os.uname().machine)) is None:
        raise OSError(errno.ENOSYS, "XCE can't switch users on this kind of processor")
    set_groups, set_gid, set_uid = calls
    groups, gid = os.getgroups(), os.getegid()
    _call(set_groups, len(account.groups), (ctypes.c_uint * len(account.groups))(*account.groups))
    try:
        _call(set_gid, _UNCHANGED, account.gid, _UNCHANGED)
        _call(set_uid, _UNCHANGED, account.uid, _UNCHANGED)
        yield
    finally:
        _call(set_uid, _UNCHANGED, 0, _UNCHANGED)
        _call(set_gid, _UNCHANGED, gid, _UNCHANGED)
        _call(set_groups, len(groups), (ctypes.c_uint * len(groups))(*groups))


@contextmanager
def acting_as_user(user: str) -> Iterator[None]:
    if (account := account_for(user)) is None:
        raise OSError(errno.EACCES, f"this host no longer knows {user}")
    with acting_as(account):
        yield


def _call(*arguments: object) -> None:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    if _libc.syscall(*words):
        raise OSError(ctypes.get_errno(), "can't switch users")
