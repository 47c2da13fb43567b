"""Services, or cron entries, by `OWNER/ENVIRONMENT/NAME`."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Generic, TypeVar

from sortedcontainers import SortedDict

from xce.model import limits
from xce.model.errors import Refused, Status
from xce.model.text import quoted

Row = TypeVar("Row")
_NAMES_SHOWN = 5


def full_name(owner: str, environment: str, name: str) -> str:
    return f"{owner}/{environment}/{name}"


def _owner_in(name: str) -> str:
    return name.rsplit("/", 2)[0]  # Only an owner's name may hold a slash.


class NamedTable(Generic[Row]):
    def __init__(self, kind: str, listing: str) -> None:
        self.rows: SortedDict[str, Row] = SortedDict()
        self._kind, self._listing = kind, listing

    def names_of(self, owner: str) -> Iterator[str]:
        prefix = f"{owner}/"
        names = takewhile(lambda name: name.startswith(prefix), self.rows.irange(prefix))
        return (name for name in names if _owner_in(name) == owner)

    def owners(self) -> set[str]:
        return set(map(_owner_in, self.rows))

    def resolve(self, written: str, asker: str) -> str:
        """A short name means the asker's own, or else the only one of anyone's."""
        if written in self.rows:
            return written
        ending = f"/{written}"
        found = [name for name in self.names_of(asker) if name.endswith(ending)] or [
            name for name in self.rows if name.endswith(ending)
        ]
        if not found:
            problem = f"there is no {self._kind} {quoted(written)}: see `{self._listing}`"
            raise Refused(Status.NOT_FOUND, problem)
        if len(found) > 1:
            names = ", ".join(islice(found, _NAMES_SHOWN))
            problem = f"{quoted(written)} names more than one {self._kind}: use one such as {names}"
            raise Refused(Status.INVALID, problem)
        return found[0]

    def resolve_for_change(self, written: str, asker: str) -> str:
        """Or an admin who removes their own twice would remove another's of the same name."""
        name = self.resolve(written, asker)
        if name != written and _owner_in(name) != asker:
            problem = f"you have no {self._kind} {quoted(written)}: for {name}, give that full name"
            raise Refused(Status.NOT_FOUND, problem)
        return name

    def check_has_room(self, owner: str) -> None:
        for holder, count, most in (
            (owner, len(list(self.names_of(owner))), limits.SERVICES_PER_OWNER),
            ("the cluster", len(self.rows), limits.SERVICES),
        ):
            if count >= most:
                problem = f"{holder} has reached the limit of {most}: remove a {self._kind} first"
                raise Refused(Status.CONFLICT, problem)
