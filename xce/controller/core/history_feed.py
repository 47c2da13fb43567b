"""Gathers what ends in the log, and has it written to the history in batches."""

import logging
from collections.abc import Callable, Iterable

from xce.controller.core.effects import Effect, Note
from xce.history.spans import Spans, in_words, without
from xce.history.tasks import Batch, Copied, HistoryWritten, WriteHistory
from xce.model.jobs import FINAL_STATES, Job
from xce.raft.timing import NEVER
from xce.state.tables import State

GATHER_MS = 250
RETRY_MS = 1000
SILENT_DISK_MS = 5000  # Nothing waits longer than this for a write.
PRUNE_MS = 3_600_000
CROWDED_JOBS = 10_000
UNWRITTEN_JOBS = 500_000  # Past this they are dropped, which leaves a gap for the peers to fill.


class HistoryFeed:
    """What a crash takes from here is applied again, since snapshots wait for `when_durable`."""

    def __init__(self, state: State, opened: HistoryWritten, effects: list[Effect]) -> None:
        self.held, self.generation = opened.held, opened.generation
        self.gaps: Spans = ()  # Applied, and neither stored nor on the way there.
        self.problem = ""
        self._state, self._effects = state, effects
        self._restores = state.lineage.restores
        self._after_lsn = state.lsn
        self._jobs: list[tuple[int, Iterable[Job]]] = []  # Since that LSN.
        self._batches: list[Batch] = []
        self._unwritten = 0
        self._copy: tuple[Copied, Callable[[bool], None]] | None = None
        self._waiters: list[Callable[[], None]] = []
        self._out: WriteHistory | None = None
        self._out_waiters: list[Callable[[], None]] = []
        self._out_unwritten = 0
        self._out_copy: Callable[[bool], None] | None = None
        self._due_ms = NEVER
        self._late_ms = NEVER
        self._not_before_ms = 0
        self._pruned_ms = 0  # By the log's clock, so that a standby's wrong one deletes nothing.
        self._take_news(opened)
        if opened.problem:
            self.hurry()

    @property
    def deadline(self) -> int:
        return self._late_ms if self._out else max(self._due_ms, self._not_before_ms)

    @property
    def is_behind(self) -> bool:
        """It has rows that the database has failed to take."""
        return bool(self.problem and (self._unwritten or self._out_unwritten))

    @property
    def is_crowded(self) -> bool:
        return self._unwritten > CROWDED_JOBS

    def on_applied(self) -> None:
        state = self._state
        if ended := [
            job
            for job in state.changed_jobs
            if job.state in FINAL_STATES or (job.attempts and job.attempts[-1].finished_ms)
        ]:
            if len(state.changed_jobs) > 1:
                latest = {job.id: job for job in state.changed_jobs}
                ended = [job for job in ended if latest[job.id] is job]
            self._jobs.append((state.lsn, ended))
            self._unwritten += len(ended)
        if self._restores != state.lineage.restores:
            # The backup may be another cluster's, whose jobs never passed through this log.
            self._restores = state.lineage.restores
            self._jobs.append((state.lsn, state.jobs.rows.lend()))
            self._unwritten += 1

    def on_installed(self, state: State) -> None:
        """A snapshot has taken the place of the state, and skipped a part of the log."""
        self._seal()
        self._state, self._after_lsn, self._restores = state, state.lsn, state.lineage.restores
        self._find_gaps()

    def when_stored(self, then: Callable[[], None]) -> None:
        """Call `then` once the database has every row so far, or has failed to take them."""
        if self._unwritten or self._out_unwritten:
            self.when_durable(then)
        else:
            then()

    def when_durable(self, then: Callable[[], None]) -> None:
        """Likewise, and it has also recorded how far in the log it has come."""
        self._seal()
        if self.problem or not (self._batches or self._out):
            then()
        elif self._batches:
            self._waiters.append(then)
            self.hurry()
        else:
            self._out_waiters.append(then)

    def copy(self, copied: Copied, then: Callable[[bool], None]) -> None:
        """`then` is told whether it was stored. It replaces a page that still waits."""
        self._copy = (copied, then)
        self.hurry()

    def hurry(self) -> None:
        self._due_ms = 0

    def flush(self, now: int) -> None:
        state = self._state
        retain_ms = state.config.settings.persist.history_retain_ms
        if self._unwritten > UNWRITTEN_JOBS and (self._out or self.problem):
            self._drop()
        if self._due_ms == NEVER and (
            self._unwritten or state.now_ms >= self._pruned_ms + min(PRUNE_MS, retain_ms // 4 + 1)
        ):
            self._due_ms = now + GATHER_MS
        if now < self.deadline:
            return
        if self._out:
            self._late_ms = NEVER
            self._set_problem(f"a write has taken more than {SILENT_DISK_MS} ms")
            self._release()
            return
        self._seal()
        copied, self._out_copy = self._copy or (None, None)
        self._out = WriteHistory(tuple(self._batches), copied, state.now_ms - retain_ms)
        self._out_waiters, self._out_unwritten = self._waiters, self._unwritten
        self._batches, self._waiters, self._unwritten, self._copy = [], [], 0, None
        self._due_ms, self._late_ms, self._pruned_ms = NEVER, now + SILENT_DISK_MS, state.now_ms
        self._effects.append(self._out)

    def on_written(self, result: HistoryWritten, now: int) -> None:
        if result.problem and self._out:
            self._batches[:0] = self._out.batches
            self._unwritten += self._out_unwritten
            self._not_before_ms = now + RETRY_MS
        if result.problem or result.has_more_to_prune:
            self.hurry()
        self._out, self._out_unwritten = None, 0
        self._take_news(result)
        self._release()
        if then := self._out_copy:
            self._out_copy = None
            then(not result.problem and not result.is_copy_refused)

    def _take_news(self, result: HistoryWritten) -> None:
        if result.warning:
            self._effects.append(Note(result.warning, logging.WARNING))
        if not result.problem or result.generation != self.generation:
            self.held, self.generation = result.held, result.generation
        self._set_problem(result.problem)
        self._find_gaps()

    def _release(self) -> None:
        waiters, self._out_waiters = self._out_waiters, []
        if self.problem:
            waiters, self._waiters = waiters + self._waiters, []
        for then in waiters:
            then()

    def _seal(self) -> None:
        state = self._state
        if state.lsn == self._after_lsn:
            return
        after_lsn, jobs = self._after_lsn, self._jobs
        if self._batches and self._batches[-1].span[1] == after_lsn:
            earlier = self._batches.pop()
            after_lsn, jobs = earlier.span[0], earlier.jobs + jobs
        self._batches.append(Batch((after_lsn, state.lsn), state.now_ms, jobs))
        self._after_lsn, self._jobs = state.lsn, []

    def _drop(self) -> None:
        self._seal()
        self._batches, self._unwritten = [], 0
        self._find_gaps()

    def _set_problem(self, problem: str) -> None:
        if problem and not self.problem:
            text = (
                f"the history can't be written ({problem}): check the disk. Until then snapshots "
                "go ahead of it, so a restart may leave a gap for the other controllers to fill"
            )
            self._effects.append(Note(text, logging.ERROR))
        elif self.problem and not problem:
            self._effects.append(Note("the history can be written again"))
        self.problem = problem

    def _find_gaps(self) -> None:
        coming = [*self._batches, *(self._out.batches if self._out else ())]
        gaps = without([(0, self._after_lsn)], [*self.held, *(batch.span for batch in coming)])
        if new := without(gaps, self.gaps):
            text = f"the history lacks {in_words(new)}: asking the other controllers"
            self._effects.append(Note(text))
        elif self.gaps and not gaps:
            self._effects.append(Note("the history is whole again"))
        self.gaps = gaps
