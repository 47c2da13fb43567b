"""Slow work that an admin asked for: digests and backups, done beside the loop."""

import logging
from collections.abc import Callable
from itertools import count

from xce.controller.core.effects import (
    Chore,
    ChoreDone,
    ComputeDigest,
    Effect,
    Note,
    SaveBackup,
    Work,
)
from xce.controller.core.persistence import Snapshotter
from xce.controller.core.setup import Setup
from xce.model.admin_messages import Digest
from xce.model.commands import Purpose
from xce.model.errors import Refusal, Status
from xce.state.image import Image, describe_backup
from xce.state.tables import State

# Each may hold a copy of the state's tables.
OPEN_CHORES = 8

Then = Callable[[object], None]


class Chores:
    """A mark in the log makes every controller do the same chore on the same state."""

    def __init__(self, setup: Setup, snapshotter: Snapshotter, effects: list[Effect]) -> None:
        self.digest = Digest()  # The latest.
        self._setup, self._snapshotter, self._effects = setup, snapshotter, effects
        self._tickets = count()
        self._open: dict[int, Then | None] = {}

    def begin(self, work: Work, then: Then | None) -> None:
        if len(self._open) < OPEN_CHORES:
            ticket = next(self._tickets)
            self._open[ticket] = then
            self._effects.append(Chore(ticket, work))
        elif then:
            then(Refusal(Status.OVERLOADED, "the controller is busy with other backups or digests"))

    def on_mark(self, purpose: Purpose, state: State, history: int, then: Then | None) -> None:
        match purpose:
            case Purpose.SNAPSHOT:
                self._snapshotter.want(then)
            case Purpose.DIGEST:
                self.begin(ComputeDigest(state.lsn, Image.of(state)), then)
            case Purpose.BACKUP:
                setup = self._setup
                info = describe_backup(state, setup.cluster_name, setup.cluster_id, history)
                self.begin(SaveBackup(info, Image.for_backup(state)), then)

    def on_done(self, done: ChoreDone) -> None:
        if isinstance(done.answer, Digest):
            self.digest = done.answer
        if then := self._open.pop(done.ticket):
            then(done.answer)
        elif isinstance(done.answer, Refusal):
            self._effects.append(
                Note(f"no backup was made here: {done.answer.message}", logging.WARNING)
            )
