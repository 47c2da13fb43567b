"""Which faults strike, in what order and for how long. The seed alone decides it."""

from random import Random
from typing import NamedTuple

from tests.chaos.faults import DAMAGE, FAULTS

# On either side of an election's timeout, a worker's expiry, and the loss of its attempts.
SECONDS = [0.05, 0.3, 0.6, 1, 1, 2, 2, 3, 6]
BRIEF_SECONDS = 1.2


class Strike(NamedTuple):
    kind: str
    seconds: float  # Until the next strike, or the healing.
    seed: int


def episodes(seed):
    """Lists of strikes that overlap, without end. Every round begins one with each kind."""
    random = Random(seed)
    while True:
        for kind in random.sample(list(FAULTS), len(FAULTS)):
            # Only a whole cluster can spare a disk, so damage never comes second.
            others = [each for each in FAULTS if each != kind and each not in DAMAGE]
            kinds = [kind, *random.sample(others, random.choice([0, 0, 0, 1, 1, 2]))]
            yield [Strike(each, random.choice(SECONDS), random.getrandbits(32)) for each in kinds]


def each_kind_once(seed):
    random = Random(seed)
    together = [["wipe a directory", "SIGKILL agents"], ["cut off a worker", "SIGKILL standbys"]]
    alone = [[kind] for kind in FAULTS if not any(kind in kinds for kinds in together)]
    groups = alone + together
    return [
        [
            Strike(kind, 0 if kind in DAMAGE else BRIEF_SECONDS, random.getrandbits(32))
            for kind in kinds
        ]
        for kinds in random.sample(groups, len(groups))
    ]
