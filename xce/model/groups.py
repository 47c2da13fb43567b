"""Who or what belongs to a list of members."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from xce.model import limits
from xce.model.site import Group, Members

EVERYONE = "all"
_REMEMBERED = 100_000


class Groups:
    def __init__(self, groups: Iterable[Group] = ()) -> None:
        self._members = {group.name: group.members for group in groups}
        self._known: dict[tuple[str, str], bool] = {}

    def admits(self, members: Members, name: str, depth: int = 0) -> bool:
        """An exclusion wins over any inclusion in the same list."""
        is_included = has_inclusions = False
        for entry in members:
            if entry.startswith("!"):
                if self.matches(entry[1:], name, depth):
                    return False
            else:
                has_inclusions = True
                is_included = is_included or self.matches(entry, name, depth)
        return is_included or not has_inclusions

    def matches(self, entry: str, name: str, depth: int = 0) -> bool:
        members = self._members.get(entry)
        if members is None:
            is_glob = "*" in entry or "?" in entry or "[" in entry
            return fnmatchcase(name, entry) if is_glob else entry in (EVERYONE, name)
        if not members or depth > limits.GROUP_DEPTH:
            return False
        if (known := self._known.get((entry, name))) is None:
            known = self.admits(members, name, depth + 1)
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[entry, name] = known
        return known
