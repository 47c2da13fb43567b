"""Sends the submits that tasks make in one turn of the event loop as one request."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine

from xce.client.operations.bulk_submission import Templates, requests_for
from xce.model.errors import InvalidInput, Refused, Status, XceError
from xce.model.messages import Submit, SubmitMany, Submitted, SubmittedMany

Begin = Callable[[object], Awaitable[object]]
_OF_A_JOB = (
    Status.INVALID,
    Status.FORBIDDEN,
    Status.NOT_FOUND,
    Status.CONFLICT,
    Status.UNSUPPORTED,
)
_Waiting = tuple[Submit, asyncio.Future[object]]


class Gathering:
    """Each task gets the answer that it would have got alone."""

    def __init__(self, call: Begin, has_primary: Callable[[], bool]) -> None:
        self._has_primary = has_primary
        self._call, self._loop = call, asyncio.get_running_loop()
        self._waiting: list[_Waiting] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._carriers: dict[asyncio.Future[object], tuple[asyncio.Task[None], list[_Waiting]]] = {}
        self._open = 0

    async def submit(self, request: Submit) -> object:
        self._open += 1
        try:
            # One that has to wait for a primary goes alone, so that it can still be withdrawn.
            if not self._waiting and (self._open == 1 or not self._has_primary()):
                return await self._call(request)
            if not self._waiting:
                self._loop.call_soon(self._send_waiting)
            answer = self._loop.create_future()
            self._waiting.append((request, answer))
            return await self._wait_for(answer)
        finally:
            self._open -= 1

    async def _wait_for(self, answer: asyncio.Future[object]) -> object:
        try:
            return await answer
        finally:
            carrier = self._carriers.pop(answer, None)
            if carrier and answer.cancelled() and all(each.done() for _, each in carrier[1]):
                carrier[0].cancel()

    def _send_waiting(self) -> None:
        waiting, self._waiting = [each for each in self._waiting if not each[1].done()], []
        templates, start = Templates(), 0
        variants = [templates.variant_of(request.spec) for request, _ in waiting]
        for request in requests_for(templates.listed, variants):
            some = waiting[
                start : start + (1 if isinstance(request, Submit) else len(request.variants))
            ]
            start += len(some)
            if isinstance(request, Submit):
                self._begin(self._send_alone(*some[0]), some)
            else:
                self._begin(self._send_together(request, some), some)

    def _begin(self, work: Coroutine[None, None, None], waiting: list[_Waiting]) -> None:
        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(self._tasks.discard)
        self._carriers.update((future, (task, waiting)) for _, future in waiting)

    async def _send_together(self, request: SubmitMany, waiting: list[_Waiting]) -> None:
        try:
            answer = await self._call(request)
            if not isinstance(answer, SubmittedMany) or len(answer.job_ids) != len(waiting):
                raise XceError("The cluster gave an answer of the wrong kind. Upgrade this client.")
        except XceError as error:
            for alone, future in waiting:
                if _took_no_effect(error) and not future.done():  # It may be another job's fault.
                    self._begin(self._send_alone(alone, future), [(alone, future)])
                else:
                    _settle(future, error)
            return
        for (_, future), variant, job_id in zip(
            waiting, request.variants, answer.job_ids, strict=True
        ):
            warning = answer.warnings[variant.template] if answer.warnings else ""
            _settle(future, Submitted(job_id, warning))

    async def _send_alone(self, request: Submit, future: asyncio.Future[object]) -> None:
        try:
            _settle(future, await self._call(request))
        except XceError as error:
            _settle(future, error)


def _took_no_effect(error: XceError) -> bool:
    return isinstance(error, InvalidInput) or (
        isinstance(error, Refused) and error.status in _OF_A_JOB
    )


def _settle(future: asyncio.Future[object], outcome: object) -> None:
    if future.done():
        return
    if isinstance(outcome, XceError):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
