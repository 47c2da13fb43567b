"""Messages between a framework and its tasks."""

from xce.model.errors import Refusal, Refused, Status
from xce.model.identity import Identity
from xce.model.job_ids import format_job_id
from xce.model.jobs import FINAL_STATES, Job, Tie
from xce.model.messages import Done
from xce.model.session_checks import check_request
from xce.model.sessions import NoticeKind, SendMessage, SessionKind, SessionNotice
from xce.model.text import quoted
from xce.state.lending.access import existing_session, own_session
from xce.state.lending.mail import task_box
from xce.state.lookup import find_job_to_enter
from xce.state.tables import State


def running_task(state: State, job_id: int, asker: Identity) -> tuple[Job, Tie]:
    job = find_job_to_enter(state, job_id, asker)
    if isinstance(job, Refusal):
        raise Refused(job.status, job.message)
    if job.tie is None or not job.tie.task or job.state in FINAL_STATES:
        problem = f"job {format_job_id(job_id)} is not a framework's running task"
        raise Refused(Status.CONFLICT, f"{problem}, and only those have messages")
    return job, job.tie


def send_message(state: State, request: SendMessage, author: Identity) -> Done:
    check_request(request)
    if request.job_id:
        job, tie = running_task(state, request.job_id, author)
        box_id = existing_session(state, tie.session).id
    else:
        session = own_session(state, request.session, author, SessionKind.FRAMEWORK)
        if (job_id := state.jobs.ties.task_ids.get((session.id, request.task))) is None:
            problem = (
                f"the framework has no task {quoted(request.task)}: reconcile to see its tasks"
            )
            raise Refused(Status.NOT_FOUND, problem)
        (job, tie), box_id = running_task(state, job_id, author), task_box(job_id)
    if not state.lending.mail.has_room(box_id, request.data):
        problem = "the receiver has too many messages that it has not acknowledged: send it later"
        raise Refused(Status.CONFLICT, problem)
    notice = SessionNotice(NoticeKind.MESSAGE, name=tie.task, job_id=job.id, data=request.data)
    state.lending.mail.post(box_id, notice, state.now_ms)
    return Done()
