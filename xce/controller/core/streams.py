"""A job's output, files, input and tasks, between its owner and its workers."""

from msgspec.structs import replace

from xce.controller.core.callers import Call
from xce.controller.core.consensus import Consensus
from xce.controller.core.effects import Send
from xce.controller.core.fleet import Fleet
from xce.controller.core.long_polls import LongPolls
from xce.controller.core.worker_session import Relayed, unreachable
from xce.model import limits
from xce.model.attempts import AttemptId, HostSlice, Task
from xce.model.commands import Outcome, StartTasks
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.file_messages import BrowseFiles
from xce.model.job_ids import array_of, format_job_id
from xce.model.jobs import FINAL_STATES, Input, Job, is_placeholder
from xce.model.leases import is_node, split_node
from xce.model.messages import Output, ReadOutput, Request
from xce.model.task_messages import (
    RunTasks,
    TaskList,
    TaskNotice,
    TasksStarted,
    WaitTasks,
    WriteInput,
)
from xce.model.validation import check_inner_path
from xce.model.views import TaskView
from xce.state.lookup import find_job_to_enter, find_own_job
from xce.state.orders import current
from xce.state.tables import State
from xce.state.tasks import running_attempt


class Streams:
    def __init__(self, state: State, consensus: Consensus, fleet: Fleet, polls: LongPolls) -> None:
        self._state, self._consensus, self._fleet, self._polls = state, consensus, fleet, polls
        # By job and task: who gets notices of it, and under which index.
        self._listeners: dict[int, dict[int, tuple[Call, int]]] = {}

    def read_output(self, call: Call, request: ReadOutput) -> None:
        job = find_own_job(self._state, request.job_id, call.caller.identity)
        if isinstance(job, Job) and job.array:
            job = _an_array(job)
        if isinstance(job, Refusal):
            call.answer(job)
            return
        number = request.attempt or _latest(job) or 1

        def is_decided(changed: Job) -> bool:
            now = self._state.jobs.find(request.job_id)
            return now is None or _latest(now) >= number or now.state in FINAL_STATES

        if _latest(job) >= number:
            self._relay_output(call, job, replace(request, attempt=number))
        elif request.wait_ms and not is_decided(job):
            again, watched = replace(request, wait_ms=0), {job.id, array_of(job.id)}
            now = self._fleet.now
            self._polls.hold(
                call,
                watched,
                request.wait_ms,
                now,
                is_decided,
                lambda: self.read_output(call, again),
            )
        else:
            call.answer(Output(0, b"", ended=job.state in FINAL_STATES))

    def browse_files(self, call: Call, request: BrowseFiles) -> None:
        job = find_job_to_enter(self._state, request.job_id, call.caller.identity)
        try:
            check_inner_path(request.path)
        except InvalidInput as error:
            job = job if isinstance(job, Refusal) else Refusal(Status.INVALID, str(error))
        if isinstance(job, Refusal):
            call.answer(job)
        elif job.array:
            call.answer(_an_array(job))
        elif not job.attempts:
            problem = f"job {format_job_id(job.id)} has not run anywhere, so it has no files yet"
            call.answer(Refusal(Status.CONFLICT, problem))
        elif request.attempt not in (0, _latest(job)):
            problem = f"job {format_job_id(job.id)} has started again meanwhile: read it anew"
            call.answer(Refusal(Status.CONFLICT, problem))
        else:
            filled = replace(
                request,
                attempt=_latest(job),
                after=request.after[: limits.PATH_BYTES],
                directory=job.spec.directory,
                user=job.user,
                may_be_root=job.may_be_root,
            )
            self._relay(call, job.attempts[-1].hosts[0], filled)

    def write_input(self, call: Call, request: WriteInput) -> None:
        found = find_job_to_enter(self._state, request.job_id, call.caller.identity)
        job = self._running(call, found, request.attempt)
        if job and (job.spec.input is Input.NONE or len(request.data) > limits.INPUT_CHUNK_BYTES):
            problem = (
                f"only a job of `xce run` takes input, {limits.INPUT_CHUNK_BYTES} bytes at a time"
            )
            call.answer(Refusal(Status.INVALID, problem))
        elif job:
            self._relay(call, job.attempts[-1].hosts[0], replace(request, attempt=_latest(job)))

    def run_tasks(self, call: Call, request: RunTasks) -> None:
        def started(outcome: Outcome) -> None:
            call.answer(outcome)
            if request.notify and isinstance(outcome, TasksStarted):
                numbers = range(outcome.first, outcome.first + outcome.count)
                listeners = self._listeners.setdefault(request.job_id, {})
                listeners.update(dict.fromkeys(numbers, (call, request.client_index)))

        command = StartTasks(
            request.job_id,
            request.attempt,
            request.groups,
            request.arguments,
            request.environment,
            request.directory,
        )
        self._consensus.write_for(call, command, request.request, started)

    def wait_tasks(self, call: Call, request: WaitTasks) -> None:
        found = find_own_job(self._state, request.job_id, call.caller.identity)
        if (job := self._running(call, found, request.attempt)) is None:
            return
        tasks = self._state.tasks.of(job.id)
        numbers = range(request.first, request.first + request.count)
        if (
            not 0 < len(numbers) <= limits.TASKS_PER_REQUEST
            or not {numbers[0], numbers[-1]} <= tasks.keys()
        ):
            problem = f"name 1 to {limits.TASKS_PER_REQUEST} tasks that this attempt has started"
            call.answer(Refusal(Status.INVALID, problem))
            return
        views = tuple(self._view(job, tasks[number]) for number in numbers)
        progress = sum(bool(view.pid) + bool(view.result) for view in views)
        if progress != request.progress or not request.wait_ms:
            call.answer(TaskList(views, progress))
            return
        again = replace(request, attempt=_latest(job), wait_ms=0)
        now = self._fleet.now
        self._polls.hold(
            call,
            (job.id,),
            request.wait_ms,
            now,
            lambda _: True,
            lambda: self.wait_tasks(call, again),
        )

    def on_task_news(self, task: Task) -> None:
        """It has a pid, or a result."""
        job = self._state.jobs.rows[task.job_id]
        self._polls.on_job_changed(job)
        listeners = self._listeners.get(job.id, {})
        if (
            listener := listeners.pop(task.number, None)
            if task.result
            else listeners.get(task.number)
        ):
            caller, notice = (
                listener[0].caller,
                TaskNotice(job.id, listener[1], self._view(job, task)),
            )
            if caller.is_open and (notice.task.pid or task.result):
                caller.effects.append(Send(caller.connection, Request(0, notice)))

    def on_job_changed(self, job: Job) -> None:
        if job.id in self._listeners and not current(self._state, AttemptId(job.id, _latest(job))):
            del self._listeners[job.id]

    def _view(self, job: Job, task: Task) -> TaskView:
        attempt = AttemptId(job.id, _latest(job), task.number)
        usage = task.result.usage if task.result else self._fleet.usage_on(task.worker, attempt)
        pid = usage.pids[0] if usage and usage.pids else 0
        return TaskView(task.number, task.worker, task.rank, pid, task.result)

    def _running(self, call: Call, job: Job | Refusal, attempt: int) -> Job | None:
        """Answers the call, if it returns no job."""
        number = job if isinstance(job, Refusal) else running_attempt(self._state, job, attempt)
        if isinstance(job, Refusal) or isinstance(number, Refusal):
            call.answer(number)
            return None
        return job

    def _relay_output(self, call: Call, job: Job, request: ReadOutput) -> None:
        attempt = next((each for each in job.attempts if each.number == request.attempt), None)
        if attempt is None:  # A restore skipped its number, or it is one of too many.
            call.answer(Output(request.attempt, b"", ended=True))
            return
        host = attempt.hosts[0]
        if request.task:
            task = (
                self._state.tasks.of(job.id).get(request.task)
                if attempt is job.attempts[-1]
                else None
            )
            if task is None:
                problem = (
                    f"job {format_job_id(job.id)} has no task {request.task} in a running attempt"
                )
                call.answer(Refusal(Status.NOT_FOUND, problem))
                return
            host = next(each for each in attempt.hosts if each.worker == task.worker)
        self._relay(call, host, replace(request, wait_ms=min(request.wait_ms, limits.LONG_POLL_MS)))

    def _relay(self, call: Call, host: HostSlice, request: Relayed) -> None:
        session = self._fleet.reachable.get(host.worker)
        job = self._state.jobs.rows[request.job_id]
        if is_node(host.worker):
            where = f"its output and files are at executor {split_node(host.worker)[1]}"
            problem = f"job {format_job_id(job.id)} was leased, so {where}"
            call.answer(Refusal(Status.CONFLICT, f"{problem}: ask there"))
        elif is_placeholder(job):
            problem = f"job {job.id} is a reservation's placeholder, and runs nothing"
            call.answer(Refusal(Status.CONFLICT, f"{problem}: name a job inside it"))
        elif session is None:
            call.answer(unreachable(host.worker))
        elif session.journal != host.journal:
            problem = f"worker {host.worker} has lost the directory that held this output"
            call.answer(Refusal(Status.NOT_FOUND, problem))
        else:
            session.relay(call, request)


def _an_array(job: Job) -> Refusal:
    return Refusal(Status.INVALID, f"job {job.id} is an array: name one of its elements")


def _latest(job: Job) -> int:
    return job.attempts[-1].number if job.attempts else 0
