"""Sets by key, where a key with nothing under it is not kept."""

from typing import TypeVar

Key = TypeVar("Key")
Member = TypeVar("Member")


def include(index: dict[Key, set[Member]], key: Key, member: Member, *, is_in: bool) -> None:
    if is_in:
        index.setdefault(key, set()).add(member)
    elif members := index.get(key):
        members.discard(member)
        if not members:
            del index[key]
