"""Named values: labels, amounts and readings, and the names that XCE itself gives meaning to."""

from xce.model.record import Record

Value = float | str  # A boolean is 1 or 0.


class Label(Record, order=True):
    """Also a taint or a toleration. A toleration with no value tolerates every value."""

    name: str
    value: str = ""


class Amount(Record, order=True):
    name: str
    amount: int


class Reading(Record):
    name: str
    number: float = 0.0
    text: str = ""
    is_text: bool = False

    @property
    def value(self) -> Value:
        return self.text if self.is_text else self.number

    @classmethod
    def of(cls, name: str, value: Value) -> "Reading":
        return cls(name, 0.0, value, True) if isinstance(value, str) else cls(name, float(value))


# Each load index, and whether a high value is good.
LOAD_INDICES = {
    "r15s": False,  # The run queue's length, averaged over 15 seconds,
    "r1m": False,  # a minute
    "r15m": False,  # and 15 minutes.
    "ut": False,  # CPU use, from 0 to 1.
    "pg": False,  # Pages swapped in a second.
    "io": False,  # KiB of disk traffic in a second.
    "ls": False,  # Users logged in.
    "it": True,  # Minutes for which they have been idle.
    "tmp": True,  # Free MiB of temporary space,
    "swp": True,  # swap
    "mem": True,  # and memory.
}
STATIC_NAMES = ("hname", "type", "model", "cpuf", "ncpus", "ngpus", "maxmem", "maxswp", "maxtmp")
SIZE_NAMES = frozenset({"mem", "swp", "tmp", "maxmem", "maxswp", "maxtmp"})  # These count MiB.
ALIASES = {"swap": "swp", "idle": "it", "login": "ls", "cpu": "r1m"}
# No resource or label of a site may have one of these names.
RESERVED_NAMES = frozenset(
    {*LOAD_INDICES, *STATIC_NAMES, *ALIASES, "cpus", "gpu", "gpus", "slots", "jobs", "defined"}
    | {"duration", "decay", "ports", "idle_cpu"}
)
