"""Following the cluster: how things stand, and then each change to them."""

from enum import IntEnum

from xce.model.job_ids import array_of
from xce.model.jobs import JobFilter
from xce.model.record import Record
from xce.model.views import JobView

REMOVED = "removed"


class Subject(IntEnum):
    CONFIG = 0
    QUEUE = 1
    WORKER = 2
    JOB = 3


class Place(Record):
    """After all that the entries up to `lsn` changed, and `skip` changes of the next one."""

    history: int = 0  # Of the founding, since a seeded cluster gives out its LSNs again.
    lsn: int = 0
    skip: int = 0


class Topic(Record, order=True):
    """One thing that can change. A snapshot lists them in this order."""

    subject: Subject = Subject.CONFIG
    name: str = ""
    job_id: int = 0

    @property
    def listed_as(self) -> "Topic":
        """An array stands for its elements."""
        return Topic(self.subject, self.name, array_of(self.job_id))


class News(Record):
    """How one thing stands, in a snapshot or after a change."""

    topic: Topic
    state: str
    reason: str = ""
    job: JobView | None = None  # Without why it waits and its live usage, which no entry holds.
    place: Place | None = None  # Right behind this change. None in a snapshot.
    at_ms: int = 0


class ReadPresent(Record):
    """Answered by a `NewsPage` of how things stand, as of that page's `place`."""

    after: Topic | None = None  # The previous page's `next`.
    filter: JobFilter | None = None  # With one, only jobs are told of.


class ReadNews(Record):
    """Answered by a `NewsPage` of changes, or by `EVENTS_MISSED`.

    With `wait_ms`, the answer is held until anything has changed, or that time has passed.
    """

    after: Place | None = None  # None means from now.
    filter: JobFilter | None = None
    wait_ms: int = 0


class NewsPage(Record):
    news: tuple[News, ...]
    place: Place  # Where to go on from.
    at_ms: int  # By the primary's clock.
    has_more: bool = False
    next: Topic | None = None  # In a snapshot with more: the last thing that this page covers.
