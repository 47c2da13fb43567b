"""Takes each call from its submit to its outcome. All of this runs on one event loop."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import InvalidStateError
from functools import partial
from typing import Any

from xce.client.futures.future import JobFuture
from xce.client.futures.outcomes import Outcome, has_outcome, outcome_of
from xce.client.futures.requests import Requests
from xce.client.futures.tracking import Tracked, Tracker
from xce.client.results import Job
from xce.model.errors import NoPrimary, XceError
from xce.model.jobs import JobAction, JobSpec
from xce.model.messages import Submit, Submitted

Chore = Callable[[], object]


class Call:
    def __init__(self, spec: JobSpec, classes: list[type]) -> None:
        self.future: JobFuture[Any] = JobFuture()
        self.spec: JobSpec | None = spec  # Dropped once the cluster has it.
        self.key, self.classes = spec.key, classes
        self.size = len(spec.script) + len(spec.environment)
        self.job_id = 0
        self.is_sent = False  # The cluster has it, or may.
        self.is_unwanted = False
        self.answered = asyncio.Event()
        self.disturbed = asyncio.Event()  # Its job has ended, or it is unwanted.

    def abandon(self) -> None:
        self.is_unwanted = True
        self.disturbed.set()


class Calls:
    """Users' code, be it a callback or an unpickling, goes to `deliver` and never runs here."""

    def __init__(
        self,
        requests: Requests,
        tracker: Tracker,
        deliver: Callable[[Chore], None],
        on_answered: Callable[[Call], None],
    ) -> None:
        self._requests, self._tracker = requests, tracker
        self._deliver, self._on_answered = deliver, on_answered

    async def carry_out(self, call: Call) -> None:
        ended: asyncio.Future[Job | XceError] = asyncio.get_running_loop().create_future()
        ended.add_done_callback(lambda _: call.disturbed.set())
        tracked = self._tracker.jobs[call.key] = Tracked(ended, call.future._note_placed)
        try:
            await self._submit(call)
            tracked.job_id = call.job_id
            await call.disturbed.wait()
            if not call.is_unwanted:
                await self._collect(call, ended.result())
            elif call.job_id and not ended.done():
                await self._requests.control(JobAction.CANCEL, call.job_id)
        except Exception as error:
            self._deliver(partial(_settle, call, partial(Outcome, error=error)))
        finally:
            del self._tracker.jobs[call.key]

    async def _submit(self, call: Call) -> None:
        try:
            await _first_of(self._tracker.listening, call.disturbed)
            # One that may have arrived is sent until it has an id, if only to be cancelled.
            while not call.job_id and (call.is_sent or not call.is_unwanted):
                assert call.spec
                was_sent, call.is_sent = call.is_sent, True
                try:
                    answer = await self._requests.ask_once(Submit(call.spec), Submitted)
                except NoPrimary as error:  # The key makes it safe to repeat.
                    call.is_sent = was_sent or error.may_have_taken_effect
                    self._requests.note_outage(error)
                else:
                    call.job_id = answer.job_id
                    if answer.warning:
                        self._requests.warn("unfit", answer.warning)
        finally:
            call.spec = None
            call.future._note_answer(str(call.job_id) if call.job_id else None)
            call.answered.set()
            self._on_answered(call)

    async def _collect(self, call: Call, job: Job | XceError) -> None:
        if isinstance(job, XceError):
            raise job
        stderr = b""
        if has_outcome(job):
            call.disturbed.clear()
            reading = asyncio.create_task(self._requests.read_stderr(job))
            reading.add_done_callback(lambda _: call.disturbed.set())
            await call.disturbed.wait()
            if reading.cancel():
                return
            stderr = reading.result()
        self._deliver(partial(_settle, call, partial(outcome_of, job, stderr, call.classes)))

    async def withdraw(self, call: Call) -> bool:
        """Cancel it unless it has started. Only the cluster can tell, and a hold makes it say."""
        if call.is_sent:
            await call.answered.wait()
            if not (call.job_id and await self._requests.control(JobAction.HOLD, call.job_id)):
                return False
        call.abandon()
        self._deliver(call.future.cancel)
        return True


async def _first_of(*events: asyncio.Event) -> None:
    if not any(event.is_set() for event in events):
        waits = [asyncio.create_task(event.wait()) for event in events]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for each in waits:
            each.cancel()


def _settle(call: Call, work_out: Callable[[], Outcome]) -> None:
    try:
        outcome = work_out()
    except Exception as error:
        outcome = Outcome(error=error)
    with contextlib.suppress(InvalidStateError):  # It has been cancelled meanwhile.
        if outcome.error is None:
            call.future.set_result(outcome.value)
        else:
            call.future.set_exception(outcome.error)
